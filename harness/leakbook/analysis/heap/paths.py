"""Merges retaining paths that differ only in their indices, or in the length of a chain."""

import re
from collections.abc import Sequence
from itertools import takewhile

Path = tuple[str, ...]

REPEATS = 3
"""Labels that repeat this often in a row are a chain, such as a linked list. Twice may be chance."""
LONGEST_PERIOD = 16
"""The most labels in one link of a chain."""
LONGEST_PATH = 64
"""Objects that lie deeper share the path of their ancestor, which bounds the work on irregular chains."""
CHAIN = "…"


def period_at_end(path: Sequence[str], repeats: int) -> int:
    """The length of the shortest run of labels that the path ends with, that many times over; or 0."""
    for period in range(1, min(LONGEST_PERIOD, len(path) // repeats) + 1):
        if path[-period * repeats : -period] == path[-period * (repeats - 1) :]:
            return period
    return 0


def extend(path: Path, label: str) -> Path:
    """However long a chain is, its path repeats at most REPEATS times."""
    if len(path) >= LONGEST_PATH:
        return path
    longer = (*path, label)
    return longer[: len(longer) - period_at_end(longer, REPEATS + 1)]


def split_chain(path: Sequence[str]) -> tuple[Path, Path]:
    """The labels before the first chain, and one turn of it. Nested containers are no chain."""
    for end in range(REPEATS, min(len(path), LONGEST_PATH) + 1):
        period = period_at_end(path[:end], REPEATS)
        turn = tuple(path[end - period : end])
        if period and (set(turn) != {"[*]"} or path[end : end + 3 * period] == 3 * turn):
            return tuple(path[: end - period * REPEATS]), turn
    return tuple(path), ()


def as_written(label: str) -> str:
    """A private attribute, without the class name that the compiler puts before it."""
    return re.sub(r"^\._[A-Za-z]\w*?(__\w*[^\W_]_?)$", r".\1", label)


def shown(path: Sequence[str]) -> Path:
    return tuple(as_written(label) for label in path if label)


def expression(path: Sequence[str]) -> str:
    """shop.app.bus._listeners['abort'], or thread worker → local items"""
    joined = "".join(label if label[0] in ".[" else f" → {label}" for label in shown(path))
    return joined.removeprefix(" → ")


def readings(text: str) -> list[str]:
    """The expressions that a copied text may stand for: itself, or a path with a type at its end."""
    text = text.strip().strip("`").replace(" -> ", " → ")
    labels = list(takewhile(lambda label: label != CHAIN, text.split(" → ")))
    return list(dict.fromkeys(filter(None, [expression(labels), expression(labels[:-1])])))
