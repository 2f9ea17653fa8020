"""The seams. Runtimes and workloads meet only through these, and `measure` drives both."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from leakbook.model.results import Frame, Stack
from leakbook.model.run import Table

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


@dataclass(frozen=True)
class Sighting:
    """What following one container showed."""

    stack: Stack = ()
    entries: int | None = None
    bound: int | None = None
    bound_declared: bool = False
    """By the container, as opposed to read from eviction code."""


@dataclass(frozen=True)
class Description:
    runtime: str
    versions: dict[str, str]
    files: tuple[Path, ...]
    package_folders: tuple[Path, ...]
    warnings: tuple[tuple[str, Frame, int], ...]


class Channel(Protocol):
    """The private line to one probe."""

    pid: int

    def call(self, operation: str, /, **arguments: Any) -> Any: ...

    def close(self) -> None: ...


class Inspector(Protocol):
    """Looks inside one running process. `advance` runs the steps that it is to observe."""

    def sample(self) -> dict[str, float]:
        """Collect garbage, then read live, rss, mapped, outside, collected, resources, gauges and holders."""

    def settle(self) -> None:
        """Warm-up is over: what exists now may be set aside, to make sampling cheap."""

    def unsettle(self) -> None:
        """Collect among what `settle` set aside, too."""

    def compare(self, advance: Callable[[], None], *, whole: bool) -> tuple[HeapGraph, HeapGraph, bool]:
        """The heap before and after, and whether unchanged bulk was left out, as `whole` forbids."""

    def follow(
        self, watches: Sequence[Watch], advance: Callable[[], bool]
    ) -> tuple[dict[str, Sighting], list[tuple[Stack, int]]]:
        """Who stores into each container, and who opens descriptors that stay open, with how many.

        Call it straight after `compare`. `advance` runs a few steps, and returns False when it will run no
        more. Later samples hold each container's length.
        """

    def native_stack(self, near: Stack, advance: Callable[[], None]) -> Stack:
        """`near`, with the native frames that allocate beneath it."""

    def find_assignment(self, name: str, near: Stack) -> Frame | None:
        """The line that assigns to this variable or `.attribute`, in the files of those frames."""

    def start_profile(self, capture: Path) -> None: ...

    def stop_profile(self) -> Table:
        """The profiler's curve: seconds, heap, rss."""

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

    def spawn(self, command: Sequence[str], env: Mapping[str, str] = ...) -> Job:
        """Starts the program that is to be measured."""

    def launch(self, command: Sequence[str], env: Mapping[str, str]) -> Job:
        """Starts a tool beside it."""

    def accept(self) -> Channel:
        """The next probe that connects."""

    def arrivals(self) -> list[Channel]:
        """The probes that have connected by now."""

    def inspect(self, channel: Channel) -> Inspector: ...

    def wait(self, ready: Callable[[float], object]) -> None:
        """`ready` may block for the seconds it is given. Raises if the program ends or passes a limit."""


class Workload(Protocol):
    @property
    def smallest_batch(self) -> int:
        """More than 1 where each `advance` has a large cost of its own."""

    def start(self, host: Host) -> Inspector: ...

    def advance(self, steps: int, concurrency: int) -> None: ...

    def stop(self) -> None: ...
