"""Reads memory and resources, after collecting garbage."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import compress
from typing import Any

from . import linux
from .allocators import Glibc
from .greenlets import Greenlets
from .heap_meter import HeapMeter, heap_meter

clear_type_cache = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache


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
    def everything_visible(self, *, collects_all: bool) -> Iterator[list[Any]]:
        """Gives what was made since the last freeze. Frozen objects are hidden from the collector's list."""
        clear_type_cache()
        collect()
        young = gc.get_objects()
        self.find_running(young)
        if self.may_freeze:
            gc.unfreeze()
            if collects_all:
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

    @cached_property
    def heap(self) -> HeapMeter:
        return heap_meter()

    def read_memory(self) -> dict[str, float]:
        """Where the process cannot read its own pages and threads, leakbook adds them from outside."""
        heap, process = self.heap.read(), linux.own_usage()
        readings: dict[str, float] = {
            "live": heap.in_use,
            "mapped": (process["virtual"] if process else 0) - heap.reserved,
            "outside": (process["private"] if process else 0) - heap.committed,
            "fds": len(os.listdir("/dev/fd")),
        }
        return readings | (
            {"rss": process["rss"], "threads": process["threads"]} if process else {"unread": 1}
        )

    def read(self, own_tasks: list[Any]) -> dict[str, float]:
        clear_type_cache()
        collected = collect()
        if collected:  # finalizers and weak reference callbacks may have let go of more
            collect()
        self.find_new_greenlets()
        if isinstance(self.heap.native, Glibc):
            self.heap.native.fill_thread_cache()
        readings = self.read_memory()
        if "rss" in readings:
            readings["mappings"], reserved = linux.own_mappings()
            readings["mapped"] -= reserved
        tasks = sum(len(pending_tasks(loop, own_tasks)) for loop in self.loops)
        tasks += len(self.greenlets.waiting())
        timers = sum(len(pending_timers(loop)) for loop in self.loops)
        return {
            **readings,
            "coarse meter": int(self.heap.is_coarse),
            "late meter": int(self.heap.is_late),
            "collected": collected,
            "collector off": int(not is_collector_on()),
            "background": len(sys._current_frames()) - 1 + tasks + timers + int("greenlet" in sys.modules),
            "tasks": tasks,
            "timers": timers,
        }
