"""Repeats a test for a moment, to see whether its growth is only the rise of a sawtooth or a small cache."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

FEWEST_REPEATS = 4
MOST_REPEATS, REPEAT_SECONDS = 250, 1.5
"""Enough to pass the top of the usual small cache, and far less than a full loop costs."""


def is_rising(levels: Sequence[float]) -> bool:
    return levels[-1] > levels[len(levels) // 2 - 1]


def repeated(run: Callable[[], Mapping[str, float]]) -> dict[str, list[float]]:
    """Each series that `run` reads, as far as it keeps rising."""
    until, series = time.monotonic() + REPEAT_SECONDS, defaultdict[str, list[float]](list)
    stopped: set[str] = set()
    for count in range(1, MOST_REPEATS + 1):
        for name, level in run().items():
            series[name] += [] if name in stopped else [level]
        if count >= FEWEST_REPEATS:
            stopped = {name for name, levels in series.items() if not is_rising(levels)}
            if len(stopped) == len(series) or time.monotonic() > until:
                break
    return series
