"""Finds the commit or release that brought in a leak, and tests the answer by reverting it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from leakbook.case.subject import Subject
from leakbook.errors import CaseError
from leakbook.history.following import TrackedLeak, is_renamed, pick_leak
from leakbook.history.revert import Reverter
from leakbook.history.search import search
from leakbook.history.span import Span
from leakbook.history.suspects import rank
from leakbook.history.trials import Trials, short_plans
from leakbook.model.history import Bisection, Revision
from leakbook.model.results import Finding, Result
from leakbook.model.run import Plan, Run
from leakbook.sampling.scheduler import Scheduler, default_jobs


class NothingToFollow(CaseError):
    """The two ends do not differ by a leak."""


def find_culprit(
    subject: Subject,
    span: Span,
    *,
    follow: str | None = None,
    paths: Sequence[str] = (),
    terms: Sequence[str] = (),
    revert: bool = True,
    jobs: int | None = None,
    fresh: bool = False,
) -> Bisection:
    """`follow` is part of a finding's name. By default it is the largest one that good lacks."""
    scheduler = Scheduler(subject, jobs, fresh)
    bisector = Bisector(Trials(scheduler, span), subject.plan, follow)
    bisector.shorten_trials()
    finding = bisector.leak.finding
    suspects = (
        rank(span.repository, span.good.id, span.revisions, finding, paths, terms) if span.repository else ()
    )
    first_guess = next((each.revision for each in suspects if each.tier == "primary"), None)
    candidates = bisector.find_candidates(first_guess, jobs or default_jobs())
    others = bisector.other_leaks()
    bisection = Bisection(
        package=span.package,
        good=span.good,
        bad=span.bad,
        revisions=tuple(span.revisions),
        finding=finding,
        bytes_per_step=bisector.leak.bytes_per_step,
        candidates=tuple(candidates),
        trials=bisector.trials.record(bisector.leak, bisector.full),
        former_names=tuple(dict.fromkeys(each.name for each in bisector.leak.forms))[1:],
        other_leaks=others,
        look_alikes=tuple(each.name for each, _ in others if finding and is_renamed(each, finding)),
        suspects=suspects,
    )
    if revert and span.repository and bisection.first_bad:
        reverter = Reverter(
            bisector.trials, span.repository, bisector.leak, bisector.plans, bisector.good, bisector.bad
        )
        return replace(bisection, reverts=reverter.reverts(bisection.first_bad))
    return bisection


def finding_to_follow(subject: Subject, span: Span) -> Finding | None:
    return Bisector(Trials(Scheduler(subject), span), subject.plan, None).leak.finding


class Bisector:
    """Searches a span for the revision that brought in one leak.

    It measures both ends in full, and picks the leak to follow. Trials then use `plans`, shortest first.
    """

    def __init__(self, trials: Trials, full: Plan, follow: str | None) -> None:
        self.trials, self.span, self.full = trials, trials.span, full
        self.bad, self.good = self.measure_ends()
        self.leak = self.choose_leak(follow)
        self.plans = short_plans(full, self.leak, self.bad.steps)
        self.require_good_ends()

    def shorten_trials(self) -> None:
        """A short run must tell the ends apart: it may miss a rare leak, or mistake a filling cache."""
        ends = [self.span.good, self.span.bad]
        while self.plans[1:] and self.trials.judge(ends, self.leak, self.plans[:1]) != ["good", "bad"]:
            self.plans.pop(0)

    def measure_ends(self) -> list[Result]:
        ends = {"bad": self.span.bad, "good": self.span.good}
        results = []
        for role, outcome in zip(ends, self.trials.measure(list(ends.values()), self.full), strict=True):
            if not isinstance(outcome, Run):
                raise type(outcome)(f"The {role} end, {ends[role].short}, does not run. {outcome}")
            results.append(outcome.result)
        return results

    def choose_leak(self, follow: str | None) -> TrackedLeak:
        bad = self.bad
        if bad.verdict != "leak":
            advice = bad.try_next or "Check the scenario, and that --good and --bad are the right way round."
            raise NothingToFollow(
                f"The bad end, {self.span.bad.short}, shows no leak to follow. {bad.reason} {advice}"
            )
        among = [each for each in bad.findings if not follow or follow in each.name]
        if follow and not among:
            names = ", ".join(each.name for each in bad.findings) or "none"
            raise NothingToFollow(
                f"No finding at {self.span.bad.short} is named {follow!r}. Its findings: {names}."
            )
        if leak := pick_leak(self.good, bad, among):
            return leak
        raise self.already_leaks(self.span.good)

    def already_leaks(self, revision: Revision) -> CaseError:
        where = "The good end" if revision == self.span.good else "The commit where good and bad part"
        return NothingToFollow(
            f"{where}, {revision.short}, already has the same leak. Choose an older --good."
        )

    def require_good_ends(self) -> None:
        calls = {self.span.good: self.leak.judge(self.good)[0]}
        calls |= zip(self.span.forks, self.trials.judge(self.span.forks, self.leak, [self.full]), strict=True)
        for revision, call in calls.items():
            if call == "bad":
                raise self.already_leaks(revision)
        if calls[self.span.good] == "skip":
            advice = self.good.try_next or "Choose another --good."
            raise NothingToFollow(
                f"The good end, {self.span.good.short}, cannot be cleared. {self.good.reason} {advice}"
            )

    def find_candidates(self, first_guess: Revision | None, width: int) -> list[Revision]:
        """Searches again if the answer only renamed the holder, or if a full run overturns a short one."""
        while True:
            judge = partial(self.trials.judge, leak=self.leak, plans=self.plans)
            candidates = search(self.span.revisions, judge, first_guess, width)
            before = self.good_parents(candidates)
            if renamed := self.renamed(before, candidates[-1]):
                self.leak = renamed
                self.require_good_ends()
            elif not self.plans[1:] or self.holds_at_full_length(before, candidates[-1]):
                return candidates
            else:
                self.plans = [self.full]

    def good_parents(self, candidates: Sequence[Revision]) -> list[Revision]:
        """The good revisions that the answer rests on."""
        parents = {parent for each in candidates for parent in each.parents} - {
            each.id for each in candidates
        }
        return [each for each in self.trials.latest if each.id in parents and self.trials.result(each)]

    def renamed(self, before: Sequence[Revision], first_bad: Revision) -> TrackedLeak | None:
        after = self.trials.result(first_bad)
        results = filter(None, map(self.trials.result, before))
        return next(filter(None, (self.leak.through_rename(each, after) for each in results if after)), None)

    def holds_at_full_length(self, before: Sequence[Revision], first_bad: Revision) -> bool:
        first, *others = self.trials.judge([first_bad, *before], self.leak, [self.full])
        return first != "good" and "bad" not in others

    def other_leaks(self) -> tuple[tuple[Finding, Revision], ...]:
        """From full runs only, since a short one cannot tell a leak from a cache that is filling."""
        followed = {name for each in self.leak.forms for name in each.fingerprints}
        found: dict[str, tuple[Finding, Revision]] = {}
        for revision in (self.span.good, *self.span.revisions):
            run = self.trials.outcomes.get((revision, self.full))
            for finding in run.result.findings if isinstance(run, Run) else ():
                found.setdefault(finding.fingerprint, (finding, revision))
        return tuple(each for fingerprint, each in found.items() if fingerprint not in followed)
