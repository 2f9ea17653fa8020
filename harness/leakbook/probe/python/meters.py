"""Reads memory and resources, after collecting garbage."""

from __future__ import annotations

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

from .heap.bulk import Bulk
from .stacks import Refusal

MALLINFO = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"

libc = ctypes.PyDLL(None)  # holds the GIL, so that no Python thread allocates in mid-reading
clear_type_cache = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache


class MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in MALLINFO.split()]


def uses_pymalloc() -> bool:
    return sys.getallocatedblocks() > 0


def pymalloc_bytes() -> tuple[int, int]:
    """In use and mapped. The interpreter tells only its standard error."""
    if not uses_pymalloc():
        return 0, 0
    stderr, report = os.dup(2), os.memfd_create("pymalloc")
    try:
        os.dup2(report, 2)
        sys._debugmallocstats()
        lines = os.pread(report, 1 << 16, 0).decode().splitlines()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(report)

    def figure(title: str) -> int:
        return next(int(line.rpartition("=")[2].replace(",", "")) for line in lines if title in line)

    return figure("bytes in allocated blocks"), figure("bytes/arena")


def process_status() -> dict[bytes, int]:
    with open("/proc/self/status", "rb", buffering=0) as status:
        rows = [line.split() for line in status.read(8192).splitlines()]
    return {row[0]: int(row[1]) for row in rows if row[0].startswith((b"Vm", b"Rss", b"Threads"))}


def count_mappings() -> int:
    with open("/proc/self/maps", "rb") as maps:
        return sum(1 for _ in maps)


def pending_timers(loop: Any) -> list[Any]:
    return [timer for timer in list(getattr(loop, "_scheduled", ())) if not timer._cancelled]


def pending_tasks(loop: Any, ours: list[Any]) -> set[Any]:
    tasks: set[Any] = sys.modules["asyncio"].all_tasks(loop)
    return tasks.difference(ours)


class Meters:
    def __init__(self) -> None:
        self.loops: list[Any] = []
        self.bulk = Bulk()
        self.settled = False

    def settle(self) -> None:
        """Freezing what exists makes each later collection as cheap as what the steps have left."""
        gc.collect()
        if "asyncio" in sys.modules:
            self.find_loops(gc.get_objects())
        gc.freeze()
        self.settled = True

    def unsettle(self) -> None:
        gc.unfreeze()
        self.settled = False

    @contextmanager
    def everything_visible(self) -> Iterator[list[Any]]:
        """Gives what was made since the last freeze. Frozen objects are hidden from the collector's list."""
        clear_type_cache()
        gc.collect()
        young = gc.get_objects()
        self.find_loops(young)
        gc.unfreeze()
        try:
            yield young
        finally:
            del young[:]
            if self.settled:
                gc.freeze()

    def find_loops(self, objects: list[Any]) -> None:
        if "asyncio" in sys.modules:
            base = sys.modules["asyncio"].AbstractEventLoop
            found = compress(objects, map(base.__subclasscheck__, map(type, objects)))
            known = {id(loop): loop for loop in (*self.loops, *found)}
            self.loops = [loop for loop in known.values() if not getattr(loop, "_closed", False)]

    def read(self, own_tasks: list[Any]) -> dict[str, float]:
        if not hasattr(libc, "mallinfo2") or sys.implementation.name != "cpython":
            raise Refusal(
                "leakbook measures CPython on Linux with glibc 2.33 or newer. "
                "Run it in a container such as python:3.12-bookworm."
            )
        libc.mallinfo2.restype = MallocInfo
        clear_type_cache()
        collected = gc.collect()
        if collected:  # finalizers and weak reference callbacks may have let go of more
            gc.collect()
        heap = libc.mallinfo2()
        if not heap.uordblks:
            raise Refusal("Another allocator has replaced glibc's, which leakbook reads. Unset LD_PRELOAD.")
        small_in_use, small_mapped = pymalloc_bytes()
        status = process_status()
        allocator = heap.arena + heap.hblkhd + small_mapped
        return {
            "live": heap.uordblks + heap.hblkhd + small_in_use,
            "rss": status[b"VmRSS:"] * 1024,
            "mapped": status[b"VmSize:"] * 1024 - allocator,
            "outside": (status[b"RssAnon:"] + status[b"RssShmem:"]) * 1024 - allocator,
            "mappings": count_mappings(),
            "collected": collected,
            "fds": len(os.listdir("/proc/self/fd")),
            "threads": status[b"Threads:"],
            "tasks": sum(len(pending_tasks(loop, own_tasks)) for loop in self.loops),
            "timers": sum(len(pending_timers(loop)) for loop in self.loops),
        }
