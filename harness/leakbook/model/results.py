"""What a measurement found. Nothing here holds a value from the heap or the environment."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Verdict = Literal["leak", "no-leak", "inconclusive"]
Origin = Literal["own", "library", "runtime", "native"]

RESOURCES = ("fds", "threads", "tasks", "timers")
UNHELD_ROOT = "unheld "
"""Starts a path at an object that only native code can be holding."""
EXIT_STATUS: dict[Verdict, int] = {"no-leak": 0, "leak": 1, "inconclusive": 3}


@dataclass(frozen=True)
class Frame:
    """A line of source. `file` is relative to its import root, and `context` starts at `context_line`."""

    file: str
    line: int
    function: str
    source: str = ""
    origin: Origin = "own"
    context: tuple[str, ...] = ()
    context_line: int = 0
    inferred: bool = False
    """The profiler gave only the function, and the line was read from its source."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


Stack = tuple[Frame, ...]
"""Innermost frame first."""


@dataclass(frozen=True)
class Finding:
    """One growing holder."""

    holder: str | None
    path: tuple[str, ...]
    fingerprint: str
    """The same across runs and commits: no address, index or line number goes into it."""
    mechanism: str
    remedy: str
    kept: str
    """The type that best says what is being kept."""
    bytes_per_step: float
    objects_per_step: dict[str, float]
    entries_per_step: float = 0.0
    share: float = 0.0
    stored_at: Frame | None = None
    called_from: Frame | None = None
    allocated_at: Stack = ()
    inferred: tuple[str, ...] = ()
    """The fields that were reasoned from the source, not observed."""
    also_held_by: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.holder or f"{self.kept} that nothing holds"

    @property
    def is_held(self) -> bool:
        """By something that the collector can see."""
        return bool(self.holder) and not self.name.startswith((UNHELD_ROOT, "native memory"))


@dataclass(frozen=True)
class Cleared:
    """Growth that is no leak, and why."""

    kind: Literal["bounded cache", "levelled off", "sawtooth", "warm-up", "cycles", "pools"]
    detail: str
    holder: str | None = None


@dataclass(frozen=True)
class RaisedWarning:
    """Where a warning came from. Its message may quote values, so it is not kept."""

    category: str
    at: Frame
    count: int


@dataclass(frozen=True)
class Result:
    """The answer for one variant."""

    verdict: Verdict
    reason: str
    steps: int
    bytes_per_step: float
    interval: tuple[float, float]
    judged_from: int = 0
    """Steps before this one count as warm-up."""
    objects_per_step: dict[str, float] = field(default_factory=dict)
    resources_per_step: dict[str, float] = field(default_factory=lambda: dict.fromkeys(RESOURCES, 0.0))
    gauges_per_step: dict[str, float] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    accepted: tuple[Finding, ...] = ()
    bounded: tuple[Cleared, ...] = ()
    unexplained_bytes_per_step: float = 0.0
    warnings: tuple[RaisedWarning, ...] = ()
    try_next: str | None = None

    @property
    def is_plain_growth(self) -> bool:
        """Its rate says all that its reason does."""
        return self.verdict == "leak" and self.reason.startswith("Memory") and "stopped" not in self.reason

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
