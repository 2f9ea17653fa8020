"""Leak, no leak, or not yet known. docs/verdict.md says the same in words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import Attribution, Status, bytes_of
from leakbook.analysis.verdict.evidence import End, Evidence
from leakbook.model import samples as column
from leakbook.model.bounds import EvictionHint, Trigger
from leakbook.model.results import Basis, Verdict


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    basis: Basis
    lead: Lead | None = None
    meter: str | None = None
    """The resource or page meter that it is about."""
    hint: EvictionHint | None = None


def judge(evidence: Evidence) -> Ruling:
    """Any one growth makes a leak. Any one doubt prevents a clean verdict."""
    seen = evidence.attribution
    if seen.points < limit.FEWEST_POINTS:
        return Ruling("inconclusive", "too few steps")
    growths = [*growing_holders(evidence), *growing_resources(evidence), *growing_memory(evidence)]
    if leak := next((each for each in growths if each.verdict == "leak"), None):
        return replace(leak, basis="memory") if seen.memory.low > seen.allowed else leak
    if doubt := next(iter(growths), None) or next(doubts(evidence), None):
        return doubt
    if not evidence.is_enough_to_clear:
        return Ruling("inconclusive", "too short to clear")
    if seen.last(column.COARSE_METER) and seen.steps < limit.COARSE_STEPS:
        return Ruling("inconclusive", "meter")
    if seen.excused:
        return Ruling("no-leak", "excused")
    return Ruling("no-leak", "budget" if seen.plan.budget and seen.memory.rising else "level")


def growing_holders(evidence: Evidence) -> Iterator[Ruling]:
    seen = evidence.attribution
    if seen.plan.budget and seen.memory.slope <= seen.allowed:
        return
    for lead in seen.leads(Status.GROWING):
        if lead.resource:
            continue
        hints = (
            each for each in lead.hints if each.trigger is not Trigger.CLOCK or evidence.is_clock_untested
        )
        if lead.is_backlog:
            yield Ruling("inconclusive", "backlog", lead)
        elif hint := next(hints, None):
            yield Ruling("inconclusive", "eviction not seen", lead, hint=hint)
        elif may_be_chance(lead, seen) or not (
            evidence.is_enough_to_accuse and has_gained_enough(lead, evidence)
        ):
            yield Ruling("inconclusive", "too short to accuse", lead)
        else:
            yield Ruling("leak", "holder", lead)


def may_be_chance(lead: Lead, seen: Attribution) -> bool:
    """A working list, whose length goes up and down, can be caught rising a few times in a row."""
    if not lead.entries or lead.finding.entries_per_step <= 0:
        return False
    held = lead.entries * lead.finding.bytes_per_step / lead.finding.entries_per_step
    if held > limit.NOISE_MULTIPLE * seen.largest_fall(column.LIVE):
        return False
    lengths = [each for each in seen.samples.get(lead.column, ()) if not math.isnan(each)]
    return len(lengths) < limit.BLOCKS or lead.gained < limit.NOISE_MULTIPLE * seen.largest_fall(lead.column)


def has_gained_enough(lead: Lead, evidence: Evidence) -> bool:
    """A few new entries in a holder that already had many may be the last, rare keys of a finite set."""
    steady_total = lead.finding.entries_per_step * lead.watched_share * evidence.attribution.steps
    if (lead.entries or 0) > limit.HISTORY_RATIO * steady_total:
        return lead.gained >= limit.MANY_ENTRIES
    return max(lead.gained, lead.entries or 0) >= limit.SURE_ENTRIES


def growing_resources(evidence: Evidence) -> Iterator[Ruling]:
    seen = evidence.attribution
    for name, trend in seen.rising_resources.items():
        # A pool whose connections come and go holds more of them as the batches of steps get longer.
        least = max(limit.SURE_ENTRIES, limit.NOISE_MULTIPLE * seen.largest_fall(name))
        if trend.slowing:
            yield Ruling("inconclusive", "slowing", meter=name)
        elif evidence.is_enough_to_accuse and trend.rise >= least:
            yield Ruling("leak", "resource", meter=name)
        else:
            yield Ruling("inconclusive", "too short to accuse", meter=name)


def growing_memory(evidence: Evidence) -> Iterator[Ruling]:
    """The growth that no holder with a length accounts for."""
    seen = evidence.attribution
    memory, followed = seen.memory, bytes_of(seen.leads(Status.GROWING, Status.SLOWING))
    excess = memory.slope - seen.allowed
    if not memory.rising or memory.slowing or (seen.allowed and memory.low <= seen.allowed):
        return
    if followed >= limit.MOST * excess:
        return
    inferred = seen.leads(Status.INFERRED)
    is_large = memory.gain >= limit.PAGE_NOISE_BYTES
    # Noise that drifts can pass for a slope. The smaller the growth, the straighter it has to be.
    is_clear = excess >= limit.SMALLEST_UNEXPLAINED_RATE and memory.low > limit.STRAIGHT * memory.slope
    is_exact = bytes_of(inferred) > limit.MOST * excess and memory.low > limit.EXACT * memory.slope
    if not (is_clear or is_exact or is_large):
        return
    held = [lead for lead in inferred if lead.finding.is_held]
    if is_writing_to_allocated_memory(seen):
        yield Ruling("inconclusive", "pages", meter=column.OUTSIDE)
    elif seen.last(column.LATE_METER) and not seen.counted_pages:
        yield Ruling("inconclusive", "no holder")
    elif (refilling := next(refilling_holders(seen), None)) and not held:
        yield Ruling("inconclusive", "too short to accuse", refilling)
    elif bytes_of(held) > limit.MOST * excess:
        enough = evidence.is_enough_to_accuse
        yield Ruling("leak", "memory") if enough else Ruling("inconclusive", "too short to accuse", held[0])
    else:
        enough = evidence.is_enough_without_holder
        yield Ruling("leak", "memory") if enough else Ruling("inconclusive", "no holder")


def refilling_holders(seen: Attribution) -> Iterator[Lead]:
    """They have been seen to fall or stall, and yet their entries account for most of the rise."""
    for lead in seen.leads(Status.STOPPED):
        finding, entries = lead.finding, seen.trend(lead.column).spread
        if entries * finding.bytes_per_step > limit.MOST * seen.memory.rise * finding.entries_per_step > 0:
            yield lead


def is_writing_to_allocated_memory(seen: Attribution) -> bool:
    """As when a large buffer that was set aside at the start is filled bit by bit."""
    return seen.counted_pages == [column.OUTSIDE] and seen.last(column.UNTOUCHED) > 0


def doubts(evidence: Evidence) -> Iterator[Ruling]:
    """What stands in the way of a clean verdict. Some hold a run up only while it can go on."""
    seen, goes_on = evidence.attribution, not evidence.is_complete
    if seen.steps < limit.FEWEST_CLEAN_STEPS:
        yield Ruling("inconclusive", "too few steps")
    if not (seen.plan.budget and seen.memory.high <= seen.allowed):
        yield from (Ruling("inconclusive", "slowing", lead) for lead in seen.leads(Status.SLOWING))
        for lead in seen.leads(Status.OPEN):
            if goes_on or lead.gained >= limit.FEWEST_ENTRIES:
                yield Ruling("inconclusive", "too short to accuse", lead)
        yield from (Ruling("inconclusive", "covered", lead) for lead in covered_leads(seen))
    for name, trend in seen.unexcused_resources.items():
        if goes_on and trend.gain > 0:
            yield Ruling("inconclusive", "too short to accuse", meter=name)
    for name, trend in seen.pages.items():
        # Address space alone costs nothing, and is reserved in large pieces.
        noise = seen.page_noise(name) * (1 if goes_on else limit.FINAL_PAGE_NOISE)
        noise = limit.PAGE_NOISE_BYTES if trend.rising else noise
        has_jumped = trend.gain > noise and (name != column.MAPPED or goes_on or trend.rising)
        creeps = goes_on and (trend.may_jump or (trend.rising and trend.gain >= limit.PAGE_CREEP_BYTES))
        if (has_jumped or creeps) and trend.slope > seen.allowed:
            yield Ruling("inconclusive", "pages", meter=name)
    yield from doubts_about_memory(evidence)


def covered_leads(seen: Attribution) -> Iterator[Lead]:
    """Most steps left one of these, and the error in an excused holder's bytes could hide them."""
    margin = bytes_of(seen.excused) * limit.ESTIMATE_ERROR + seen.unexplained
    for lead in seen.leads(Status.INFERRED, Status.UNSUPPORTED) if seen.excused else ():
        if seen.is_frequent(lead) and lead.finding.bytes_per_step <= margin:
            yield lead


def doubts_about_memory(evidence: Evidence) -> Iterator[Ruling]:
    seen = evidence.attribution
    memory, excess = seen.memory, seen.memory.slope - seen.allowed
    if evidence.is_complete:
        tolerance = max(limit.FINAL_TOLERANCE, limit.ONE_OFF_BYTES / max(seen.steps - seen.start, 1))
        negligible = limit.TOLERANCE if memory.slowing else limit.NEGLIGIBLE_RATE
        is_unmistakable = memory.low > limit.MOST * memory.slope and excess > negligible
        is_steady = evidence.end is not End.STEPS and not memory.slowing
        least = limit.CREEP_BYTES if is_steady else limit.PAGE_NOISE_BYTES
        creeps = is_unmistakable or (memory.rising and excess > 0 and memory.gain >= least)
    else:
        tolerance = limit.TOLERANCE
        creeps = memory.gain >= limit.CREEP_BYTES and (excess > 0 or not seen.allowed)
    if creeps:
        yield Ruling("inconclusive", "slowing" if memory.slowing else "no holder")
    if memory.high - seen.allowed > tolerance or (memory.may_jump and evidence.end is not End.STEPS):
        yield Ruling("inconclusive", "noise")
