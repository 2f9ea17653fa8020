"""An unconfirmed finding. Two snapshots show what grew; only the whole run shows what goes on."""

from __future__ import annotations

from dataclasses import dataclass

from leakbook.model.contracts import Watch
from leakbook.model.results import Finding, Stack
from leakbook.model.run import HOLDER


@dataclass(frozen=True)
class Lead:
    finding: Finding
    watch: Watch | None = None
    link: tuple[str, Stack] | None = None
    """A variable or attribute whose assignment is the storing line, and the code to look for it in."""
    resource: str | None = None
    only_hidden: bool = False
    count: int = 0
    """How many objects or entries the rates rest on, in so many `steps`."""
    steps: int = 1
    entries: int | None = None
    bound: int | None = None
    bound_declared: bool = False

    @property
    def column(self) -> str:
        """The series that follows it, if the samples have one of that name."""
        return self.resource or HOLDER + self.finding.fingerprint
