"""Loops the cheapest test behind each candidate, in a process of its own, as `check` does."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from leakbook.analysis.verdict.thresholds import DEFAULT_SECONDS
from leakbook.case.privacy import error_summary
from leakbook.case.settings import ONLY_VARIANT
from leakbook.case.subject import Subject
from leakbook.errors import TargetError
from leakbook.model.results import Result
from leakbook.sampling import runner
from leakbook.sampling.scheduler import Scheduler
from leakbook.scanning.candidates import Candidate
from leakbook.scanning.shares import function_of
from leakbook.scanning.suite import Suite

MOST_TRIES = 3
"""Tests for one candidate. One may need its neighbours to pass, or to grow."""
SHORTEST_CHECK_SECONDS = 5.0


@dataclass(frozen=True)
class Loop:
    test: str
    result: Result | None
    error: str = ""


class Confirmation:
    """One loop speaks for every candidate that its test feeds, so a cause with many holders costs one."""

    def __init__(self, subject: Subject, suite: Suite, seconds: dict[str, float], deadline: float) -> None:
        self.subject, self.suite, self.seconds, self.deadline = subject, suite, seconds, deadline
        self.loops: dict[str, Loop] = {}
        self.started: set[str] = set()
        self.lock = threading.Lock()

    def run(self, candidates: Sequence[Candidate], jobs: int) -> None:
        def confirm(subject: Subject) -> None:
            while test := self.next_test(candidates):
                self.loops[test] = self.loop(subject, test)

        if not candidates:
            return
        workers = min(jobs, len(candidates))
        Scheduler(self.subject, jobs).side_by_side([confirm] * workers)
        for candidate in candidates if workers > 1 else ():
            # It may have failed only beside another, over a port or a file.
            if (loop := self.loop_for(candidate)) and not loop.result and self.has_time:
                self.loops[loop.test] = self.loop(self.subject, loop.test)

    @property
    def has_time(self) -> bool:
        return self.deadline - time.monotonic() > SHORTEST_CHECK_SECONDS

    def choices(self, candidate: Candidate) -> Iterator[str]:
        """The cheapest first, and one for each function."""
        by_function: dict[str, str] = {}
        for test in sorted(candidate.repeating, key=lambda test: self.seconds.get(test, math.inf)):
            by_function.setdefault(function_of(test), test)
        return iter(list(by_function.values())[:MOST_TRIES])

    def next_test(self, candidates: Sequence[Candidate]) -> str | None:
        with self.lock:
            hopeful = {test for test in self.started if test not in self.loops or self.loops[test].result}
            waiting = (each for each in candidates if each.repeating.isdisjoint(hopeful) and self.has_time)
            test = next((t for each in waiting for t in self.choices(each) if t not in self.started), None)
            self.started.update(filter(None, [test]))
            return test

    def loop(self, subject: Subject, test: str) -> Loop:
        left = self.deadline - time.monotonic()
        is_short = left < (subject.plan.max_seconds or DEFAULT_SECONDS)
        plan = replace(subject.plan, max_seconds=left) if is_short else subject.plan

        def progress(activity: str, steps: int) -> None:
            subject.progress(f"{function_of(test).rpartition('::')[2]}: {activity}", steps)

        try:
            case, variant = self.suite.case(test), subject.variant(ONLY_VARIANT)
            return Loop(test, runner.measure(case, ONLY_VARIANT, variant, plan, progress).result)
        except TargetError as error:
            return Loop(test, None, error_summary(error))

    def loop_for(self, candidate: Candidate) -> Loop | None:
        """The one that says most about it."""

        def rank(loop: Loop) -> int:
            return ("leak", "no-leak", "inconclusive", None).index(loop.result and loop.result.verdict)

        return min(
            (each for each in self.loops.values() if each.test in candidate.repeating), key=rank, default=None
        )
