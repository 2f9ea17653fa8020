"""Answers about saved heaps."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Holding:
    """Objects under one path."""

    holder: str | None
    path: tuple[str, ...]
    kept: str
    objects: dict[str, int]
    bytes: int

    @property
    def route(self) -> str:
        return " → ".join((*self.path, self.kept)) if self.path else f"{self.kept} that nothing holds"


@dataclass(frozen=True)
class TypeRow:
    """One figure for each snapshot."""

    name: str
    counts: tuple[int, ...]
    bytes: tuple[int, ...]
