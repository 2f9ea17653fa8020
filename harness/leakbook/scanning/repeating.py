"""Repeats a test for a moment, to see whether its growth is only the rise of a sawtooth or a small cache."""

import time
from collections.abc import Callable, Sequence

FEWEST_REPEATS = 4
MOST_REPEATS, REPEAT_SECONDS = 250, 3.0
"""Enough to pass the top of the usual small cache, and far less than a full loop costs."""


def is_rising(levels: Sequence[float]) -> bool:
    return levels[-1] > levels[len(levels) // 2 - 1]


def repeated(run: Callable[[], float]) -> list[float]:
    """What `run` reads each time, for as long as that keeps rising."""
    until, levels = time.monotonic() + REPEAT_SECONDS, [run() for _ in range(FEWEST_REPEATS)]
    while is_rising(levels) and len(levels) < MOST_REPEATS and time.monotonic() < until:
        levels.append(run())
    return levels
