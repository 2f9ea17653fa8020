"""How a measurement is planned, and everything that it leaves behind."""

from dataclasses import dataclass, field
from pathlib import Path

from leakbook.model.results import Result
from leakbook.model.samples import Table


@dataclass(frozen=True)
class Plan:
    """The settings of one run. The defaults adapt to what the samples show."""

    steps: int | None = None
    min_steps: int = 0
    max_seconds: float | None = None
    max_memory: int | None = None
    concurrency: int = 1
    stress: bool = False
    """Use the stock allocator, as deployed programs do."""
    profile: bool = False
    """Keep heap snapshots and a profiler capture whatever the verdict, as the notebooks need."""
    whole_heap: bool = False
    """Even a large heap is read whole for those snapshots."""
    accept: tuple[str, ...] = ()
    budget: float = 0.0


@dataclass(frozen=True)
class MeasureRequest:
    """A process asks to be measured."""

    pid: int
    python: str
    plan: Plan
    sources: dict[str, list[str]]
    """The lines of code that is in no file."""
    interrupt: int | None
    """The signal that ends a step which has run past a limit."""


@dataclass(frozen=True)
class TypeCount:
    name: str
    before: int
    after: int
    bytes_before: int
    bytes_after: int


@dataclass(frozen=True)
class Provenance:
    """What was run, for whoever wants to run it again."""

    command: str
    started: str
    seconds: float
    runtime: str
    versions: dict[str, str]


@dataclass(frozen=True)
class Run:
    variant: str
    plan: Plan
    result: Result
    provenance: Provenance
    samples: Table
    """The columns of `model.samples`, the resources, gauge:NAME and holder:FINGERPRINT."""
    curve: Table = field(default_factory=dict)
    """The profiler's own view, of a run like this one: step, seconds, heap, rss."""
    curve_steps: int = 0
    census: tuple[TypeCount, ...] = ()
    census_steps: int = 0
    is_heap_partial: bool = False
    """The snapshots and the census lack the older entries of large containers, and dormant packages."""
    inputs: dict[str, str] = field(default_factory=dict)
    """A signature for each file and package folder that the run used. It holds private paths."""
    folder: Path | None = None
    """Where it is saved, with capture.bin, before.npz and after.npz."""
    is_command: bool = False
    """Whole runs of a command: `samples` holds run, seconds and rss, and `curve` has a run column too."""
    age: float | None = field(default=None, compare=False)
    """If it is reused, the seconds since it was measured."""
