"""Lets a pair of snapshots skip most of a large heap: of a large container, only the end is read.

The first snapshot reads its last few entries, and the second those and as many more as it has gained. They
may not be the very entries that were added, but they are as many, and of the same sort.
"""

from __future__ import annotations

from array import array

LARGE_HEAP = 300_000
ENTRIES_READ = 64
LARGE_IN_LARGE_HEAP, LARGE_IN_SMALL_HEAP = 200, 20_000


class Bulk:
    def __init__(self) -> None:
        self.skipped: dict[int, int] = {}
        """How many leading entries are left out, by the container's address."""
        self.inert = array("Q")
        """The addresses of the functions that are left out."""
        self.large = LARGE_IN_SMALL_HEAP
        self.is_first = False

    def begin(self, objects: int) -> None:
        """Snapshots come in pairs."""
        self.is_first = not self.is_first
        if self.is_first:
            self.skipped = {}
            self.large = LARGE_IN_LARGE_HEAP if objects > LARGE_HEAP else LARGE_IN_SMALL_HEAP

    def entries_to_skip(self, container: object, length: int) -> int:
        if self.is_first and length >= self.large:
            self.skipped[id(container)] = length - ENTRIES_READ
        return self.skipped.get(id(container), 0)
