"""One process of a suite's runner, which runs the tests that it is told to."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from leakbook.errors import LimitReached, TargetError
from leakbook.model.samples import RSS
from leakbook.model.scan import SetAside
from leakbook.process.supervisor import Process
from leakbook.sampling.measurement import SETUP_PATIENCE
from leakbook.scanning.suite import Suite

LATER_PATIENCE, LATER_SLOWDOWN = 10.0, 20
"""A test that has passed has hung once it takes these seconds, beyond so many times its first time."""
SLOW_SECONDS = 0.15
"""A slower test is not traced in screening, as it could take a hundred times as long."""


@dataclass(frozen=True)
class Listing:
    tests: list[str]
    excluded: list[str]
    test_files: list[str]
    broken: list[str]
    can_trace: bool = False
    """A run's label shows in `Inspector.labelled_survivors`."""


class TestRun(NamedTuple):
    outcome: str
    """passed, failed or skipped"""
    seconds: float
    failure: str
    used_threads: bool = False


class WorkerLost(Exception):
    """A test ended the process, or had to be ended with it."""

    def __init__(self, test: str, why: SetAside, *, is_out_of_memory: bool) -> None:
        self.test, self.why, self.is_out_of_memory = test, why, is_out_of_memory


class Worker:
    def __init__(self, process: Process, suite: Suite, hang_seconds: float, tick: Callable[[], None]) -> None:
        self.process, self.hang_seconds, self.tick = process, hang_seconds, tick
        process.end_program()
        process.activity, process.patience = lambda: "the collection of the tests", SETUP_PATIENCE
        self.channel = suite.start(process)
        self.listing = Listing(**self.channel.call("list_tests"))
        self.can_trace = self.listing.can_trace
        self.inspector = process.inspect(self.channel)
        self.index = {test: index for index, test in enumerate(self.listing.tests)}
        self.seconds: dict[str, float] = {}
        """The least that each test has taken in this process."""
        self.threaded: set[str] = set()
        """The tests during which other threads ran."""
        process.activity = lambda: "the scan"

    def run(self, test: str, *, label: str | None = None, is_traced: bool = False) -> TestRun:
        self.tick()
        is_timed = test in self.seconds and not is_traced
        usual = LATER_PATIENCE + LATER_SLOWDOWN * self.seconds.get(test, 0)
        self.process.patience = min(usual, 2 * self.hang_seconds) if is_timed else self.hang_seconds
        try:
            run = TestRun(**self.channel.call("run_test", index=self.index[test], label=label))
        except TargetError:
            raise WorkerLost(test, SetAside.CRASHED, is_out_of_memory=False) from None
        except LimitReached as limit:
            self.tick()
            why = SetAside.CRASHED if limit.is_memory else SetAside.HUNG
            raise WorkerLost(test, why, is_out_of_memory=limit.is_memory) from None
        finally:
            self.process.patience = SETUP_PATIENCE
        if run.used_threads and not is_traced:  # the profiler has a thread of its own
            self.threaded.add(test)
        self.seconds[test] = min(self.seconds.get(test, math.inf), run.seconds)
        return run

    def is_slow(self, test: str) -> bool:
        return self.seconds[test] > SLOW_SECONDS

    def passes(self, test: str) -> bool:
        return self.run(test).outcome == "passed"

    def read(self) -> dict[str, float]:
        return {name: value for name, value in self.inspector.read_briefly().items() if name != RSS}

    def rising(self, before: dict[str, float]) -> tuple[dict[str, float], dict[str, float]]:
        """The gains and the new readings of those meters that have risen since then."""
        now = self.read()
        gains = {name: now[name] - was for name, was in before.items() if now[name] > was}
        return gains, {name: now[name] for name in gains}

    def collect(self) -> None:
        self.channel.call("collect")

    def collected_lengths(self) -> dict[str, float]:
        self.collect()
        return self.inspector.lengths()

    def end_pass(self) -> None:
        self.channel.call("end_pass")
