"""The shared-memory segments that a program has made and not removed. They outlive its processes."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from leakbook.probe.python.segments import LIST

POSIX_FOLDER = Path("/dev/shm")
SYSTEM_V_TABLE = Path("/proc/sysvipc/shm")
CREATOR_COLUMN = 4


class Segments:
    """POSIX ones as the probes note them, and System V ones by their creator."""

    def __init__(self, scratch: Path) -> None:
        self.list, self.read_until = scratch / LIST, 0
        self.paths: set[Path] = set()

    def posix(self) -> set[Path]:
        with suppress(FileNotFoundError), self.list.open("rb") as names:
            names.seek(self.read_until)
            self.paths |= {POSIX_FOLDER / os.path.basename(os.fsdecode(name.strip())) for name in names}
            self.read_until = names.tell()
        self.paths = set(filter(Path.is_file, self.paths))
        return self.paths

    def count(self, pids: Collection[int]) -> int:
        rows = SYSTEM_V_TABLE.read_text().splitlines()[1:] if SYSTEM_V_TABLE.exists() else []
        return len(self.posix()) + sum(int(row.split()[CREATOR_COLUMN]) in pids for row in rows)

    def remove(self) -> None:
        """Python's resource tracker would have, had it not been killed with the rest."""
        for path in self.posix():
            path.unlink(missing_ok=True)
