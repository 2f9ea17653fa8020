"""The ids that the service is known to have. A made-up one seldom gets past a 404."""

import json
import random
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

MOST_IDS = 500
"""Of one collection. The newest are kept."""
PARAMETER = re.compile(r"\{([^{}]+)\}")


class KnownIds:
    """For /orders/{id}: what has been answered 2xx there, and the ids in the answers of /orders."""

    def __init__(self, templates: Iterable[str]) -> None:
        self.names: defaultdict[str, set[str]] = defaultdict(set)
        self.ids: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=MOST_IDS))
        for template in templates:
            for _, collection, name in parameters(template):
                self.names[collection].add(name)

    def learn_path(self, template: str, path: str) -> None:
        segments = path.split("/")
        for index, collection, _ in parameters(template) if len(segments) == template.count("/") + 1 else ():
            self.add(collection, segments[index])

    def learn_answer(self, template: str, body: bytes) -> None:
        if names := self.names.get(collection := collection_of(template)):
            with suppress(ValueError, RecursionError):
                for record in records(json.loads(body)):
                    value = next((record[each] for each in (*sorted(names), "id") if each in record), None)
                    if type(value) in (str, int):
                        self.add(collection, quote(str(value), safe=""))

    def add(self, collection: str, value: str) -> None:
        if value.strip(".") and value not in self.ids[collection]:  # two dots would lead to another route
            self.ids[collection].append(value)

    def put_into(self, template: str, path: str, chance: random.Random) -> str:
        segments = path.split("/")
        for index, collection, _ in parameters(template) if len(segments) == template.count("/") + 1 else ():
            if self.ids[collection]:
                segments[index] = chance.choice(self.ids[collection])
        return "/".join(segments)


def collection_of(template: str) -> str:
    return PARAMETER.sub("{}", template).rstrip("/")


def parameters(template: str) -> Iterator[tuple[int, str, str]]:
    """Each segment that is one: its index, its collection and its name."""
    segments = template.split("/")
    for index, segment in enumerate(segments):
        if found := PARAMETER.fullmatch(segment):
            yield index, collection_of("/".join(segments[:index])), found[1]


def records(answer: Any) -> list[dict[str, Any]]:
    """It is one, a list of them, or either inside an envelope such as {"items": [...]}."""
    inside = list(answer.values()) if isinstance(answer, dict) and "id" not in answer else []
    found = [each for part in (answer, *inside) for each in (part if isinstance(part, list) else [part])]
    return [each for each in found if isinstance(each, dict)][:MOST_IDS]
