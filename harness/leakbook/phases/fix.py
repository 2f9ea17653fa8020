"""The suspect beside its fix: what became of each finding, and whether the fix works."""

from dataclasses import dataclass
from enum import StrEnum

from leakbook.case.subject import Subject
from leakbook.environments.diffs import difference
from leakbook.history.following import matches
from leakbook.model.difference import Difference
from leakbook.model.results import Finding, Result
from leakbook.model.run import Run
from leakbook.phases.regression import RegressionTest, run_regression_test, suspect_and_fix

SMALLER = 0.8
"""Of the earlier rate. Two runs of the same code differ by less."""


class Outcome(StrEnum):
    GONE = "gone"
    SMALLER = "smaller"
    STILL_THERE = "still there"
    NEW = "new"
    UNKNOWN = "unknown"


class FixState(StrEnum):
    NOT_NEEDED = "not needed"
    NO_FIX_YET = "no fix yet"
    INCONCLUSIVE = "inconclusive"
    UNPROVEN = "unproven"
    NEW_LEAK = "new leak"
    NOT_FIXED = "not fixed"
    PARTIAL = "partial"
    FIXED = "fixed"


@dataclass(frozen=True)
class Change:
    """One leak, before the fix and after it. Its holder may have been renamed."""

    before: Finding | None
    after: Finding | None
    outcome: Outcome

    @property
    def finding(self) -> Finding:
        finding = self.before or self.after
        assert finding
        return finding


@dataclass(frozen=True)
class BeforeAndAfter:
    before: Run
    after: Run | None
    changes: tuple[Change, ...]

    @property
    def runs(self) -> dict[str, Run]:
        return {run.variant: run for run in (self.before, self.after) if run}

    def is_gone(self, finding: Finding) -> bool:
        return any(each.before == finding and each.outcome is Outcome.GONE for each in self.changes)


@dataclass(frozen=True)
class FixResult(BeforeAndAfter):
    test: RegressionTest
    difference: Difference | None
    """None while there is no fix."""

    @property
    def state(self) -> FixState:
        before = self.before.result
        if not self.after:
            return FixState.NOT_NEEDED if before.verdict == "no-leak" else FixState.NO_FIX_YET
        after = self.after.result
        if after.verdict == "inconclusive":
            return FixState.INCONCLUSIVE
        if before.verdict != "leak":
            return FixState.NEW_LEAK if after.verdict == "leak" else FixState.UNPROVEN
        if after.verdict == "leak":
            return FixState.PARTIAL if self.leaks_less(after) else FixState.NOT_FIXED
        return FixState.PARTIAL if self.test.failures(self.after) else FixState.FIXED

    def leaks_less(self, after: Result) -> bool:
        """A finding that goes while a new one takes its place counts only if the whole has fallen."""
        before, outcomes = self.before.result, {each.outcome for each in self.changes}
        if before.leaks_memory and after.bytes_per_step < SMALLER * before.bytes_per_step:
            return True
        return Outcome.NEW not in outcomes and bool(outcomes & {Outcome.GONE, Outcome.SMALLER})


def changes(before: Result, after: Result) -> tuple[Change, ...]:
    unsure = after.verdict == "inconclusive" or (after.verdict == "leak" and not after.findings)

    def outcome(was: Finding | None, now: Finding | None) -> Outcome:
        if not was:
            return Outcome.NEW
        if not now:
            return Outcome.UNKNOWN if unsure else Outcome.GONE
        rate = "bytes_per_step" if was.bytes_per_step else "entries_per_step"
        return Outcome.SMALLER if getattr(now, rate) < SMALLER * getattr(was, rate) else Outcome.STILL_THERE

    return tuple(Change(was, now, outcome(was, now)) for was, now in matches(before.findings, after.findings))


def before_and_after(subject: Subject) -> BeforeAndAfter:
    before, after = suspect_and_fix(subject)
    return BeforeAndAfter(before, after, changes(before.result, after.result) if after else ())


def try_fix(subject: Subject) -> FixResult:
    """Measures both, and runs the regression test on each."""
    both = before_and_after(subject)
    variants = {name: subject.variant(name) for name in both.runs}
    return FixResult(
        **vars(both),
        test=run_regression_test(subject, both.before, both.after),
        difference=difference(subject.case, variants, both.runs) if both.after else None,
    )
