"""Reads memory and resources, after collecting garbage."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

from .allocators import METERS, process_status
from .greenlets import Greenlets

clear_type_cache = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache


def read_mappings() -> tuple[int, int]:
    """How many there are, and the bytes that are only reserved, as for each thread's malloc arena."""
    count = reserved = 0
    with open("/proc/self/maps", "rb") as maps:
        for line in maps:
            count += 1
            if b" ---p " in line:
                start, _, end = line.partition(b" ")[0].partition(b"-")
                reserved += int(end, 16) - int(start, 16)
    return count, reserved


def is_collector_on() -> bool:
    return gc.isenabled() and gc.get_threshold()[0] > 0


def collect() -> int:
    """Only what the program's own collector would free. If it has turned that off, its cycles stay."""
    return gc.collect() if is_collector_on() else 0


def pending_timers(loop: Any) -> list[Any]:
    return [timer for timer in list(getattr(loop, "_scheduled", ())) if not timer._cancelled]


def pending_tasks(loop: Any, ours: list[Any]) -> set[Any]:
    tasks: set[Any] = sys.modules["asyncio"].all_tasks(loop)
    return tasks.difference(ours)


class Meters:
    def __init__(self) -> None:
        self.loops: list[Any] = []
        self.greenlets = Greenlets()
        self.may_freeze = True
        self.settled = False

    def settle(self) -> None:
        """Freezing what exists makes each later collection as cheap as what the steps have left."""
        collect()
        if "asyncio" in sys.modules or self.greenlets.base:
            self.find_running(gc.get_objects())
        if self.may_freeze:
            gc.freeze()
            self.settled = True

    def unsettle(self) -> None:
        if self.may_freeze:
            gc.unfreeze()
        self.settled = False

    @contextmanager
    def everything_visible(self) -> Iterator[list[Any]]:
        """Gives what was made since the last freeze. Frozen objects are hidden from the collector's list."""
        clear_type_cache()
        collect()
        young = gc.get_objects()
        self.find_running(young)
        if self.may_freeze:
            gc.unfreeze()
            collect()  # what was in hand at the last freeze would look new in every snapshot
        try:
            yield young
        finally:
            del young[:]
            if self.settled:
                gc.freeze()

    def find_running(self, objects: list[Any]) -> None:
        self.greenlets.find(objects)
        if "asyncio" in sys.modules:
            base = sys.modules["asyncio"].AbstractEventLoop
            found = compress(objects, map(base.__subclasscheck__, map(type, objects)))
            known = {id(loop): loop for loop in (*self.loops, *found)}
            self.loops = [loop for loop in known.values() if not getattr(loop, "_closed", False)]

    def find_new_greenlets(self) -> None:
        if self.greenlets.base:
            self.greenlets.find(gc.get_objects())

    def read(self, own_tasks: list[Any]) -> dict[str, float]:
        clear_type_cache()
        collected = collect()
        if collected:  # finalizers and weak reference callbacks may have let go of more
            collect()
        self.find_new_greenlets()
        in_use, allocator = map(sum, zip(*(meter.read() for meter in METERS)))
        status = process_status()
        mappings, reserved = read_mappings()
        resident = (status[b"RssAnon:"] + status[b"RssShmem:"]) * 1024
        tasks = sum(len(pending_tasks(loop, own_tasks)) for loop in self.loops)
        tasks += len(self.greenlets.waiting())
        timers = sum(len(pending_timers(loop)) for loop in self.loops)
        return {
            "live": in_use,
            "rss": status[b"VmRSS:"] * 1024,
            "mapped": status[b"VmSize:"] * 1024 - reserved - allocator,
            "outside": resident - allocator,
            "untouched": max(allocator - resident, 0),
            "mappings": mappings,
            "collected": collected,
            "collector off": int(not is_collector_on()),
            "background": len(sys._current_frames()) - 1 + tasks + timers + int("greenlet" in sys.modules),
            "fds": len(os.listdir("/proc/self/fd")),
            "threads": status[b"Threads:"],
            "tasks": tasks,
            "timers": timers,
        }
