"""Makes `len` say that a container has reached its bound. Only for a process that is then thrown away."""

from __future__ import annotations

import builtins
from typing import Any

SPARE_ENTRIES = 2
"""It is full this much later, so that a test for equality is met on the way."""


class Fullness:
    def __init__(self, containers: list[Any], bound: int) -> None:
        self.len, self.containers, self.bound = builtins.len, containers, bound
        self.full_at = {id(each): len(each) + SPARE_ENTRIES for each in containers}
        self.asked = 0
        builtins.len = self.pretended

    def pretended(self, sized: Any) -> int:
        """Below that it falls in proportion, so that an empty container still reads as empty."""
        length, full_at = self.len(sized), self.full_at.get(id(sized))
        if full_at is None:
            return length
        self.asked += 1
        return length - full_at + self.bound if length >= full_at else length * self.bound // full_at

    def stop(self) -> int:
        """Gives how often the program asked."""
        builtins.len = self.len
        return self.asked
