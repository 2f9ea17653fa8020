"""Notes the shared-memory segments that the program makes, since the system does not say whose they are."""

from __future__ import annotations

import _posixshmem  # type: ignore[import-not-found]
import os
from collections.abc import Callable
from contextlib import suppress

LIST = "segments"
"""The file, beside the channel, that has one name a line."""


def note_segments(folder: str) -> Callable[[], None]:
    """Gives the function that stops it."""
    original = _posixshmem.shm_open

    def shm_open(path: str, flags: int, mode: int = 0o777) -> int:
        descriptor: int = original(path, flags, mode)
        if flags & os.O_CREAT and flags & os.O_EXCL:
            with suppress(FileNotFoundError), open(os.path.join(folder, LIST), "ab") as names:
                names.write(os.fsencode(path) + b"\n")
        return descriptor

    _posixshmem.shm_open = shm_open
    return lambda: setattr(_posixshmem, "shm_open", original)
