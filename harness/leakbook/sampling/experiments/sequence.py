"""Which experiments a decision calls for, and the result that follows from them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import Attribution, Status
from leakbook.analysis.verdict.conclusion import conclude
from leakbook.analysis.verdict.evidence import Evidence
from leakbook.analysis.verdict.rule import Ruling, judge
from leakbook.analysis.verdict.wording import Spelling, clock_reason
from leakbook.errors import LimitReached, TargetError
from leakbook.model import samples as column
from leakbook.model.bounds import Trigger
from leakbook.model.contracts import Inspector, Workload
from leakbook.model.results import Result
from leakbook.model.samples import Table
from leakbook.process.supervisor import Process
from leakbook.sampling.experiments.expiry import WAITING, ExpiryTest
from leakbook.sampling.experiments.fullness import passes_its_bound, untried_bounds
from leakbook.sampling.experiments.isolation import Isolated
from leakbook.sampling.experiments.pause import pause
from leakbook.sampling.experiments.proof import Proof
from leakbook.sampling.experiments.routes import RouteTrial
from leakbook.sampling.explainer import Explainer
from leakbook.sampling.session import Session
from leakbook.sampling.stopping import Decision, StoppingRule, can_be_set_aside

MOST_ROUNDS = 2
"""Of setting holders aside. The second is for one that only the first has shown."""
LINES = ("allocated_at", "stored_at", "called_from", "callers", "inferred")
PATIENCE_SECONDS, PATIENCE_STEPS = 20.0, 20
"""A program may try to catch up on the time that it missed. It is given up after the longer of these."""


class Experiments:
    """Pauses the steps, moves the clock, and measures again with excused holders kept empty. Then it tries
    the bounds that a clean verdict rests on, or proves the findings of a leak.

    All but the first change the program, so they are only for one that leakbook started. If it fails under
    them, the result rests on what was known before.
    """

    def __init__(
        self,
        process: Process,
        explainer: Explainer,
        new_session: Callable[[Workload, Inspector], Session],
        spelling: Spelling,
        routes: RouteTrial | None = None,
        rounds: int = MOST_ROUNDS,
    ) -> None:
        self.process, self.explainer, self.session = process, explainer, explainer.session
        self.new_session, self.spelling, self.rounds = new_session, spelling, rounds
        self.routes = routes
        self.has_changed_program = self.has_failed = False
        self.limit_reached: LimitReached | None = None
        self.bytes_per_second: float | None = None
        self.expiry: float | None = None

    def conclude(self, decision: Decision) -> tuple[Result, Table]:
        """With the samples that the result's rates come from."""
        self.evidence = replace(decision.evidence, is_clock_untested=True)
        seen, is_clean = decision.evidence.attribution, decision.ruling.verdict == "no-leak"
        if is_clean and not (seen.excused and self.process.is_ours):
            return conclude(decision.ruling, decision.evidence, self.spelling), seen.samples
        try:
            self.deepen_stacks()
            if seen.last(column.BACKGROUND) and not is_clean and is_growing(seen):
                self.pause()
            if self.routes and not is_clean:  # before the clock moves, which may end a login
                self.routes.run(self.session, self.evidence)
            if self.process.is_ours and self.may_expire():
                self.move_clock()
            if self.process.is_ours and self.rounds and (isolated := self.isolated()):
                return self.measure_again(isolated)
        except (TargetError, LimitReached) as failure:
            if isinstance(failure, TargetError) and not self.has_changed_program:
                raise
            self.note(failure)
        ruling = judge(self.evidence)
        if self.has_failed and self.has_changed_program and self.isolated() and not self.evidence.is_complete:
            ruling = Ruling("inconclusive", "experiment failed")
        return self.proved(self.timed(conclude(ruling, self.evidence, self.spelling))), seen.samples

    def note(self, failure: TargetError | LimitReached) -> None:
        self.has_failed = True
        if isinstance(failure, LimitReached):
            self.limit_reached = failure

    @contextmanager
    def changing_program(self) -> Iterator[None]:
        usual, self.has_changed_program = self.process.patience, True
        self.process.patience = max(PATIENCE_SECONDS, PATIENCE_STEPS * self.session.step_seconds)
        yield
        self.process.patience = usual

    def proved(self, result: Result) -> Result:
        """If the program breaks, its findings stay as they were seen."""
        proof = Proof(self.session, self.evidence.attribution, self.new_session)
        if not (result.findings and proof.leads and self.process.is_ours) or self.has_failed:
            return result
        try:
            with self.changing_program():
                return proof.run(result)
        except (TargetError, LimitReached) as failure:
            self.note(failure)
            return result

    def with_bounds_tried(self, clean: Result) -> Result:
        """Code that fails in the trial may only have trusted the length. Code that hangs evicts nothing."""
        for lead in [] if self.has_failed else untried_bounds(self.evidence.attribution):
            try:
                with self.changing_program():
                    is_broken = passes_its_bound(self.session, lead)
            except (TargetError, LimitReached) as failure:
                self.note(failure)
                if not (is_broken := isinstance(failure, LimitReached) and self.session.seconds_left > 0):
                    break
            if is_broken:
                return conclude(Ruling("inconclusive", "eviction failed", lead), self.evidence, self.spelling)
        return clean

    def timed(self, result: Result) -> Result:
        result = replace(result, bytes_per_second=self.bytes_per_second)
        if self.bytes_per_second and result.follows_clock:
            return replace(result, reason=clock_reason(self.bytes_per_second, self.evidence))
        return result

    def update(self, changed: Mapping[str, Lead], change: Callable[[Lead, Lead], Lead]) -> None:
        self.evidence = with_changes(self.evidence, changed, change)

    def deepen_stacks(self) -> None:
        if judge(self.evidence).verdict != "leak":
            return
        explainer, leads = self.explainer, self.evidence.attribution.leads(Status.GROWING, Status.INFERRED)
        findings = explainer.with_deeper_stacks(tuple(lead.finding for lead in leads))
        deeper = {each.fingerprint: Lead(each) for each in findings}

        def placed(old: Lead, new: Lead) -> Lead:
            return replace(
                old, finding=replace(old.finding, **{name: getattr(new.finding, name) for name in LINES})
            )

        self.update(deeper, placed)
        real = [lead for lead in self.evidence.attribution.given_leads if not is_the_meters_own(lead)]
        self.evidence = with_leads(self.evidence, real)
        seen = self.evidence.attribution
        is_outside = (
            seen.counted_pages == [column.OUTSIDE] and seen.unexplained >= limit.MOST * seen.memory.slope
        )
        if is_outside and (lead := explainer.lead_outside_heap(seen.unexplained)):
            self.evidence = with_leads(self.evidence, [*seen.given_leads, lead])

    def pause(self) -> None:
        outcome = pause(self.session, self.evidence.attribution)
        self.bytes_per_second = outcome.bytes_per_second

        def timed(old: Lead, new: Lead) -> Lead:
            finding = replace(old.finding, bytes_per_second=new.finding.bytes_per_second)
            return replace(old, finding=finding, is_backlog=new.is_backlog)

        self.update(outcome.changed, timed)

    def may_expire(self) -> bool:
        seen = self.evidence.attribution
        if seen.rising_resources.keys() - {*WAITING}:  # no expiry would excuse those
            return False
        hints = (hint for lead in seen[Status.FILLING] for hint in lead.hints)
        is_unexcused = bool(seen.leads(Status.GROWING, Status.SLOWING)) or (
            seen.live.rising and not seen.excused
        )
        return is_unexcused or any(hint.trigger is Trigger.CLOCK for hint in hints)

    def move_clock(self) -> None:
        with self.changing_program():
            outcome = ExpiryTest(self.session, self.evidence.attribution).run()
        self.expiry = outcome.seconds
        self.evidence = replace(self.evidence, is_clock_untested=False)
        self.update(outcome.expired, lambda old, new: replace(old, bound=new.bound))

    def isolated(self) -> Isolated | None:
        """None if something else is known to grow, or nothing can be set aside."""
        seen = self.evidence.attribution
        trimmed = [
            lead
            for lead in seen.excused
            if can_be_set_aside(lead) and not (lead.bound and lead.bound.seconds)
        ]
        if (
            seen.leads(Status.GROWING, Status.SLOWING)
            or seen.rising_resources
            or not (trimmed or self.expiry)
        ):
            return None
        return Isolated(self.session.workload, self.session.inspector, trimmed, self.expiry)

    def measure_again(self, isolated: Isolated) -> tuple[Result, Table]:
        self.has_changed_program, first = True, self.evidence
        isolated.advance(isolated.smallest_batch, 1)  # frees what they hold, before the limits are set
        session = self.new_session(isolated, isolated.inspector)
        explainer = Explainer(session, isolated.amend)
        second = StoppingRule(session, explainer).run()
        further = Experiments(
            self.process, explainer, self.new_session, self.spelling, self.routes, self.rounds - 1
        )
        result, samples = further.conclude(second)
        self.has_failed, self.limit_reached = further.has_failed, further.limit_reached
        excused = conclude(Ruling("no-leak", "excused"), first, self.spelling, cleared_by=second.evidence)
        listed = {each.holder: each for each in (*result.bounded, *excused.bounded) if each.holder}
        if result.verdict == "no-leak":
            result, samples = self.with_bounds_tried(excused), first.attribution.samples
        for finding in (
            *result.findings,
            *result.suspects,
        ):  # some of its entries may expire, and the rest leak
            listed.pop(finding.holder or "", None)
        return replace(result, accepted=excused.accepted, bounded=tuple(listed.values())), samples


def is_growing(seen: Attribution) -> bool:
    return seen.memory.rising or bool(seen[Status.GROWING])


def is_the_meters_own(lead: Lead) -> bool:
    """tracemalloc's note of a block that an extension has told it about."""
    native = (frame.function for frame in lead.finding.allocated_at if frame.origin == "native")
    return any(name.startswith("tracemalloc_add_trace") for name in native)


def with_changes(
    evidence: Evidence, changed: Mapping[str, Lead], change: Callable[[Lead, Lead], Lead]
) -> Evidence:
    """`change` takes a lead as the snapshots gave it, and as an experiment left it."""

    def updated(lead: Lead) -> Lead:
        lead = replace(lead, inner=tuple(map(updated, lead.inner)))
        return change(lead, changed[lead.name]) if lead.name in changed else lead

    return with_leads(evidence, list(map(updated, evidence.attribution.given_leads)))


def with_leads(evidence: Evidence, leads: list[Lead]) -> Evidence:
    seen = evidence.attribution
    return replace(evidence, attribution=Attribution(seen.samples, leads, seen.plan, seen.restart))
