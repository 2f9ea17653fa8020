"""The measured program: its private channel, its limits, and an end that leaves nothing behind."""

import math
import os
import socket
import tempfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self
from weakref import WeakSet

import psutil

from leakbook.errors import LimitReached, SetupError, TargetError
from leakbook.model.contracts import Channel, Environment, Inspector, Runtime
from leakbook.model.units import amount, size
from leakbook.probe.python import reads
from leakbook.process.channel import ProbeChannel, readable
from leakbook.process.job import KeptJob
from leakbook.process.machine import unshared_resident
from leakbook.process.segments import Segments

POLL_SECONDS = 0.02
LISTING_SHARE = 0.03
"""Of the time. Listing descendants reads every process of the machine."""
LONGEST_SOCKET_FOLDER = 60


def socket_folder() -> tempfile.TemporaryDirectory[str]:
    """Only this user may enter it, and its path leaves room in a socket's address."""
    short = len(os.fsencode(tempfile.gettempdir())) < LONGEST_SOCKET_FOLDER
    return tempfile.TemporaryDirectory(prefix="leakbook-", dir=None if short else "/tmp")


class Process:
    """A context manager, and the `Host` of a workload."""

    def __init__(self, environment: Environment, runtime: Runtime, *, stock: bool = False) -> None:
        self.environment, self.runtime, self.stock = environment, runtime, stock
        self.job: KeptJob | None = None
        self.caller: psutil.Process | None = None
        """A program that is measured without having been started here."""
        self.reads: Path | None = None
        """Where the programs that are spawned from now on note what they read."""
        self.tree: list[psutil.Process] = []
        self.list_again_at = -math.inf
        self.channels: WeakSet[ProbeChannel] = WeakSet()
        self.activity: Callable[[], str] = lambda: "start-up"
        self.deadline = math.inf
        """On the monotonic clock."""
        self.patience = math.inf
        """The seconds that one wait may take."""
        self.memory_limit = math.inf

    def __enter__(self) -> Self:
        if os.name != "posix":
            raise SetupError("leakbook does not run on Windows. Run it in WSL, or in a Linux container.")
        with ExitStack() as stack:
            self.scratch = Path(stack.enter_context(socket_folder()))
            self.listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            self.listener.bind(str(self.scratch / "channel"))
            self.listener.listen(socket.SOMAXCONN)
            self.segments = Segments(self.scratch)
            stack.callback(self.remove_segments)
            self.cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()
        self.hang_up()

    @property
    def is_ours(self) -> bool:
        """leakbook started it and will throw it away, so it may be experimented on."""
        return self.caller is None

    def remove_segments(self) -> None:
        if self.is_ours:
            self.segments.remove()

    def count_segments(self, pids: Collection[int]) -> int:
        return self.segments.count(pids)

    def end_program(self) -> None:
        """Another may be spawned afterwards."""
        if self.job:
            self.job.close()
        self.job = None
        while readable(self.listener)(0):
            self.listener.accept()[0].close()
        self.hang_up()

    def hang_up(self) -> None:
        for channel in self.channels:
            channel.close()

    def spawn(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> KeptJob:
        probe = {**self.runtime.probe_env(stock=self.stock), "LEAKBOOK_CHANNEL": self.listener.getsockname()}
        if self.reads:
            probe[reads.VARIABLE] = str(self.reads)
        self.job = self.launch(command, {**probe, **(env or {})})
        self.tree = []
        return self.job

    def launch(self, command: Sequence[str], env: Mapping[str, str]) -> KeptJob:
        variables = {**os.environ, **self.environment.env, **env}
        if "matplotlib_inline" in variables.get("MPLBACKEND", ""):  # a kernel's, and missing in the target
            del variables["MPLBACKEND"]
        job = KeptJob(command, self.environment.cwd, variables, self.scratch)
        self.cleanup.callback(job.close)
        return job

    def accept(self) -> ProbeChannel:
        self.wait(readable(self.listener))
        self.channels.add(channel := ProbeChannel(self.listener.accept()[0], self))
        return channel

    def arrivals(self) -> list[Channel]:
        channels: list[Channel] = []
        while readable(self.listener)(0):
            channels.append(self.accept())
        return channels

    def inspect(self, channel: Channel) -> Inspector:
        return self.runtime.inspect(channel, Path(tempfile.mkdtemp(dir=self.scratch)))

    def descendants(self) -> list[psutil.Process]:
        began = time.monotonic()
        if self.caller:
            with suppress(psutil.Error):
                self.tree = [
                    self.caller,
                    *(p for p in self.caller.children(recursive=True) if p.pid != os.getpid()),
                ]
        elif self.job:
            self.tree = self.job.processes()
        self.list_again_at = time.monotonic() + (time.monotonic() - began) / LISTING_SHARE
        return self.tree

    def processes(self) -> list[psutil.Process]:
        """As of a moment ago."""
        return self.descendants() if not self.tree or time.monotonic() > self.list_again_at else self.tree

    def total(self, meter: Callable[[psutil.Process], int]) -> int:
        total = 0
        for process in self.processes():
            with suppress(psutil.Error):
                total += meter(process)
        return total

    def rss(self) -> int:
        return self.total(lambda process: process.memory_info().rss)

    def is_over_memory_limit(self) -> bool:
        """Pages that forked processes share count once, but telling which they are is slow."""
        return self.rss() > self.memory_limit and (
            len(self.tree) <= 1 or self.total(unshared_resident) > self.memory_limit
        )

    def wait(self, ready: Callable[[float], object]) -> None:
        began = time.monotonic()
        while not ready(POLL_SECONDS):
            self.check(began)

    def check(self, waiting_since: float) -> None:
        """Raises if the program has ended, or is past a limit."""
        if (self.job and self.job.status() is not None) or (self.caller and not self.caller.is_running()):
            raise self.ended()
        self.check_limits(waiting_since)

    def check_limits(self, waiting_since: float) -> None:
        if time.monotonic() > self.deadline:
            raise LimitReached(f"The time limit ran out during {self.activity()}.", "--max-seconds")
        if time.monotonic() > waiting_since + self.patience:
            stalled = f"The program hung for {amount(self.patience)} s during {self.activity()}."
            raise LimitReached(stalled, "--max-seconds")
        if self.is_over_memory_limit():
            limit = size(self.memory_limit)
            full = f"The program passed the memory limit of {limit} during {self.activity()}."
            raise LimitReached(full, "--max-memory")

    def ended(self) -> TargetError:
        if not self.job:
            return TargetError(f"The program closed its line to leakbook during {self.activity()}.")
        return self.job.failure(f"The program {self.job.ending()} during {self.activity()}.")
