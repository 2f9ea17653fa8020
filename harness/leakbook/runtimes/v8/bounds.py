"""How many entries a container will hold at most: as its owner declares, or as its eviction code shows."""

from __future__ import annotations

import linecache
import re
from collections.abc import Mapping

LIMIT_NAME = re.compile(
    r"[#_]*(max(_?(size|len|length|entries|items|count|keys))?|(size_?)?limit|capacity)", re.I
)
EVICTION = re.compile(
    r"\bdelete\b|\.(?:shift|pop|splice|clear)\(|\.length\s*=\s|evict|prune|trim|flush", re.I
)
EVICTION_WITHIN = 240
NUMBER = r"\d[\d_]*(?:e\d)?"


def is_limit(value: int) -> bool:
    return 1 < value < 2**31 - 1


def declared_bound(fields: Mapping[str, int]) -> int | None:
    return next(
        (value for name, value in fields.items() if LIMIT_NAME.fullmatch(name) and is_limit(value)), None
    )


def evicts_at(path: str, container: str, fields: Mapping[str, int]) -> int | None:
    """The limit in `if (container.size >= LIMIT) evict`, anywhere in the file that stores into it."""
    text = "".join(linecache.getlines(path))
    test = (
        rf"(?<![\w$]){re.escape(container)}\.(?:size|length)\s*(?:>=?|===?)\s*(?:[\w$]+\.)*(#?[\w$]+)\s*[)&|]"
    )
    for found in re.finditer(test, text):
        if not EVICTION.search(text, found.end(), found.end() + EVICTION_WITHIN):
            continue
        constant = re.search(rf"(?<![\w$]){re.escape(found[1])}\s*=\s*({NUMBER})\s*[;,\n]", text)
        written = constant[1] if constant else found[1]
        limit = fields.get(found[1]) or (
            int(float(written.replace("_", ""))) if re.fullmatch(NUMBER, written) else 0
        )
        if is_limit(limit):
            return limit
    return None
