"""What this package measures with: a case, its plan, and the machine's cores."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import psutil

from leakbook.case.settings import Case, Variant
from leakbook.errors import SetupError, TargetError
from leakbook.model.contracts import Progress
from leakbook.model.run import Plan, Run
from leakbook.sampling import runner
from leakbook.sampling.measurement import DEFAULT_HEADROOM

Item = TypeVar("Item")
Outcome = Run | SetupError | TargetError
"""A run, or why there is none."""

MOST_JOBS = 8


class Subject(Protocol):
    """What `leakbook.load` gives."""

    @property
    def case(self) -> Case: ...

    @property
    def plan(self) -> Plan: ...

    @property
    def progress(self) -> Progress: ...

    def variant(self, name: str) -> Variant: ...


@dataclass(frozen=True)
class Order:
    name: str
    variant: Variant
    plan: Plan


class Abandoned(BaseException):
    """Ends a worker's run once the caller has been interrupted."""


def default_jobs() -> int:
    """Each run may take 2 GB before it is stopped."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    affordable = psutil.virtual_memory().available // DEFAULT_HEADROOM
    return max(1, min(cores, affordable, MOST_JOBS))


@dataclass
class Bench:
    subject: Subject
    jobs: int | None = None
    fresh: bool = False
    stopped: threading.Event = field(default_factory=threading.Event)

    def measure(self, orders: Sequence[Order]) -> list[Outcome]:
        """Saved runs, taken side by side."""
        jobs = min(self.jobs or default_jobs(), len(orders))
        if jobs <= 1:
            return list(map(self.attempt, orders))
        outcomes = self.side_by_side(self.attempt, orders, jobs)
        # A program with a fixed port or file fails only in company.
        return [
            self.attempt(order) if isinstance(outcome, TargetError) else outcome
            for order, outcome in zip(orders, outcomes, strict=True)
        ]

    def side_by_side(self, work: Callable[[Order], Item], orders: Sequence[Order], jobs: int) -> list[Item]:
        """Threads will do, since each waits for a process of its own."""
        with ThreadPoolExecutor(jobs) as pool:
            try:
                return list(pool.map(work, orders))
            except BaseException:
                self.stopped.set()
                raise

    def attempt(self, order: Order) -> Outcome:
        def progress(activity: str, steps: int) -> None:
            if self.stopped.is_set():
                raise Abandoned
            self.subject.progress(f"{order.name}: {activity}", steps)

        case = self.subject.case
        try:
            return runner.saved_run(case, order.name, order.variant, order.plan, progress, fresh=self.fresh)
        except (SetupError, TargetError) as error:
            return error
