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
    """For /orders/{id}: the ids in the answers of /orders, and those answered 2xx there or beneath.

    Each source has an equal chance, since one route that takes any id would crowd out the real ones.
    """

    def __init__(self, templates: Iterable[str]) -> None:
        self.names: defaultdict[str, set[str]] = defaultdict(set)
        self.ids: defaultdict[str, dict[str, deque[str]]] = defaultdict(dict)
        """By collection, and by the template that they came from."""
        for template in templates:
            for _, collection, name in parameters(template):
                self.names[collection].add(name)

    def learn_path(self, template: str, path: str) -> None:
        segments = path.split("/")
        for index, collection, _ in parameters(template) if len(segments) == template.count("/") + 1 else ():
            self.add(collection, template, segments[index])

    def learn_answer(self, template: str, body: bytes) -> None:
        if names := self.names.get(collection := collection_of(template)):
            with suppress(ValueError, RecursionError):
                for record in records(json.loads(body)):
                    value = next((record[each] for each in (*sorted(names), "id") if each in record), None)
                    if type(value) in (str, int):
                        self.add(collection, template, quote(str(value), safe=""))

    def add(self, collection: str, source: str, value: str) -> None:
        if value.strip(".") and value not in self.ids[collection].get(
            source, ()
        ):  # dots lead to another route
            self.ids[collection].setdefault(source, deque(maxlen=MOST_IDS)).append(value)

    def put_into(self, template: str, path: str, chance: random.Random) -> str:
        segments = path.split("/")
        for index, collection, _ in parameters(template) if len(segments) == template.count("/") + 1 else ():
            if sources := self.ids[collection]:
                # What lists the collection, and what this very route has served, count for half.
                surest = [
                    ids
                    for name, ids in sources.items()
                    if name == template or collection_of(name) == collection
                ]
                pools = chance.choice([surest, list(sources.values())]) or list(sources.values())
                segments[index] = chance.choice(chance.choice(pools))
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
