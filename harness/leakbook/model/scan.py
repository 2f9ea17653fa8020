"""What a scan of a test suite found."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from leakbook.model.results import Cleared, Finding, Verdict


class Owner(StrEnum):
    """Whose a finding is, in the order in which they are listed."""

    PROJECT = "project"
    DEPENDENCY = "dependency"
    TESTS = "tests"
    FRAMEWORK = "test framework"


FAILING = frozenset({Owner.PROJECT, Owner.DEPENDENCY})


class SetAside(StrEnum):
    """Why a test was not screened."""

    SKIPPED = "skipped"
    EXCLUDED = "marked may_leak"
    FAILED = "failed"
    UNREPEATABLE = "cannot run twice"
    HUNG = "hung"
    CRASHED = "crashed"
    UNREACHED = "not reached"


@dataclass(frozen=True)
class ScanFinding(Finding):
    """Its rates are for one run of `test`."""

    owner: Owner = Owner.PROJECT
    test: str = ""
    command: str = ""
    """The `check` that reproduces it."""
    location: tuple[str, int] | None = None
    """The user's line, from the top of the repository."""
    doubt: str | None = None
    """Why a suspect is not confirmed."""
    is_shared: bool = False
    """Its holder is the runtime's, which unrelated code may fill."""
    is_known: bool = False
    """The baseline has it."""
    fails: bool = False

    @property
    def causes(self) -> frozenset[str]:
        """What tells it from other findings. A fingerprint with no holder says little more than a type."""
        written = (each for each in self.allocated_at if each.origin in ("own", "library"))
        site = (self.stored_at if self.is_shared else None) if self.holder else next(written, None)
        return frozenset([f"{self.fingerprint} {site.file} {site.function}"] if site else self.fingerprints)


@dataclass(frozen=True)
class Coverage:
    collected: int
    screened: int
    set_aside: dict[SetAside, tuple[str, ...]] = field(default_factory=dict)
    broken: tuple[str, ...] = ()
    """The files that could not be collected."""
    looped: tuple[str, ...] = ()
    """The tests that were checked in full."""


@dataclass(frozen=True)
class Scan:
    verdict: Verdict
    reason: str
    coverage: Coverage
    findings: tuple[ScanFinding, ...] = ()
    suspects: tuple[ScanFinding, ...] = ()
    accepted: tuple[ScanFinding, ...] = ()
    bounded: tuple[Cleared, ...] = ()
    try_next: str | None = None
    command: str = ""
    project: str = ""
    runtime: str = ""
    seconds: float = 0.0

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
