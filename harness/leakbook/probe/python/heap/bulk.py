"""Lets a pair of snapshots skip most of a large heap: of a large container, only the end is read.

The first snapshot reads its last few entries, and the second those and as many more as it has gained. They
may not be the very entries that were added, but they are as many, and of the same sort.
"""

from __future__ import annotations

import gc
from typing import Any

LARGE_HEAP = 300_000
ENTRIES_READ = 64
LARGE_IN_LARGE_HEAP, LARGE_IN_SMALL_HEAP = 200, 20_000


class Bulk:
    def __init__(self) -> None:
        self.skipped: dict[int, int] = {}
        """How many leading entries are left out, by the container's address."""
        self.inert: list[Any] = []
        """The functions that are left out of this pair."""
        self.dormant: list[Any] = []
        """The modules that are left out of it."""
        self.large = LARGE_IN_SMALL_HEAP
        self.is_first = False
        self.hides_rest = False
        """The roots lead to something that is skipped, so what they do not reach may be held all the same."""

    def begin(self, dormant: list[Any], *, is_first: bool) -> None:
        """Snapshots come in pairs."""
        self.is_first = is_first
        if is_first:
            self.skipped, self.dormant, self.hides_rest = {}, dormant, False

    def note_size(self, objects: int) -> None:
        self.large = LARGE_IN_LARGE_HEAP if objects > LARGE_HEAP else LARGE_IN_SMALL_HEAP

    @property
    def passes_over_garbage(self) -> bool:
        """Old garbage is then not worth a collection of the whole heap. At worst, it counts as a loss."""
        return bool(self.dormant) or (
            gc.get_freeze_count() > LARGE_HEAP if self.is_first else self.hides_rest
        )

    def entries_to_skip(self, container: object, length: int) -> int:
        if self.is_first and length >= self.large:
            self.skipped[id(container)] = length - ENTRIES_READ
        return self.skipped.get(id(container), 0)
