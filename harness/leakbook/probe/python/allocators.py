"""The allocators whose own books give the heap's exact size. Each is a `Meter`, and their readings add up."""

from __future__ import annotations

import ctypes
import sys
from typing import NamedTuple, Protocol

from .stacks import Refusal

MALLINFO = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
REPORT_BYTES = 16_384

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
    """Python's allocator for small objects, which gives its figures only as a printed report."""

    def read(self) -> Usage:
        if not uses_pymalloc():
            return Usage(0, 0)
        report = ctypes.create_string_buffer(REPORT_BYTES)
        libc.fmemopen.restype = ctypes.c_void_p
        stream = ctypes.c_void_p(libc.fmemopen(report, ctypes.c_size_t(REPORT_BYTES), b"w"))
        try:
            libc._PyObject_DebugMallocStats(stream)
        finally:
            libc.fclose(stream)
        lines = report.value.decode().splitlines()

        def figure(title: str) -> int:
            return next(int(line.rpartition("=")[2].replace(",", "")) for line in lines if title in line)

        return Usage(figure("bytes in allocated blocks"), figure("bytes/arena"))


def process_status() -> dict[bytes, int]:
    with open("/proc/self/status", "rb", buffering=0) as status:
        rows = [line.split() for line in status.read(8192).splitlines()]
    return {row[0]: int(row[1]) for row in rows if row[0].startswith((b"Vm", b"Rss", b"Threads"))}


def uses_pymalloc() -> bool:
    return sys.getallocatedblocks() > 0


METERS: tuple[Meter, ...] = (Glibc(), Pymalloc())
