"""The seams. Runtimes and workloads meet only through these, and `measure` drives both."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from leakbook.model.bounds import Bound, EvictionHint
from leakbook.model.results import Frame, Stack
from leakbook.model.samples import Table

if TYPE_CHECKING:
    import psutil

    from leakbook.errors import TargetError
    from leakbook.model.graph import HeapGraph

Progress = Callable[[str, int], None]
"""Told what is going on, and how many steps have run."""


def silent(activity: str, steps: int) -> None:
    """The progress of a run that nobody watches."""


@dataclass(frozen=True)
class Environment:
    """A variant, ready to run."""

    executable: Path
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)
    first_roots: tuple[Path, ...] = ()
    """Import roots that must win over anything installed: the patched or checked-out code."""
    last_roots: tuple[Path, ...] = ()
    copies: Mapping[Path, Path] = field(default_factory=dict)
    """Folders of the user's, and the changed copies that stand in for them."""
    changed: tuple[Path, ...] = ()
    """The run must import one of these, or it did not measure this variant."""
    loaders: tuple[Path, ...] = ()
    """The modules that Node.js loads before a scenario or a test that is written in TypeScript."""

    def locate(self, path: Path) -> Path:
        for original, copy in self.copies.items():
            if path.is_relative_to(original):
                return copy / path.relative_to(original)
        return path


@dataclass(frozen=True)
class Watch:
    """Containers to follow after a snapshot: the objects at `addresses`, or what each holds as `label`."""

    name: str
    addresses: tuple[int, ...]
    label: str | None = None
    owner: int | None = None
    """The object that holds the container, which may declare its bound."""
    attribute: str = ""
    links: tuple[str, ...] = ()
    """For the head of a chain that grows at its far end: the labels from one link to the next."""


@dataclass(frozen=True)
class HolderReport:
    """What following one holder for a few steps showed."""

    stack: Stack = ()
    """Of the line that stores into it."""
    entries: int | None = None
    containers: int = 0
    """How many of the watch's containers `entries` covers."""
    is_same_length: bool = False
    bound: Bound | None = None
    hints: tuple[EvictionHint, ...] = ()
    is_cache: bool = False
    """The function that stores into it also answers from it."""
    cached_method: Frame | None = None
    """The decorator, if it caches a method and so keeps each `self`."""
    stores: tuple[tuple[Stack, int], ...] = ()
    """Each stack whose entries stayed, with how many. The commonest comes first."""


@dataclass(frozen=True)
class StoreTrace:
    holders: dict[str, HolderReport]
    opened: list[tuple[Stack, int]]
    """Who opened the descriptors that are still open, with how many."""


@dataclass(frozen=True)
class SnapshotPair:
    before: HeapGraph
    after: HeapGraph
    left_out: bool = False
    """Part of the heap was skipped: the older entries of large containers, or dormant packages."""
    left_out_packages: bool = False


@dataclass(frozen=True)
class Survivor:
    """The blocks from one stack that outlived a trace."""

    label: str | None
    """Of the run of a test that lies beneath them. Another thread's have none."""
    stack: Stack
    size: int
    blocks: int


@dataclass(frozen=True)
class CodeOrigins:
    """Whose the code is that the user did not write, and how to ask for another release of it."""

    packages: dict[str, str] = field(default_factory=dict)
    """Of each installed file, as a frame names it."""
    runtime_modules: frozenset[str] = frozenset()
    newest: str = "{}"
    """The requirement for a package's newest release, with a place for its name."""
    runtime_option: str = ""


@dataclass(frozen=True)
class Description:
    runtime: str
    versions: dict[str, str]
    files: tuple[Path, ...]
    package_folders: tuple[Path, ...]
    warnings: tuple[tuple[str, Frame, int], ...]
    data_files: tuple[Path, ...] = ()
    """Those that it read without importing them, or looked for."""
    variables: tuple[str, ...] = ()
    """The names of the environment variables that it read."""
    origins: CodeOrigins = field(default_factory=CodeOrigins)
    meter: str = "V8"

    @staticmethod
    def of_all(each: Sequence[Description]) -> Description:
        """Several processes of one program."""
        packages = {file: name for one in each for file, name in one.origins.packages.items()}
        return replace(
            each[0],
            versions={name: version for one in each for name, version in one.versions.items()},
            origins=replace(each[0].origins, packages=packages),
            files=tuple(dict.fromkeys(file for one in each for file in one.files)),
            warnings=tuple(warning for one in each for warning in one.warnings),
        )


class ProbeLost(Exception):
    """The probe in a child process or worker thread has ended, failed or stopped answering."""


class Channel(Protocol):
    """The private line to one probe."""

    patience: float
    """The seconds after which a call raises ProbeLost. Without any, the program's own limits apply."""

    is_closed: bool

    @property
    def pid(self) -> int: ...

    def call(self, operation: str, /, **arguments: Any) -> Any: ...

    def is_responsive(self) -> bool:
        """Whether it has answered a greeting yet. This never waits."""

    def close(self) -> None: ...


class Inspector(Protocol):
    """Looks inside a running program. Steps run between each `start_` and its `stop_`."""

    def sample(self) -> dict[str, float]:
        """Collect garbage, then read the meters of `model.samples`, the gauges and the holders' lengths."""

    def read_briefly(self) -> dict[str, float]:
        """For a scan: the meters that are cheap enough to read after every test."""

    def lengths(self) -> dict[str, float]:
        """The holders' lengths alone, which needs no collection."""

    def settle(self) -> None:
        """Warm-up is over: what exists now may be set aside, to make sampling cheap."""

    def freeze(self) -> None:
        """Sets aside what has come since."""

    def unsettle(self) -> None:
        """Collect among what was set aside, too."""

    def start_rehearsal(self) -> bool:
        """If True, the next comparison skips the installed packages whose code does not run until then."""

    def start_comparison(self, *, whole: bool, traced: bool) -> None:
        """Takes a snapshot. Unless `whole`, it may skip bulk. If `traced`, allocations get stacks."""

    def stop_comparison(self) -> SnapshotPair: ...

    def watch(self, watches: Sequence[Watch]) -> None:
        """Call it straight after `stop_comparison`. Later samples hold each container's length."""

    def start_store_trace(self, watches: Sequence[Watch], *, descriptors: bool) -> None: ...

    def fewest_stores(self) -> int | None:
        """Seen so far, of any one watch. None if no store can be seen."""

    def stop_store_trace(self) -> StoreTrace: ...

    def move_clock(self, seconds: float, *, spares_later_timers: bool = False) -> None:
        """This and the requests down to `stop_pretending` change the program, so leakbook must own it.

        A timer that is spared, because this jump does not reach it, comes no nearer.
        """

    def trim(self, names: Sequence[str]) -> None:
        """Drops what these watched holders have gained since they were first seen."""

    def mark(self, names: Sequence[str], labels: Sequence[str]) -> None:
        """Notes how these watches stand now, and the tasks or timers that have these labels."""

    def gains(self) -> dict[str, float]:
        """The entries since the mark, of those that can be cut. A link that has changed counts as one."""

    def cut(self, name: str) -> None:
        """Takes away what a watch or a label has gained since the mark."""

    def pretend_full(self, name: str, entries: int) -> None:
        """From now on the program reads each of these containers as about to have so many entries."""

    def stop_pretending(self) -> int:
        """Gives how often the program read such a length."""

    def native_stack(self, near: Stack, advance: Callable[[], None]) -> Stack:
        """`near`, with the native frames that allocate beneath it."""

    def foreign_stack(self, advance: Callable[[], None]) -> Stack:
        """Of what stays from callbacks on a library's own threads, which a comparison gives no stack."""

    def addon_stack(self, advance: Callable[[], None]) -> Stack:
        """Of the steps' call into native code, where the runtime cannot see what that allocates."""

    def labelled_survivors(self, advance: Callable[[], None]) -> list[Survivor]:
        """What these runs of tests allocate and leave alive."""

    def find_assignment(self, name: str, near: Stack) -> Frame | None:
        """The line that assigns to this variable or `.attribute`, in the files of those frames."""

    def start_profile(self, capture: Path) -> None: ...

    def mark_profile(self) -> None:
        """Collects garbage, and makes this moment a point of the curve."""

    def stop_profile(self) -> Table:
        """The profiler's curve, with a row for each mark: seconds, heap, rss."""

    def describe(self) -> Description: ...


class Runtime(Protocol):
    def probe_command(self) -> list[str]:
        """Starts a probe that runs nothing until it is asked to."""

    def probe_env(self, *, stock: bool) -> dict[str, str]: ...

    def attach_env(self) -> dict[str, str]:
        """Makes any process of this runtime connect a probe to LEAKBOOK_CHANNEL, in the background.

        It is laid over `probe_env`, and puts the environment's import roots in force.
        """

    def inspect(self, channel: Channel, scratch: Path) -> Inspector: ...


class Job(Protocol):
    """A command, and every process that it starts."""

    def status(self, seconds: float = 0) -> int | None:
        """Waits that long for the command to exit. A signal gives a negative status."""

    def processes(self) -> list[psutil.Process]: ...

    def ending(self) -> str:
        """exited with status 1"""

    def failure(self, what: str) -> TargetError:
        """With the end of its output."""

    def close(self) -> None:
        """Kills whatever is left of it."""


class Host(Protocol):
    """What a workload may ask of the process that measures it."""

    environment: Environment
    runtime: Runtime
    activity: Callable[[], str]
    scratch: Path
    """A private folder, whose path is short enough for a socket."""
    cleanup: ExitStack
    """Runs when the measurement ends, however it does."""

    def spawn(self, command: Sequence[str], env: Mapping[str, str] = ...) -> Job:
        """Starts the program that is to be measured."""

    def launch(self, command: Sequence[str], env: Mapping[str, str]) -> Job:
        """Starts a tool beside it."""

    def accept(self) -> Channel:
        """The next probe that connects."""

    def arrivals(self) -> list[Channel]:
        """The probes that have connected by now."""

    def inspect(self, channel: Channel) -> Inspector: ...

    def descendants(self) -> list[psutil.Process]:
        """Every process of the program, as of now."""

    def count_segments(self, pids: Collection[int]) -> int:
        """The shared-memory segments that these have left."""

    def wait(self, ready: Callable[[float], object]) -> None:
        """`ready` may block for the seconds it is given. Raises if the program ends or passes a limit."""


class Workload(Protocol):
    @property
    def smallest_batch(self) -> int:
        """More than 1 where each `advance` has a large cost of its own."""

    def start(self, host: Host) -> Inspector: ...

    def advance(self, steps: int, concurrency: int) -> None: ...

    def idle(self, seconds: float) -> None:
        """Lets the program's own threads, tasks and timers run, with no step."""

    def stop(self) -> None: ...
