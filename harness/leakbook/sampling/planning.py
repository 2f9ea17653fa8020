"""Decides when a pair of snapshots is worth its cost, and what it is to cover."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import Attribution, Status, bytes_of
from leakbook.analysis.verdict.evidence import Evidence
from leakbook.analysis.verdict.rule import Ruling
from leakbook.model import samples as column
from leakbook.sampling.explainer import Explanation, Request
from leakbook.sampling.session import Session

DUE_STEPS, DUE_SECONDS, FEWEST_DUE_STEPS, DUE_SHARE = 2000, 1.0, 60, 0.15
"""Steady growth is explained after so many steps, or seconds, or this share of the memory limit."""
OVERDUE_SECONDS = 3.0
"""Growth that is slowing waits this long, since most of it is warm-up."""
TRACED_STEPS, TRACED_SECONDS = (20, 2000), (0.25, 3.0)
"""The steps between two snapshots: the usual range, and the time that each end of it may take."""
FEWEST_TRACED_STEPS = 4
SHOWN_BYTES, SHOWING_SECONDS = 32_000, 6.0
"""Once the rate is known, a trace is to span this much growth, which outweighs what merely comes and goes."""
JUMP_BYTES, JUMP_SHARE = 256_000, 0.25
"""One sample that gains this much, and this share of the recent growth, is a jump."""
LONGER, LONGER_SECONDS = 8, 2.0
"""A trace that showed too little is repeated this many times as long, within that time."""
RARE_EVENTS = 5
"""Between two snapshots. Fewer than three would pass for one-offs."""
MOST_EXPLANATIONS, MOST_SURVEYS = 4, 2
STALE_SHARE, SKIPPED_SHARE = 0.3, 0.8
"""An explanation this far from the rate is out of date. One that skipped bulk must explain this much."""
BYTES_PER_OBJECT, SECONDS_PER_OBJECT = 100, 8e-6
"""To foresee what a pair of snapshots costs by now."""
SNAPSHOT_GRACE_SECONDS = 20.0
WHOLE_HEAP_SECONDS = 60.0
"""For the holder of a lesser leak. A heap that takes longer has 750 MB, which a walk would double."""
LARGE_HEAP_BYTES = 50_000_000
"""At the start. Reading more than this whole would take most of a report's time."""


def keeps_whole_heap(session: Session) -> bool:
    is_small = session.samples[column.LIVE][0] < LARGE_HEAP_BYTES
    return session.plan.profile and (session.plan.whole_heap or is_small)


@dataclass(frozen=True)
class ExplanationPlanner:
    """The first comes soon after growth shows. Another follows if the growth changes or is ill explained."""

    session: Session
    history: Sequence[Explanation]

    def next_request(self, evidence: Evidence, ruling: Ruling) -> Request | None:
        seen, steps = evidence.attribution, self.traced_steps(evidence.attribution)
        usual = Request(
            steps, whole=keeps_whole_heap(self.session), descriptors=seen.resources["fds"].rise > 0
        )
        if steps < 1 or len(self.history) >= MOST_EXPLANATIONS:
            return None
        if evidence.is_enough_to_accuse and seen.live.rising:
            usual = replace(usual, steps=max(steps, self.steps_to_show(seen)))
        if not self.history:
            rare = self.for_rare_growth(seen, usual)
            return (
                (rare if rare and rare.is_traced else usual) if self.is_first_due(evidence, ruling) else None
            )
        if not self.can_afford_snapshots():
            return None
        if self.history[-1].left_out and seen.excused:  # what grows inside its older entries was skipped
            return replace(usual, whole=True)
        if self.history[-1].may_hide_holder and ruling.verdict == "leak" and self.can_afford_whole_heap():
            return replace(usual, whole=True)
        if ruling.verdict == "no-leak" or not self.is_growing(evidence, or_slowing=True):
            return None
        return self.further(evidence, usual)

    def further(self, evidence: Evidence, usual: Request) -> Request | None:
        seen, last = evidence.attribution, self.history[-1]
        is_large = seen.unexplained * (seen.steps - seen.start) >= limit.PAGE_NOISE_BYTES
        is_thin, is_old = self.is_thin(seen), not last.is_survey and last.at < seen.steps / 2
        if self.comes_in_jumps(seen):
            if not is_thin and not last.is_survey and last.steps >= last.at:
                return None  # a shorter trace would fall between two jumps, and lose what this one showed
            if is_thin and (doubling := self.doubling(usual)):
                return doubling
        is_stuck = is_thin and evidence.is_enough_to_accuse and (is_large or not seen.leads(Status.OPEN))
        if is_stuck and (deeper := self.deeper(seen, replace(usual, whole=True))):
            return deeper
        # What starts late is best explained while the heap is still small.
        is_due = evidence.is_enough_to_accuse or (is_large and not seen.memory.slowing)
        is_stale = (
            seen.memory.rising and abs(seen.explained - seen.memory.slope) > STALE_SHARE * seen.memory.slope
        )
        if is_due and is_old and (is_stale or is_thin):
            return replace(usual, steps=math.ceil(min(max(usual.steps, last.steps), self.most_steps())))
        return None

    def comes_in_jumps(self, seen: Attribution) -> bool:
        """As when a native table doubles. No holder has a length that would show it between the jumps."""
        live = seen.samples[column.LIVE]
        since = live[bisect_left(seen.samples[column.STEP], seen.steps / 2**limit.DOUBLINGS) :]
        jump = max((later - earlier for earlier, later in pairwise(since)), default=0)
        is_large = (
            jump >= max(JUMP_BYTES, JUMP_SHARE * (live[-1] - since[0])) and live[-1] - since[0] >= jump / 2
        )
        return is_large and not seen.leads(Status.GROWING, Status.FILLING, Status.SLOWING)

    def doubling(self, usual: Request) -> Request | None:
        """A trace as long as the whole run so far, which must hold the next jump. It is cheapest early."""
        steps = math.ceil(self.session.steps * limit.LONGEST_FLAT)
        has_tried = any(each.steps >= each.at and not each.is_survey for each in self.history[1:])
        is_affordable = steps * self.session.step_seconds <= SHOWING_SECONDS and steps <= self.most_steps()
        return replace(usual, steps=steps) if is_affordable and not has_tried else None

    def is_thin(self, seen: Attribution) -> bool:
        """Too little is explained. One or two small blocks are only a guess, for want of anything better."""
        memory, enough = seen.memory, SKIPPED_SHARE if self.history[-1].left_out else limit.MOST
        guessed = [lead for lead in seen[Status.INFERRED] if lead.count < limit.FEWEST_ENTRIES]
        explained = seen.explained - (bytes_of(guessed) if memory.gain < limit.PAGE_NOISE_BYTES else 0)
        if memory.rising and explained < memory.slope * enough:
            return True
        return explained <= 0 and not seen.leads(Status.GROWING)

    def deeper(self, seen: Attribution, usual: Request) -> Request | None:
        """After too little was explained: a longer trace of the whole heap, and then a survey."""
        history, last = self.history, self.history[-1]
        surveys = sum(each.is_survey for each in history)
        if surveys < MOST_SURVEYS and last.at < seen.steps and (rare := self.for_rare_growth(seen, usual)):
            return rare
        affordable = min(LONGER_SECONDS / self.session.step_seconds, self.most_steps())
        longer = min(LONGER * max(usual.steps, last.steps), affordable)
        if len(history) == 1 and (last.left_out or longer >= 2 * last.steps):
            return replace(usual, steps=math.ceil(max(longer, usual.steps)))
        if not surveys and seen.live.rising:  # over as many steps as it took the growth to show
            return Request(math.ceil(seen.steps - seen.start), whole=True, is_traced=False)
        return None

    def for_rare_growth(self, seen: Attribution, usual: Request) -> Request | None:
        """Where most batches add nothing, it takes enough steps for a few that do."""
        live = seen.samples[column.LIVE][seen.first_row :]
        rises = sum(later - earlier > limit.STILL_BYTES for earlier, later in pairwise(live))
        if not rises or rises >= limit.MOST * len(live) or not seen.live.rising:
            return None
        share = RARE_EVENTS / max(rises, limit.FEWEST_CLIMBS)
        steps = math.ceil(share * seen.judged(column.STEP))
        # What follows the clock needs its seconds, however fast the steps have become.
        seconds = share * seen.judged(column.SECONDS) if seen.last(column.BACKGROUND) else 0
        if steps * self.session.step_seconds <= TRACED_SECONDS[0]:
            return replace(usual, steps=max(steps, usual.steps))
        return Request(steps, whole=True, is_traced=False, seconds=seconds) if steps > usual.steps else None

    def is_growing(self, evidence: Evidence, *, or_slowing: bool = False) -> bool:
        """Native growth could hide in the pages that snapshots free, so it waits for the end."""
        seen = evidence.attribution
        memory = seen.memory if evidence.end or not seen.counted_pages else seen.live
        return bool(seen.rising_resources) or (memory.rising and (or_slowing or not memory.slowing))

    def is_first_due(self, evidence: Evidence, ruling: Ruling) -> bool:
        session, seen = self.session, evidence.attribution
        if evidence.end:
            return (
                seen.memory.rising
                or (ruling.verdict != "no-leak" and not seen.is_still)
                or (bool(seen.rising_resources))
            )
        if seen.memory.gain < limit.CREEP_BYTES and not seen.rising_resources:
            return False
        is_late = session.quiet_seconds >= DUE_SECONDS and seen.steps >= FEWEST_DUE_STEPS
        is_due = seen.steps >= DUE_STEPS or is_late or session.used() > DUE_SHARE
        is_overdue = session.quiet_seconds >= OVERDUE_SECONDS and seen.live.rising and not seen.counted_pages
        return is_due and (self.is_growing(evidence) or is_overdue)

    def most_steps(self) -> float:
        """That an explanation may run. It needs them again to find the storing lines, and they are slower."""
        session = self.session
        return min(session.room() / 3, session.seconds_left / session.step_seconds / 4)

    def traced_steps(self, seen: Attribution) -> int:
        (fewest, most), (shortest, longest), each = TRACED_STEPS, TRACED_SECONDS, self.session.step_seconds
        wanted = max(min(fewest, longest / each), min(shortest / each, most, seen.steps), FEWEST_TRACED_STEPS)
        return math.ceil(min(wanted, self.most_steps())) if self.most_steps() >= 1 else 0

    def steps_to_show(self, seen: Attribution) -> int:
        affordable = min(SHOWING_SECONDS / self.session.step_seconds, self.most_steps(), TRACED_STEPS[1])
        return int(min(SHOWN_BYTES / max(seen.live.slope, 1), affordable))

    def can_afford_whole_heap(self) -> bool:
        seconds = SECONDS_PER_OBJECT * self.session.samples[column.LIVE][-1] / BYTES_PER_OBJECT
        return seconds < min(WHOLE_HEAP_SECONDS, self.session.seconds_left / 2)

    def can_afford_snapshots(self) -> bool:
        session, last = self.session, self.history[-1]
        added = max(session.gained(column.LIVE), 0) / BYTES_PER_OBJECT
        return last.seconds + SECONDS_PER_OBJECT * added < min(
            SNAPSHOT_GRACE_SECONDS, session.seconds_left / 2
        )
