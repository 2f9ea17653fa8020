"""Variants side by side."""

from dataclasses import asdict, dataclass
from typing import Any

from leakbook.model.results import Finding
from leakbook.model.run import Run


@dataclass(frozen=True)
class VariantCounts:
    name: str
    own: bool
    """Defined by the program or its packages, and not by the runtime."""
    counts: dict[str, int]
    """Live objects in each variant."""

    @property
    def spread(self) -> int:
        return max(self.counts.values()) - min(self.counts.values())


@dataclass(frozen=True)
class Comparison:
    runs: dict[str, Run]
    failures: dict[str, str]
    """Why a variant has no run."""
    counted_after: int
    """The step at which the types were counted, in every variant."""
    types: tuple[VariantCounts, ...]
    leaks: tuple[dict[str, Finding], ...]
    """Each leak, as it shows in every variant that has it."""

    def differing_types(self, most: int) -> list[VariantCounts]:
        """The program's own types say more than `dict` does, so they lead, in up to half the places."""
        differing = [row for row in self.types if row.spread]
        own = [row for row in differing if row.own][: most // 2]
        return list({row.name: row for row in own + differing}.values())[:most]

    def to_dict(self) -> dict[str, Any]:
        measured = {
            name: run.result.to_dict() | vars(run.provenance) | {"age_seconds": run.age}
            for name, run in self.runs.items()
        }
        return {
            "variants": measured
            | {name: {"verdict": None, "error": why} for name, why in self.failures.items()},
            "counted_after_steps": self.counted_after,
            "types": [asdict(row) for row in self.types if row.spread or row.own],
        }
