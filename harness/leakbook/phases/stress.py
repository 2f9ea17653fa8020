"""Long runs on the stock allocator, concurrent steps and a whole command: does it hold?"""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

from leakbook.case.settings import Case
from leakbook.case.subject import Subject
from leakbook.errors import TargetError
from leakbook.model.run import Run
from leakbook.sampling.runner import run_variant
from leakbook.sampling.scheduler import Scheduler, Task

FEWEST_STEPS = 1000
NOISY_MULTIPLE = 10
"""Concurrent steps move memory about. So many times the steps leave a tenth of that in each."""


class StressState(StrEnum):
    LEAKS = "leaks"
    INCONCLUSIVE = "inconclusive"
    INCOMPLETE = "incomplete"
    HOLDS = "holds"


@dataclass(frozen=True)
class StressResult:
    variant: str
    """The one that takes the strain: the fix, if there is one."""
    runs: dict[str, Run]
    """By label. The suspect's is among them, for comparison."""
    raised: bool
    """The concurrent steps did."""

    @property
    def tried(self) -> list[Run]:
        return [run for run in self.runs.values() if run.variant == self.variant]

    @property
    def worst(self) -> Run:
        return min(self.tried, key=lambda run: ("leak", "inconclusive", "no-leak").index(run.result.verdict))

    @property
    def state(self) -> StressState:
        if (verdict := self.worst.result.verdict) != "no-leak":
            return StressState.LEAKS if verdict == "leak" else StressState.INCONCLUSIVE
        short = any(run.result.steps < FEWEST_STEPS and not run.is_command for run in self.tried)
        return StressState.INCOMPLETE if self.raised or short else StressState.HOLDS


def long_run(subject: Subject, variant: str, concurrency: int = 1) -> Run:
    steps = max(subject.plan.steps, FEWEST_STEPS) if subject.plan.steps else None
    run = partial(run_variant, subject, variant, stress=True, min_steps=FEWEST_STEPS, concurrency=concurrency)
    first = run(steps=steps)
    if steps and first.result.basis == "noise":
        return run(steps=steps * NOISY_MULTIPLE)
    ran_out_of_time = first.result.steps < FEWEST_STEPS and first.result.verdict != "leak"
    return run(steps=FEWEST_STEPS) if ran_out_of_time and not (steps or subject.plan.max_seconds) else first


def concurrent_run(subject: Subject, variant: str, concurrency: int) -> Run | None:
    """None if it raises: a scenario need not be safe to run several times at once."""
    try:
        return long_run(subject, variant, concurrency)
    except TargetError:
        return None


def command_run(subject: Subject, variant: str, case: Case) -> Run:
    return run_variant(replace(subject, case=case), variant)


def strained_variant(subject: Subject) -> str:
    return subject.fixed_variant or subject.case.default_variant


def stress_tasks(subject: Subject) -> dict[str, Task[Run | None]]:
    """By their labels."""
    settings, variant = subject.case.settings, strained_variant(subject)
    both = (subject.case.default_variant, variant)
    if settings.command:
        return {name: partial(run_variant, variant=name) for name in both}
    tasks: dict[str, Task[Run | None]] = {name: partial(long_run, variant=name) for name in both}
    if (at_once := settings.stress.concurrency) > 1 and not settings.pytest:
        tasks[f"{variant}, {at_once} at once"] = partial(concurrent_run, variant=variant, concurrency=at_once)
    if command := subject.case.stress_case:
        tasks[f"{variant}, whole command"] = partial(command_run, variant=variant, case=command)
    return tasks


def run_stress(subject: Subject) -> StressResult:
    tasks = stress_tasks(subject)
    first = Scheduler(subject).run_all(list(tasks.values()))
    # Concurrent steps may have raised only because another run had their port or file.
    runs = {label: run or task(subject) for (label, task), run in zip(tasks.items(), first, strict=True)}
    finished = {label: run for label, run in runs.items() if run}
    return StressResult(strained_variant(subject), finished, raised=len(finished) < len(runs))
