"""The shared-memory segments that a program has made and not removed. They outlive its processes."""

import _posixshmem  # type: ignore[import-not-found]
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from leakbook.probe.python import linux
from leakbook.probe.python.segments import LIST


def exists(name: str) -> bool:
    with suppress(OSError):
        os.close(_posixshmem.shm_open(name, os.O_RDONLY))
        return True
    return False


class Segments:
    """POSIX ones as the probes note them, and System V ones by their creator."""

    def __init__(self, scratch: Path) -> None:
        self.list, self.read_until = scratch / LIST, 0
        self.names: set[str] = set()

    def posix(self) -> set[str]:
        with suppress(FileNotFoundError), self.list.open("rb") as names:
            names.seek(self.read_until)
            self.names |= {os.fsdecode(name.strip()) for name in names}
            self.read_until = names.tell()
        self.names = set(filter(exists, self.names))
        return self.names

    def count(self, pids: Collection[int]) -> int:
        return len(self.posix()) + sum(creator in pids for creator in linux.system_v_segment_creators())

    def remove(self) -> None:
        """Python's resource tracker would have, had it not been killed with the rest."""
        for name in self.posix():
            with suppress(FileNotFoundError):
                _posixshmem.shm_unlink(name)
