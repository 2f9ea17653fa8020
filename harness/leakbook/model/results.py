"""What a measurement found. Nothing here holds a value from the heap or the environment."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from leakbook.model.routes import LeftOut, Route

Verdict = Literal["leak", "no-leak", "inconclusive"]
Origin = Literal["own", "library", "runtime", "native"]

Basis = Literal[
    # Of a leak.
    "memory",
    "holder",
    "resource",
    # Of a clean verdict.
    "level",
    "excused",
    "budget",
    # Of an inconclusive one.
    "too few steps",
    "too short to clear",
    "too short to accuse",
    "slowing",
    "no holder",
    "noise",
    "pages",
    "backlog",
    "covered",
    "eviction not seen",
    "eviction failed",
    "experiment failed",
    "uncollected",
    "loop closed",
    "limit",
    "idle",
    "meter",
    # Of any verdict on a whole command, which has only RSS to go by.
    "rss",
]
"""What a verdict rests on. `Result.reason` says it in words."""

RESOURCE_NOUNS = {
    "fds": "descriptors",
    "threads": "threads",
    "tasks": "tasks",
    "timers": "timers",
    "processes": "child processes",
    "zombies": "zombies",
    "segments": "shared-memory segments",
}
RESOURCES = tuple(RESOURCE_NOUNS)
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
class Dependency:
    """Code that the user cannot edit."""

    name: str
    version: str
    newest: str | None = None
    """The requirement for its newest release. A runtime has none."""


@dataclass(frozen=True)
class Finding:
    """One cause of growth, by its largest holder."""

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
    is_held: bool = False
    """By something that the collector can see."""
    bytes_per_second: float | None = None
    """If it grows with the clock, whether or not steps run."""
    callers: Stack = ()
    """The user's own frames, from `called_from` up to the handler, task or test."""
    evidence: Literal["proved", "seen", "inferred"] = "inferred"
    """By a cut; or the storing line ran as the holder grew; or neither."""
    saves_bytes_per_step: float | None = None
    """What the cut stopped. If it is `held_with` others, what cutting them all did."""
    held_with: tuple[str, ...] = ()
    """The other findings that keep the same objects. Nothing is freed until all are mended."""
    parts: tuple[Finding, ...] = ()
    """The other holders that grow for the same cause. Its own bytes and objects include theirs."""
    also_fed_by: Stack = ()
    """The user's other lines whose entries stay in the same holder. Its bytes include theirs."""
    dependency: Dependency | None = None
    """The package or runtime that it lies in."""
    triggers: tuple[str, ...] = ()
    """The tests or routes that feed it, where the workload has several."""

    @property
    def name(self) -> str:
        return self.holder or f"{self.kept} that nothing holds"

    @property
    def fingerprints(self) -> frozenset[str]:
        return frozenset(each.fingerprint for each in (self, *self.parts))

    @property
    def own_line(self) -> Frame | None:
        """The nearest line of the user's code."""
        return self.stored_at if self.stored_at and self.stored_at.origin == "own" else self.called_from


@dataclass(frozen=True)
class Cleared:
    """Growth that is no leak, and why."""

    kind: Literal["bounded cache", "expiring cache", "levelled off", "sawtooth", "warm-up", "cycles", "pools"]
    detail: str
    holder: str | None = None
    expiry_seconds: float | None = None
    plateau_bytes: float | None = None


@dataclass(frozen=True)
class RuledOut:
    """The leaks that a clean run would have seen: those that start this early, and come this often."""

    starts_within_steps: int
    starts_within_seconds: float
    once_in_steps: int
    once_in_seconds: float
    bytes_per_step: float
    """Noise may hide this much."""
    page_bytes_per_step: float
    """The same outside the heap, where memory is counted by the page."""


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
    """The 99.9% confidence interval of that rate. For a whole command, the least and the most of its runs."""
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
    basis: Basis | None = None
    ruled_out: RuledOut | None = None
    suspects: tuple[Finding, ...] = ()
    """What grew in an inconclusive run."""
    bytes_per_second: float | None = None
    """Of the growth that follows the clock."""
    memory_limit_reached: int | None = None
    """The limit that the run was stopped short of."""
    peak_rss: int | None = None
    """Over further steps with no forced collection. Given in a stress run, or if it is notable."""
    meter: str | None = None
    """What counted the heap's bytes."""
    routes: tuple[Route, ...] = ()
    """Of a server under `traffic`, `openapi` or `load`. Those that add most come first."""
    routes_left_out: tuple[LeftOut, ...] = ()
    routes_never_2xx: tuple[str, ...] = ()

    @property
    def is_plain_growth(self) -> bool:
        """Its rate says all that its reason does."""
        return self.basis == "memory" and not (self.memory_limit_reached or self.follows_clock)

    @property
    def leaks_memory(self) -> bool:
        """As opposed to descriptors or threads alone."""
        is_about_bytes = self.basis in ("memory", "holder") and self.bytes_per_step > 0
        return self.verdict == "leak" and (is_about_bytes or self.interval[0] > 0)

    @property
    def follows_clock(self) -> bool:
        """Most of its growth goes on when the steps pause, so its rate is best given per second."""
        by_step = sum(each.share for each in self.findings if not each.bytes_per_second)
        return self.leaks_memory and self.basis != "rss" and bool(self.bytes_per_second) and by_step < 0.5

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
