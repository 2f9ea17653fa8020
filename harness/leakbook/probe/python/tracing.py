"""Runs memray, from a folder of leakbook's, and copies out the memory that it saw survive."""

from __future__ import annotations

import ctypes
import os
import sys
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .allocators import libc
from .meters import clear_type_cache, collect
from .stacks import Refusal

M_PERTURB = -6
"""The option of glibc's `mallopt` that fills new blocks with a chosen byte."""
CURVE_INTERVAL_MS = 5

# Looked up between two snapshots, these would show as growth.
mallopt = getattr(libc, "mallopt", lambda *_: None)
pwrite = libc.pwrite
pwrite.argtypes = ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int64


class Tracer:
    """Starts and stops memray's tracker. memray is imported only once a run needs it."""

    def __init__(self) -> None:
        self.clean_path = list(sys.path)
        self.memray: Any = None
        self.tracker: Any = None

    @contextmanager
    def own_imports(self, *first: str) -> Iterator[None]:
        """Keeps the scenario's neighbours, whatever their names, out of what the probe imports late."""
        theirs = list(sys.path)
        sys.path[:] = [*first, *self.clean_path]
        try:
            yield
        finally:
            sys.path[:] = theirs

    def load(self, home: str) -> None:
        if self.memray is None:
            with self.own_imports(home):
                memray = __import__("memray")
                # Its first start imports more, which must not pass for growth.
                nowhere = memray.FileDestination(os.devnull, overwrite=True, compress_on_exit=False)
                try:
                    with memray.Tracker(destination=nowhere):
                        pass
                except RuntimeError as error:
                    raise Refusal(f"memray did not start: {error}. Do not run this under memray.") from None
                self.memray = memray

    def start(
        self, path: str, every_block: bool = False, native: bool = False, small_objects: bool = False
    ) -> None:
        formats = self.memray.FileFormat
        self.tracker = self.memray.Tracker(
            destination=self.memray.FileDestination(path, overwrite=True, compress_on_exit=not every_block),
            file_format=formats.ALL_ALLOCATIONS if every_block else formats.AGGREGATED_ALLOCATIONS,
            native_traces=native,
            trace_python_allocators=every_block or small_objects,
            memory_interval_ms=CURVE_INTERVAL_MS,
        )
        collect()  # empties the free lists, so that every new object gets a block that memray sees
        if every_block:  # wipe new blocks, or a stale pointer in one would pass for a reference
            mallopt(M_PERTURB, 0xFF)
        self.tracker.__enter__()

    def stop(self) -> None:
        clear_type_cache()
        collect()
        self.tracker.__exit__(None, None, None)
        self.tracker = None
        mallopt(M_PERTURB, 0)

    def peek(self, wanted: str, path: str) -> None:
        """Copies the (address, length) pairs listed in `wanted`. What is no longer mapped reads as zeros."""
        with open(wanted, "rb") as listing:
            spans = array("Q", listing.read())
        with open(path, "wb", buffering=0) as copy:
            offset = 0
            for address, length in zip(spans[::2], spans[1::2]):
                pwrite(copy.fileno(), address, length, offset)  # the kernel refuses a bad address
                offset += length
            copy.truncate(offset)
