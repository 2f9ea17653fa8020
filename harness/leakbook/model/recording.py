"""What the recorder wrote about a process under its own traffic, and what that comes to."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from leakbook.model.holdings import Holding, TypeRow
from leakbook.model.results import Result
from leakbook.model.samples import SECONDS, Table

WORK, WAITS = "work", "waits"
"""The program's CPU seconds, and how often it has waited. With the clock, they measure its traffic."""
SPENT = "spent"
"""The CPU seconds that the recorder has cost it."""
OBJECTS = "objects"
"""It rises with the objects that a collection could free."""
COLLECTIONS, CENSUSES = "collections", "censuses"
"""How many full ones there have been."""
LONGEST_TIMER = "longest timer"
ROOM, LIMIT, HAS_OWN_LIMIT = "room", "limit", "cgroup"


@dataclass
class RecordedProcess:
    """One file of a recording. docs/watch.md describes its records."""

    pid: int
    began: float
    age: float = 0.0
    """The seconds that it had run by then."""
    language: Literal["python", "javascript", ""] = ""
    """Empty for a process that was followed from outside, by its RSS."""
    runtime: str = ""
    meter: str = ""
    roots: list[str] = field(default_factory=list)
    standard_library: str | None = None
    samples: Table = field(default_factory=dict)
    holders: dict[int, dict[str, Any]] = field(default_factory=dict)
    censuses: list[dict[str, Any]] = field(default_factory=list)
    snapshots: list[dict[str, Any]] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    ending: str | None = None

    @property
    def seconds(self) -> float:
        return self.samples[SECONDS][-1]

    @property
    def ended(self) -> float:
        return self.began + self.seconds


@dataclass(frozen=True)
class ProcessRow:
    pid: int
    runtime: str
    seconds: float
    rss: float
    bytes_per_second: float
    state: str


@dataclass(frozen=True)
class Curve:
    """Seconds count from the start of the watch."""

    name: str
    seconds: list[float]
    values: list[float]


@dataclass(frozen=True)
class Watched:
    """The answer for a recording. In its result, a step is one second."""

    result: Result
    seconds: float = 0.0
    processes: tuple[ProcessRow, ...] = ()
    memory_limit: float | None = None
    """The cgroup's or V8's. None where only the machine's memory limits it."""
    seconds_to_limit: float | None = None
    largest: tuple[Holding, ...] = ()
    """What holds most now. Its bytes are estimates from a sample."""
    types: tuple[TypeRow, ...] = ()
    """In the first census and the last."""
    memory: tuple[Curve, ...] = ()
    lengths: tuple[Curve, ...] = ()
    remarks: tuple[str, ...] = ()
    evidence_seconds: float = 0.0
    """For how long the verdict's growth was followed, or its traffic lasted."""

    def to_dict(self) -> dict[str, Any]:
        shown = {
            name: value
            for name, value in asdict(self).items()
            if name not in ("lengths", "memory", "types", "evidence_seconds")
        }
        return {**shown.pop("result"), **shown}
