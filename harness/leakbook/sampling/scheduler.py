"""Runs measurements side by side, one to a core, and cancels them all at once."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import psutil

from leakbook.case.settings import Variant
from leakbook.case.subject import Reuse, Subject
from leakbook.errors import SetupError, TargetError
from leakbook.model.run import Plan, Run
from leakbook.process.job import KEEPER
from leakbook.process.machine import cores, memory_room
from leakbook.sampling import runner
from leakbook.sampling.measurement import DEFAULT_HEADROOM

type Task[Value] = Callable[[Subject], Value]
"""It must measure with the subject that it is given, through whose `progress` it is cancelled."""
type OnIdle = Callable[[int], None]
"""Called on the caller's thread while a worker is idle, with how many of the first tasks are done."""
Outcome = Run | SetupError | TargetError
"""A run, or why there is none."""

MOST_JOBS = 8
WAKE_SECONDS = 0.1
"""Python handles Ctrl-C only once the main thread wakes, and the signal may land on another."""


@dataclass(frozen=True)
class RunSpec:
    name: str
    variant: Variant
    plan: Plan


class Cancelled(BaseException):
    """Ends a task once another has failed, or the caller has been interrupted."""


def default_jobs() -> int:
    """Each run may take 2 GB before it is stopped."""
    affordable = memory_room().free // DEFAULT_HEADROOM
    return max(1, min(cores(), affordable, MOST_JOBS))


@dataclass(frozen=True)
class Scheduler:
    """A pool for the runs of one subject. Threads will do, since each waits for a process of its own.

    A program with a fixed port or file fails only beside another, so what fails is tried again alone.
    """

    subject: Subject
    jobs: int | None = None
    fresh: bool = False

    def run_all[Value](self, tasks: Sequence[Task[Value]], on_idle: OnIdle | None = None) -> list[Value]:
        """Raises the first failure."""
        if self.workers(len(tasks)) > 1:
            with suppress(SetupError, TargetError):
                return self.side_by_side(tasks, on_idle)
        return [task(self.subject) for task in tasks]

    def measure(self, specs: Sequence[RunSpec]) -> list[Outcome]:
        """Saved runs. One that fails does not stop the rest."""
        if self.workers(len(specs)) <= 1:
            return [self.attempt(spec, self.subject) for spec in specs]
        outcomes = self.side_by_side([partial(self.attempt, spec) for spec in specs])
        return [
            self.attempt(spec, self.subject) if isinstance(outcome, TargetError) else outcome
            for spec, outcome in zip(specs, outcomes, strict=True)
        ]

    def attempt(self, spec: RunSpec, subject: Subject) -> Outcome:
        reuse = Reuse(fresh=True) if self.fresh else subject.reuse
        try:
            return runner.saved_run(subject.case, spec.name, spec.variant, spec.plan, subject.progress, reuse)
        except (SetupError, TargetError) as error:
            return error

    def workers(self, tasks: int) -> int:
        return min(self.jobs or default_jobs(), tasks)

    def side_by_side[Value](self, tasks: Sequence[Task[Value]], on_idle: OnIdle | None = None) -> list[Value]:
        """A failure or an interrupt ends every task, even in mid-step, before it is raised."""
        cancelled, spared = threading.Event(), descendants()

        def progress(activity: str, steps: int) -> None:
            if cancelled.is_set():
                raise Cancelled
            self.subject.progress(activity, steps)

        subject, futures = replace(self.subject, progress=progress), []
        pool = ThreadPoolExecutor(workers := self.workers(len(tasks)))
        try:
            for task in tasks:
                futures.append(pool.submit(task, subject))
            while not all(future.done() for future in futures):
                for future in wait(futures, WAKE_SECONDS, FIRST_EXCEPTION).done:
                    future.result()
                unfinished = [index for index, future in enumerate(futures) if not future.done()]
                if on_idle and 0 < len(unfinished) < workers and not any(map(has_failed, futures)):
                    on_idle(unfinished[0])
            return [future.result() for future in futures]
        except BaseException:
            cancelled.set()
            running = [future for future in futures if not future.cancel()]
            while not all(future.done() for future in running):  # one may start a process yet
                kill(descendants() - spared)
                wait(running, WAKE_SECONDS)
            raise
        finally:
            pool.shutdown(wait=False)


def has_failed(future: Future[Any]) -> bool:
    return future.done() and future.exception() is not None


def descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def kill(processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            if str(KEEPER) not in process.cmdline():  # a keeper sweeps up after its program
                process.kill()
