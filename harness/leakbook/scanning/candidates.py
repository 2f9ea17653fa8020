"""What screening hands on: growth that may be a leak, and the tests that feed it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from leakbook.model.bounds import Bound
from leakbook.model.results import Finding, Stack


@dataclass(frozen=True)
class Candidate:
    name: str
    """A holder and its storing line; or, outside every holder, the lines that allocate or the meter."""
    finding: Finding
    """Its bytes are those of one entry."""
    feeders: dict[str, float]
    """Each test, with the entries that a run of it adds."""
    stack: Stack = ()
    has_holder: bool = False
    bound: Bound | None = None
    repeating: frozenset[str] = field(default_factory=frozenset)
    """The feeders that were also seen to grow when run back to back."""
    traced: str | None = None
    """The test whose store the stack is of."""
    is_guess: bool = False
    """Any of the feeders may be the one."""

    @property
    def total_bytes(self) -> float:
        return self.finding.bytes_per_step * sum(self.feeders.values())

    def finding_for(self, test: str) -> Finding:
        finding, entries = self.finding, self.feeders[test]
        return replace(
            finding,
            bytes_per_step=finding.bytes_per_step * entries,
            entries_per_step=entries if self.has_holder else 0,
            objects_per_step={name: count * entries for name, count in finding.objects_per_step.items()},
            triggers=tuple(sorted(self.feeders)),
        )


def merged(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those of several workers, largest first."""
    by_name: dict[str, Candidate] = {}
    for each in candidates:
        if other := by_name.get(each.name):
            each = replace(
                other if other.stack else each,
                feeders=other.feeders | each.feeders,
                repeating=other.repeating | each.repeating,
            )
        by_name[each.name] = each
    return sorted(by_name.values(), key=lambda each: -each.total_bytes)
