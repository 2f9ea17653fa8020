"""Chooses the meters for this process. Each must first see a known allocation come and go."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from itertools import repeat

from . import linux
from .allocators import (
    Glibc,
    Jemalloc,
    MacOS,
    Meter,
    OldGlibc,
    Pymalloc,
    Tcmalloc,
    Tracemalloc,
    Usage,
    free,
    malloc,
)
from .stacks import Refusal

ONLY_THESE = "LEAKBOOK_METERS"
NAMES = ("jemalloc", "tcmalloc", "glibc", "old-glibc", "macos", "pymalloc", "tracemalloc")
BLOCKS, BLOCK_BYTES = 8, 60_000
"""Larger ones would be mapped, and freeing one would move glibc's threshold for that."""
OBJECTS, OBJECT_BYTES = 2000, 200
TOLERANCE = 0.25
"""Of the known bytes. Allocators round up, and other threads go on meanwhile."""
TRIES = 3

Allocation = Callable[[], Callable[[], None]]
"""Makes it, and gives what frees it."""


def native_blocks() -> Callable[[], None]:
    blocks = [malloc(BLOCK_BYTES) for _ in range(BLOCKS)]

    def release() -> None:
        for block in blocks:
            free(block)

    return release


def small_objects() -> Callable[[], None]:
    return list(map(bytes, repeat(OBJECT_BYTES, OBJECTS))).clear


def sees(meters: Sequence[Meter], allocate: Allocation, size: int) -> bool:
    def level() -> int:
        return sum(meter.read().in_use for meter in meters)

    try:
        for _ in range(TRIES):
            before, release = level(), allocate()
            try:
                during = level()
            finally:
                release()
            if min(during - before, during - level()) >= size * (1 - TOLERANCE):
                return True
    except (AttributeError, LookupError, ValueError):
        pass
    return False


def is_allowed(name: str) -> bool:
    return name in os.environ.get(ONLY_THESE, name).replace(",", " ").split()


class HeapMeter:
    """The meter of malloc, if one proves itself, and that of the objects which it does not see."""

    def __init__(self, *, may_trace: bool = True, is_late: bool = True) -> None:
        """`is_late` says that the program has made objects already."""
        every: list[Meter] = [
            Jemalloc(),
            Tcmalloc(),
            *([Glibc()] if linux.AVAILABLE else []),
            OldGlibc(),
            MacOS(),
        ]
        candidates = [each for each in every if is_allowed(each.name)]
        proved = (each for each in candidates if sees([each], native_blocks, BLOCKS * BLOCK_BYTES))
        self.native = next(proved, None) if sys.implementation.name == "cpython" else None
        self.tracer: Tracemalloc | None = None
        native = [self.native] if self.native else []
        whole = self.with_objects(native, may_trace)
        self.meters = whole or ([] if may_trace else native)
        self.is_coarse = not (whole and native)
        self.is_late = is_late and self.tracer is not None

    def with_objects(self, native: list[Meter], may_trace: bool) -> list[Meter]:
        size = OBJECTS * OBJECT_BYTES
        for meters in (native, [*native, Pymalloc()]) if native else ():
            if all(is_allowed(each.name) for each in meters) and sees(meters, small_objects, size):
                return meters
        if may_trace and is_allowed(Tracemalloc.name):
            self.tracer = Tracemalloc(is_beside_malloc=bool(native))
            if sees([self.tracer], small_objects, size):
                return [*native, self.tracer]
            self.close()
        return []

    @property
    def name(self) -> str:
        return " and ".join(meter.name for meter in self.meters)

    def read(self) -> Usage:
        if not self.meters:
            raise Refusal(
                "No meter saw a known allocation in this process, so leakbook cannot measure it. "
                f"It needs CPython. If {ONLY_THESE} is set, unset it, or name some of: {', '.join(NAMES)}."
            )
        return Usage(*map(sum, zip(*(meter.read() for meter in self.meters))))

    def close(self) -> None:
        if self.tracer:
            self.tracer.close()


early: list[HeapMeter] = []


def choose_early() -> None:
    """Before the program runs, where that is possible."""
    early[:] = [HeapMeter(is_late=False)]


def heap_meter() -> HeapMeter:
    return early[0] if early else HeapMeter()
