"""The meters that read an allocator's own books. `heap_meter` chooses among them."""

from __future__ import annotations

import _tracemalloc
import ctypes
import os
import sys
from typing import Any, NamedTuple, Protocol

MALLINFO = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
REPORT_BYTES = 16_384
THREAD_CACHE_SIZES = range(24, 1033, 16)
"""glibc keeps a few freed blocks of each of these sizes for the thread, and counts them as in use."""
BLOCKS_TO_FILL = 24
"""It keeps 7 or 16 of a size, by release. malloc may answer with a block of the next size."""
NO_THREAD_CACHE = "glibc.malloc.tcache_count=0"

libc = ctypes.PyDLL(None)  # holds the GIL, so that no Python thread allocates in mid-reading
malloc = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("malloc", libc))
free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("free", libc))


class Usage(NamedTuple):
    in_use: int
    reserved: int
    """Taken from the system, in use or not."""
    committed: int
    """The part of that which has not been given back."""


class Meter(Protocol):
    name: str

    def read(self) -> Usage:
        """Raises AttributeError or LookupError where this is not the allocator."""


class Glibc:
    name, function, field = "glibc", "mallinfo2", ctypes.c_size_t

    def __init__(self) -> None:
        fields = [(name, self.field) for name in MALLINFO.split()]
        self.result: Any = type("MallocInfo", (ctypes.Structure,), {"_fields_": fields})

    def read(self) -> Usage:
        function = getattr(libc, self.function)
        function.restype = self.result
        heap = function()
        return Usage(heap.uordblks + heap.hblkhd, heap.arena + heap.hblkhd, heap.arena + heap.hblkhd)

    def fill_thread_cache(self) -> None:
        """It gains a kilobyte now and then, and cannot be emptied. A full one is constant."""
        if NO_THREAD_CACHE in os.environ.get("GLIBC_TUNABLES", ""):
            return
        for size in THREAD_CACHE_SIZES:
            for block in list(map(malloc, [size] * BLOCKS_TO_FILL)):
                free(block)


class OldGlibc(Glibc):
    """Before 2.33. Each of its figures starts again at 4 GB."""

    name, function, field = "old-glibc", "mallinfo", ctypes.c_uint  # type: ignore[assignment]


class Jemalloc:
    name = "jemalloc"

    def figure(self, name: bytes, new: Any = None) -> int:
        value, size = ctypes.c_uint64(), ctypes.c_size_t(8)
        length = ctypes.c_size_t(8 if new else 0)
        if libc.mallctl(name, ctypes.byref(value), ctypes.byref(size), new, length):
            raise LookupError(name)
        return value.value

    def read(self) -> Usage:
        libc.mallctl(b"thread.tcache.flush", None, None, None, ctypes.c_size_t(0))
        self.figure(b"epoch", ctypes.byref(ctypes.c_uint64(1)))  # brings the statistics up to date
        in_use, mapped, retained, resident = (
            self.figure(b"stats." + name) for name in (b"allocated", b"mapped", b"retained", b"resident")
        )
        return Usage(in_use, mapped + retained, resident)


class Tcmalloc:
    name = "tcmalloc"

    def figure(self, name: bytes) -> int:
        value = ctypes.c_size_t()
        if not libc.MallocExtension_GetNumericProperty(name, ctypes.byref(value)):
            raise LookupError(name)
        return value.value

    def read(self) -> Usage:
        taken, returned = self.figure(b"generic.heap_size"), self.figure(b"tcmalloc.pageheap_unmapped_bytes")
        return Usage(self.figure(b"generic.current_allocated_bytes"), taken, taken - returned)


class ZoneStatistics(ctypes.Structure):
    _fields_ = (
        ("blocks_in_use", ctypes.c_uint),
        ("size_in_use", ctypes.c_size_t),
        ("max_size_in_use", ctypes.c_size_t),
        ("size_allocated", ctypes.c_size_t),
    )


class MacOS:
    name = "macos"

    def read(self) -> Usage:
        every_zone = ZoneStatistics()
        libc.malloc_zone_statistics(None, ctypes.byref(every_zone))
        return Usage(every_zone.size_in_use, every_zone.size_allocated, every_zone.size_in_use)


class Pymalloc:
    """Python's allocator for small objects, which gives its figures only as a printed report."""

    name = "pymalloc"

    def read(self) -> Usage:
        report = ctypes.create_string_buffer(REPORT_BYTES)
        libc.fmemopen.restype = ctypes.c_void_p
        stream = ctypes.c_void_p(libc.fmemopen(report, ctypes.c_size_t(REPORT_BYTES), b"w"))
        try:
            libc._PyObject_DebugMallocStats(stream)
        finally:
            libc.fclose(stream)
        lines = report.value.decode().splitlines()

        def figure(title: str) -> int:
            found = [line.rpartition("=")[2] for line in lines if title in line]
            return int(found[0].replace(",", ""))

        return Usage(figure("bytes in allocated blocks"), figure("bytes/arena"), figure("bytes/arena"))


class Tracemalloc:
    """Exact for Python's own blocks under any allocator. It is slow, and blind to those from before it."""

    name = "tracemalloc"

    def __init__(self, *, is_beside_malloc: bool) -> None:
        self.is_beside_malloc, self.is_ours = is_beside_malloc, not _tracemalloc.is_tracing()
        if self.is_ours:
            _tracemalloc.start(1)

    def read(self) -> Usage:
        traced, own = _tracemalloc.get_traced_memory()[0], _tracemalloc.get_tracemalloc_memory()
        if self.is_beside_malloc:  # that meter has counted our tables
            return Usage(traced - own, traced, traced)
        return Usage(traced, traced + own, traced + own)

    def close(self) -> None:
        if self.is_ours:
            _tracemalloc.stop()


def has_small_object_allocator() -> bool:
    return sys.getallocatedblocks() > 0
