"""The allocators whose own books give the heap's exact size. Each is a `Meter`, and their readings add up."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import NamedTuple, Protocol

from .stacks import Refusal

MALLINFO = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"

libc = ctypes.PyDLL(None)  # holds the GIL, so that no Python thread allocates in mid-reading


class Usage(NamedTuple):
    in_use: int
    reserved: int
    """Taken from the system, in use or not."""


class Meter(Protocol):
    def read(self) -> Usage: ...


class MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in MALLINFO.split()]


class Glibc:
    def read(self) -> Usage:
        if not hasattr(libc, "mallinfo2") or sys.implementation.name != "cpython":
            raise Refusal(
                "leakbook measures CPython on Linux with glibc 2.33 or newer. "
                "Run it in a container such as python:3.12-bookworm."
            )
        libc.mallinfo2.restype = MallocInfo
        heap = libc.mallinfo2()
        if not heap.uordblks:
            raise Refusal("Another allocator has replaced glibc's, which leakbook reads. Unset LD_PRELOAD.")
        return Usage(heap.uordblks + heap.hblkhd, heap.arena + heap.hblkhd)


class Pymalloc:
    """Python's allocator for small objects, which tells only its standard error."""

    def read(self) -> Usage:
        if not uses_pymalloc():
            return Usage(0, 0)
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

        return Usage(figure("bytes in allocated blocks"), figure("bytes/arena"))


def uses_pymalloc() -> bool:
    return sys.getallocatedblocks() > 0


METERS: tuple[Meter, ...] = (Glibc(), Pymalloc())
