"""Reads memory, resources and the program's own activity, with no collection."""

from __future__ import annotations

import ctypes
import gc
import os
import sys
import time
from functools import cache

from .. import linux
from ..heap_meter import HeapMeter
from .routes import Running


@cache
def heap() -> HeapMeter:
    """Tracing would slow a program that is not ours, so some objects may be left to the pages."""
    return HeapMeter(may_trace=False)


def activity() -> dict[str, float]:
    """Without this thread's own."""
    return {"work": time.process_time() - time.thread_time(), "waits": linux.waits_of_other_threads() or 0}


def read_from_system(committed: int) -> dict[str, float]:
    """Where the process cannot read these itself, the watch adds them from outside."""
    process, room = linux.own_usage(), linux.memory_room(os.getpid())
    if not process:
        return {"outside": -committed, "threads": len(sys._current_frames()) - 1}
    outside = max(process["private"] - committed, 0)
    limits = dict(zip(("room", "limit", "cgroup"), map(int, room or ())))
    return {"outside": outside, "rss": process["rss"], "threads": process["threads"] - 1, **limits}


def read(running: Running) -> dict[str, float]:
    usage = heap().read() if heap().meters else None
    timers = [each for loop in running.loops() for each in list(getattr(loop, "_scheduled", ()))]
    due = [each._when for each in timers if not each._cancelled]
    return {
        "live": usage.in_use if usage else 0,
        **read_from_system(usage.committed if usage else 0),
        "coarse meter": int(heap().is_coarse),
        "objects": sys.getallocatedblocks(),
        "collections": gc.get_stats()[-1]["collections"],
        "collector off": int(not gc.isenabled() or not gc.get_threshold()[0]),
        **activity(),
        "fds": len(os.listdir("/dev/fd")),
        "tasks": len(running.tasks()),
        "timers": len(due),
        "longest timer": max(max(due, default=0) - time.monotonic(), 0),
    }


def pause(seconds: float) -> None:
    """gevent replaces `time.sleep` with one that needs an event loop."""
    LIBC.usleep(int(seconds * 1e6))


LIBC = ctypes.CDLL(None)
