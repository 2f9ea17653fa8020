"""Decides how long to run."""

import math
from dataclasses import dataclass

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import Attribution, Status, bytes_of
from leakbook.analysis.verdict.evidence import End, Evidence
from leakbook.analysis.verdict.rule import Ruling, judge
from leakbook.model import samples as column
from leakbook.model.bounds import BoundKind, Trigger
from leakbook.sampling.explainer import OVERTIME_SECONDS, Explainer, Request
from leakbook.sampling.freezing import Freezer
from leakbook.sampling.planning import ExplanationPlanner
from leakbook.sampling.session import Session

LOOK_GROWTH, LOOK_SECONDS = 1.25, 0.7
"""The samples are looked at once the run has grown by a quarter, or after this long."""
FIRST_LOOK_STEPS = 16
FILLING_SECONDS = 15.0
"""A cache that needs longer to fill is emptied instead."""
OVERTIME_MULTIPLE = 1.5
"""Of a survey's length, so that what gained three entries in it gains three more."""
CONFIRMING_SHARE = 0.25
"""Of a fixed run: enough further steps to show whether its unexplained growth goes on."""


@dataclass(frozen=True)
class Decision:
    evidence: Evidence
    ruling: Ruling


class StoppingRule:
    """Samples until the rule of `analysis.verdict` gives an answer, or a limit is reached.

    It asks for snapshots when something grows, again if they explain too little, and before a clean verdict
    if noise could hide a rare leak. With `hands_over`, it also stops once only excused holders grow, since
    `Experiments` can then set those aside and measure the rest exactly.
    """

    def __init__(self, session: Session, explainer: Explainer, *, hands_over: bool = False) -> None:
        self.session, self.plan, self.explainer = session, session.plan, explainer
        self.hands_over = hands_over
        self.freezer, self.is_frozen = Freezer(session), True
        self.is_leak_seen = self.has_surveyed = self.has_had_overtime = False
        self.cleared: Decision | None = None
        """A clean verdict that waits for the leads of a survey to be followed."""

    def evidence(self, end: End | None = None) -> Evidence:
        session = self.session
        samples = {name: list(values) for name, values in session.samples.items()}
        seen = Attribution(samples, self.explainer.leads, self.plan, session.restart)
        # The survey waits until the pages have been watched for long enough.
        return Evidence(seen, session.end() or end, 0 if self.has_surveyed else session.resumed_at)

    def decide(self, end: End | None = None) -> Decision:
        evidence = self.evidence(end)
        return Decision(evidence, judge(evidence))

    def run(self) -> Decision:
        self.session.advance(1)
        while True:
            decision = self.run_fixed(self.plan.steps) if self.plan.steps else self.run_until_clear()
            if decision.ruling.verdict == "no-leak":
                return decision
            if not (self.was_frozen_garbage(decision.evidence) or self.has_stopped_since(decision)):
                return decision

    def run_fixed(self, steps: int) -> Decision:
        session = self.session
        last = session.restart + steps
        while session.steps < last and not session.end():
            session.advance(last - session.steps)
        return self.explained(End.STEPS)

    def run_until_clear(self) -> Decision:
        session = self.session
        while True:
            steps, seconds = (
                max(session.steps * LOOK_GROWTH, FIRST_LOOK_STEPS),
                session.seconds + LOOK_SECONDS,
            )
            while session.steps < steps and session.seconds < seconds and not session.end():
                session.advance(math.ceil(steps))
            decision = self.look()
            if decision and not (self.freezer.has_frozen and self.has_hidden_garbage()):
                return decision

    def look(self) -> Decision | None:
        """The answer, if there is one by now."""
        decision = self.explained()
        seen, verdict, end = decision.evidence.attribution, decision.ruling.verdict, decision.evidence.end
        self.session.is_noisy = seen.memory.high - seen.memory.low > max(1, abs(seen.memory.slope) / 2)
        if (
            self.has_surveyed
            and end in (End.TIME, End.BUSY)
            and seen.leads(Status.OPEN)
            and not self.has_had_overtime
        ):
            self.follow_in_overtime()
            return self.look()
        if self.cleared and not self.is_in_doubt(seen, has_ended=end is not None):
            return self.cleared
        if self.needs_survey(decision):
            return self.surveyed(decision)
        if verdict == "no-leak":
            return decision
        if end or (self.hands_over and self.is_all_excused(seen)):
            return decision
        # Among dozens of looks at noise, one may well go wrong. Two seldom do, or one with snapshots.
        was_seen, self.is_leak_seen = self.is_leak_seen, verdict == "leak" and not seen.is_rate_settling
        if self.is_leak_seen and (was_seen or self.session.disturbed):
            return decision
        self.refreeze(seen)
        if self.session.disturbed:
            self.was_frozen_garbage(decision.evidence)
        return None

    def is_in_doubt(self, seen: Attribution, *, has_ended: bool) -> bool:
        undecided = [
            lead for lead in seen.leads(Status.OPEN) if lead.gained >= limit.FEWEST_ENTRIES or not has_ended
        ]
        has_taken_off = seen.memory.rising and seen.memory.gain >= limit.PAGE_NOISE_BYTES
        return bool(undecided or has_taken_off or seen.leads(Status.GROWING, Status.SLOWING))

    def needs_survey(self, decision: Decision) -> bool:
        """Noise hides a few objects from the meter, but not from two snapshots that lie far apart."""
        evidence, seen = decision.evidence, decision.evidence.attribution
        if self.has_surveyed or seen.is_still or self.plan.budget or evidence.end in (End.STEPS, End.MEMORY):
            return False
        if evidence.end and self.plan.max_seconds:
            return False
        is_explained = (
            seen.leads(Status.GROWING, Status.SLOWING) or seen.rising_resources or seen.counted_pages
        )
        is_large = seen.memory.rising and seen.memory.gain >= limit.PAGE_NOISE_BYTES
        is_unexplained = not (is_explained or is_large or (seen.excused and self.hands_over))
        return evidence.is_enough_to_clear and (decision.ruling.verdict == "no-leak" or is_unexplained)

    def surveyed(self, before: Decision) -> Decision | None:
        self.has_surveyed = True
        self.cleared = before if before.ruling.verdict == "no-leak" else None
        self.explainer.survey(
            Request(limit.SURVEY_STEPS, True, is_traced=False, seconds=limit.SURVEY_SECONDS)
        )
        return self.look()

    def follow_in_overtime(self) -> None:
        """What a survey found as time ran out is followed for as long again, and not just let go."""
        session = self.session
        self.has_had_overtime = True
        first, began, samples = session.steps, session.seconds, 0
        steps, seconds = self.explainer.steps, min(OVERTIME_SECONDS, session.seconds_left / 2)
        least = min(OVERTIME_MULTIPLE * limit.SURVEY_SECONDS, seconds)
        while samples < limit.BLOCKS or session.seconds - began < least or session.steps - first < steps:
            if session.seconds - began > seconds or session.end() is End.MEMORY:
                break
            session.advance(session.batch_size())
            samples += 1

    def is_all_excused(self, seen: Attribution) -> bool:
        """And every lead has been followed, and no cache is about to show that it stops."""
        if (
            seen.rising_resources
            or self.session.steps < self.session.resumed_at * LOOK_GROWTH
            or self.session.disturbed
        ):
            return False
        if seen.leads(Status.GROWING, Status.SLOWING, Status.OPEN):
            return False
        can_be_emptied = [lead for lead in seen.excused if can_be_set_aside(lead)]
        return bool(can_be_emptied) and not any(self.fills_soon(lead, seen) for lead in seen[Status.FILLING])

    def fills_soon(self, lead: Lead, seen: Attribution) -> bool:
        if any(hint.trigger is Trigger.CLOCK for hint in lead.hints):  # its expiry may come before its bound
            return False
        session, steps = self.session, seen.steps_to_fill(lead) * limit.PAST_THE_BOUND
        seconds = min(FILLING_SECONDS, session.limits.seconds / 2)
        in_time = steps * session.quiet_seconds / session.steps < seconds
        return in_time and 0 < steps - seen.steps < session.room() / 2

    def explained(self, end: End | None = None) -> Decision:
        decision = self.decide(end)
        while self.explain_further(decision):
            decision = self.decide(end)
        return decision

    def explain_further(self, decision: Decision) -> bool:
        """Takes the next explanation that is needed now, if one is."""
        explainer, seen = self.explainer, decision.evidence.attribution
        if decision.ruling.verdict == "leak" and explainer.wait_for_stores(seen.leads(Status.GROWING)):
            return True
        request = ExplanationPlanner(self.session, explainer.history).next_request(
            decision.evidence, decision.ruling
        )
        # Further snapshots would collect that garbage, and so leave its growth unexplained for good.
        is_further = request and explainer.history and not decision.evidence.end
        if is_further and self.was_frozen_garbage(decision.evidence, limit.ESTIMATE_ERROR):
            return True
        if request:
            (explainer.explain if request.is_traced else explainer.survey)(request)
        return request is not None

    def was_frozen_garbage(self, evidence: Evidence, least_share: float = limit.MOST) -> bool:
        """Frozen garbage is never collected, and may hold what came later. If it did, start over.

        That is tried once this share of the growth has no holder.
        """
        seen = evidence.attribution
        leads = (*seen[Status.GROWING], *seen[Status.INFERRED], *seen[Status.FILLING])
        unheld = seen.memory.slope - bytes_of(lead for lead in leads if lead.finding.is_held)
        if not self.is_frozen or not seen.memory.rising or unheld < least_share * seen.memory.slope:
            return False
        self.is_frozen = False
        if self.freezer.thaw() < limit.MOST * seen.memory.rise * unheld / seen.memory.slope:
            return False
        self.start_over()
        return True

    def refreeze(self, seen: Attribution) -> None:
        if self.is_frozen and self.freezer.may_freeze(seen):
            self.freezer.freeze_if_dear()
        elif self.freezer.has_frozen:
            self.has_hidden_garbage()

    def has_hidden_garbage(self) -> bool:
        """Ends the freezing. If it hid garbage, the samples so far give no trend, though the leads stand."""
        session, self.is_frozen = self.session, False
        if self.freezer.thaw() < limit.SMALLEST_SHARE * session.gained(column.LIVE):
            return False
        session.resume()
        session.restart, self.is_leak_seen = session.steps, False
        return True

    def has_stopped_since(self, decision: Decision) -> bool:
        """Snapshots follow a fixed run, and find nothing if a cache filled meanwhile. If so, start over."""
        session, seen = self.session, decision.evidence.attribution
        is_unexplained = seen.live.rising and seen.explained < limit.MOST * seen.live.slope
        if decision.evidence.end is not End.STEPS or session.restart or not is_unexplained:
            return False
        steps = math.ceil(min(seen.steps * CONFIRMING_SHARE, session.room() / 3))
        if decision.ruling.verdict != "leak" or steps < 1:
            return False
        before = session.read()[column.LIVE]
        session.run(steps)
        if session.read()[column.LIVE] - before >= limit.MOST * seen.live.slope * steps:
            return False
        self.start_over()
        return True

    def start_over(self) -> None:
        self.explainer.forget()
        self.session.resume()
        self.session.restart = self.session.steps


def can_be_set_aside(lead: Lead) -> bool:
    """It is a container that can be emptied."""
    has_slots = lead.bound is not None and lead.bound.kind is BoundKind.FIXED_SLOTS
    return lead.watch is not None and lead.entries is not None and not has_slots and not lead.resource
