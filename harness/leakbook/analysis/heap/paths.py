"""Merges retaining paths that differ only in their indices, or in the length of a chain."""

from __future__ import annotations

import re
from collections.abc import Sequence

Path = tuple[str, ...]

REPEATS = 3
LONGEST_PERIOD = 16
LONGEST_PATH = 64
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
