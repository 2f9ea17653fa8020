"""Reads memory, resources and the program's own activity, with no collection."""

from __future__ import annotations

import ctypes
import gc
import os
import resource
import sys
import time
from contextlib import suppress

from ..allocators import METERS, Usage, process_status
from ..stacks import Refusal
from .routes import Running

CGROUPS = {
    "": ("/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    "memory": (
        "/sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
}
"""For each version: where it is mounted, its limit, its use, and the part of that which can be reclaimed."""


def text_of(path: str) -> str:
    with open(path, encoding="latin-1") as file:
        return file.read()


def figure(text: str, name: str) -> int:
    words = text.split()
    return int(words[words.index(name) + 1])


def memory_room(pid: int) -> tuple[int, int, bool]:
    """The bytes left under the nearest limit, that limit, and whether it is a cgroup's."""
    machine = text_of("/proc/meminfo")
    rooms = [(figure(machine, "MemAvailable:") * 1024, figure(machine, "MemTotal:") * 1024, False)]
    for _, controller, group in (line.split(":", 2) for line in text_of(f"/proc/{pid}/cgroup").splitlines()):
        if controller in CGROUPS:
            mount, most, used, reclaimable = CGROUPS[controller]
            parts = group.rstrip("/").split("/")
            for folder in (mount + "/".join(parts[:end]) for end in range(1, len(parts) + 1)):
                with suppress(OSError, ValueError):  # no such group here, or no limit
                    limit, held = (int(text_of(f"{folder}/{name}")) for name in (most, used))
                    rooms.append(
                        (limit - held + figure(text_of(f"{folder}/memory.stat"), reclaimable), limit, True)
                    )
    return min(rooms)


def allocator_usage() -> Usage | None:
    with suppress(Refusal, AttributeError, StopIteration):
        return Usage(*map(sum, zip(*(meter.read() for meter in METERS))))
    return None


def waits(who: int) -> int:
    return resource.getrusage(who).ru_nvcsw


def activity() -> dict[str, float]:
    """Without this thread's own."""
    return {
        "work": time.process_time() - time.thread_time(),
        "waits": waits(resource.RUSAGE_SELF) - waits(resource.RUSAGE_THREAD),
    }


def read(running: Running) -> dict[str, float]:
    status, usage = process_status(), allocator_usage()
    resident = (status[b"RssAnon:"] + status[b"RssShmem:"]) * 1024
    room, limit, is_cgroup = memory_room(os.getpid())
    timers = [each for loop in running.loops() for each in list(getattr(loop, "_scheduled", ()))]
    due = [each._when for each in timers if not each._cancelled]
    return {
        "live": usage.in_use if usage else 0,
        "outside": max(resident - (usage.reserved if usage else 0), 0),
        "rss": status[b"VmRSS:"] * 1024,
        "objects": sys.getallocatedblocks(),
        "collections": gc.get_stats()[-1]["collections"],
        "collector off": int(not gc.isenabled() or not gc.get_threshold()[0]),
        **activity(),
        "fds": len(os.listdir("/proc/self/fd")),
        "threads": status[b"Threads:"] - 1,
        "tasks": len(running.tasks()),
        "timers": len(due),
        "longest timer": max(max(due, default=0) - time.monotonic(), 0),
        "room": room,
        "limit": limit,
        "cgroup": int(is_cgroup),
    }


def pause(seconds: float) -> None:
    """gevent replaces `time.sleep` with one that needs an event loop."""
    LIBC.usleep(int(seconds * 1e6))


LIBC = ctypes.CDLL(None)
