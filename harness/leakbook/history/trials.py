"""Measures revisions, as briefly as still tells the leak from its absence."""

import math
from collections.abc import Sequence
from dataclasses import replace

from leakbook.case.privacy import error_summary
from leakbook.errors import SetupError
from leakbook.history.following import TrackedLeak
from leakbook.history.span import Span
from leakbook.model.history import Call, Revision, Trial
from leakbook.model.results import Result
from leakbook.model.run import Plan, Run
from leakbook.model.stamps import stamps
from leakbook.sampling.scheduler import Outcome, RunSpec, Scheduler

FEWEST_STEPS, ENTRIES_WANTED, BYTES_WANTED = 300, 100, 100_000
"""A short trial lasts until the leak would have kept that much, which stands clear of any noise."""
LONGER = 8
"""A trial that does not decide is run again, that many times as long."""


def short_plans(full: Plan, leak: TrackedLeak, steps_taken: int) -> list[Plan]:
    """Longer and longer, and last the full one."""
    if full.steps:
        return [full]
    entries = leak.finding.entries_per_step if leak.finding else 0
    steps = ENTRIES_WANTED / entries if entries else BYTES_WANTED / max(leak.bytes_per_step, 1)
    doublings = max(0, math.ceil(math.log2(steps / FEWEST_STEPS)))  # the same on a resumed run
    first = FEWEST_STEPS * 2**doublings
    lengths = [first, first * LONGER]
    return [*(replace(full, steps=each) for each in lengths if each < steps_taken / 2), full]


class Trials:
    """Every measurement is a saved run, so an interrupted search takes up where it stopped."""

    def __init__(self, scheduler: Scheduler, span: Span) -> None:
        self.scheduler, self.span = scheduler, span
        self.outcomes: dict[tuple[Revision, Plan], Outcome] = {}
        self.latest: dict[Revision, Outcome] = {}

    def measure(self, revisions: Sequence[Revision], plan: Plan) -> list[Outcome]:
        span = self.span
        new = [each for each in revisions if (each, plan) not in self.outcomes]
        specs = [RunSpec(each.short, span.variant(each), plan) for each in new]
        for revision, spec, outcome in zip(new, specs, self.scheduler.measure(specs), strict=True):
            if span.package and isinstance(outcome, SetupError) and span.unpinned(revision) != spec.variant:
                outcome = self.scheduler.measure([replace(spec, variant=span.unpinned(revision))])[0]
            stray = span.stray_code(outcome) if isinstance(outcome, Run) else None
            self.outcomes[revision, plan] = stray or outcome
        self.latest |= {each: self.outcomes[each, plan] for each in revisions}
        return [self.latest[each] for each in revisions]

    def result(self, revision: Revision) -> Result | None:
        outcome = self.latest.get(revision)
        return outcome.result if isinstance(outcome, Run) else None

    def judge(self, revisions: Sequence[Revision], leak: TrackedLeak, plans: Sequence[Plan]) -> list[Call]:
        """A revision that runs but does not decide gets the next plan."""
        undecided = list(revisions)
        for plan in plans:
            outcomes = zip(undecided, self.measure(undecided, plan), strict=True)
            undecided = [
                each for each, run in outcomes if isinstance(run, Run) and leak.judge(run.result)[0] == "skip"
            ]
        return [self.trial(each, self.latest[each], leak).call for each in revisions]

    def trial(self, revision: Revision, outcome: Outcome, leak: TrackedLeak) -> Trial:
        if not isinstance(outcome, Run):
            return Trial(revision, "skip", error_summary(outcome), "search")
        result = outcome.result
        return Trial(
            revision, *leak.judge(result), "search", result.steps, leak.rate(result), stamps([outcome])
        )

    def record(self, leak: TrackedLeak, full: Plan) -> tuple[Trial, ...]:
        """In the order taken. An end appears once, without the runs that chose the trials' length."""
        ends, seen, trials = {self.span.good, self.span.bad, *self.span.forks}, set(), []
        for (revision, plan), outcome in self.outcomes.items():
            trial = self.trial(revision, outcome, leak)
            if revision not in ends:
                trials.append(
                    replace(trial, purpose="confirmation") if revision in seen and plan == full else trial
                )
            elif revision not in seen:
                trials.append(replace(trial, purpose="end"))
            seen.add(revision)
        return tuple(trials)
