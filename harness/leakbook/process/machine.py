"""How much memory and how many cores there are to use. In a container, that is what its limits allow."""

import math
import os
from typing import NamedTuple

import psutil

from leakbook.probe.python import linux


class MemoryRoom(NamedTuple):
    free: int
    limit: int
    is_cgroup: bool


def memory_room(pid: int | None = None) -> MemoryRoom:
    if room := linux.memory_room(pid or os.getpid()):
        return MemoryRoom(*room)
    machine = psutil.virtual_memory()
    return MemoryRoom(machine.available, machine.total, False)


def cores() -> int:
    return math.ceil(linux.usable_cores() or os.process_cpu_count() or 1)


def private_resident(process: psutil.Process) -> int:
    """Without the pages of files, where the system tells them apart."""
    memory = process.memory_info()
    return memory.rss - (memory.shared if linux.AVAILABLE else 0)


def unshared_resident(process: psutil.Process) -> int:
    """Pages that processes share count once among them, or else not at all."""
    memory = process.memory_full_info()
    return memory.pss if linux.AVAILABLE else memory.uss


def is_busy(process: psutil.Process) -> bool:
    if linux.AVAILABLE:
        return linux.has_running_thread(process.pid)
    try:
        return process.status() == psutil.STATUS_RUNNING
    except psutil.Error:
        return False
