"""Allocation stacks on threads that a library started itself, where memray sees no Python frame.

tracemalloc reads the frames of whichever thread allocates. It is slow, so it runs only when it is needed.
"""

from __future__ import annotations

import _tracemalloc
from collections import Counter
from typing import Any

from .meters import collect
from .stacks import is_ours

MOST_FRAMES = 30


def start() -> bool:
    """False if the program is using tracemalloc itself."""
    if _tracemalloc.is_tracing():
        return False
    _tracemalloc.start(MOST_FRAMES)
    return True


def stop() -> tuple[tuple[str, int], ...]:
    """The files and lines, innermost first, under which most has stayed on such a thread."""
    collect()
    traces: Any = _tracemalloc._get_traces()
    _tracemalloc.stop()
    sizes: Counter[tuple[tuple[str, int], ...]] = Counter()
    for _, size, frames, depth in traces:
        files = [file for file, _ in frames]
        if depth <= MOST_FRAMES and not any(map(is_ours, files)) and not files[-1].endswith("/threading.py"):
            sizes[frames] += size
    return next((frames for frames, _ in sizes.most_common() if frames[0][1]), ())
