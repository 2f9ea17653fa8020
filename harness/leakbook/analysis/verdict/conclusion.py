"""Puts a ruling and its evidence together as a result."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict import wording
from leakbook.analysis.verdict.attribution import Attribution, Status, bytes_of
from leakbook.analysis.verdict.causes import by_store
from leakbook.analysis.verdict.cleared import cleared_growth
from leakbook.analysis.verdict.evidence import Evidence
from leakbook.analysis.verdict.rule import Ruling, may_be_chance
from leakbook.model import samples as column
from leakbook.model.results import Finding, Result, RuledOut

TURNS = 2
"""A leak that comes this often in the judged steps falls between two of their floors."""


def conclude(
    ruling: Ruling, evidence: Evidence, spelling: wording.Spelling, cleared_by: Evidence | None = None
) -> Result:
    """`cleared_by` is the run that showed the rest to be level, where the excused growth was set aside."""
    seen, leaks = evidence.attribution, ruling.verdict == "leak"
    findings = causes(accused(seen), seen) if leaks else ()
    doubted = seen.leads(Status.GROWING, Status.SLOWING, Status.INFERRED)
    if ruling.lead and ruling.lead.name not in {lead.name for lead in doubted}:
        doubted.append(ruling.lead)
    objects: Counter[str] = Counter()
    for finding in findings:
        objects.update(finding.objects_per_step)
    scope = ruled_out(cleared_by or evidence) if ruling.verdict == "no-leak" else None
    gauges = {name: seen.trend(name) for name in seen.samples if name.startswith(column.GAUGE)}
    return Result(
        verdict=ruling.verdict,
        basis=ruling.basis,
        reason=wording.reason(ruling, evidence, scope),
        try_next=wording.advice(ruling, evidence, spelling),
        ruled_out=scope,
        steps=seen.steps,
        bytes_per_step=seen.memory.slope,
        interval=(seen.memory.low, seen.memory.high),
        judged_from=int(seen.start),
        objects_per_step=dict(objects.most_common()),
        resources_per_step={
            name: trend.slope if trend.rising and trend.rise >= limit.FEWEST_ENTRIES else 0.0
            for name, trend in seen.resources.items()
        },
        gauges_per_step={
            name.removeprefix(column.GAUGE): trend.slope if trend.rising or trend.high < 0 else 0.0
            for name, trend in gauges.items()
        },
        findings=findings,
        suspects=causes(doubted, seen) if ruling.verdict == "inconclusive" else (),
        accepted=with_shares(seen.accepted, seen),
        bounded=cleared_growth(seen, clean=ruling.verdict == "no-leak"),
        unexplained_bytes_per_step=seen.unexplained if leaks and not is_rest_noise(seen) else 0.0,
    )


def is_rest_noise(seen: Attribution) -> bool:
    """The rate's interval allows that the leads explain it all."""
    return not seen.memory.rising or 0 < seen.memory.low <= seen.explained


def accused(seen: Attribution) -> list[Lead]:
    """A holder that may have been caught rising by chance is left out, if the others explain the growth."""
    leads = seen.leads(Status.GROWING, Status.INFERRED)
    sure = [lead for lead in leads if lead.resource or not may_be_chance(lead, seen)]
    return sure if bytes_of(sure) >= (1 - limit.ESTIMATE_ERROR) * seen.memory.slope > 0 else leads


def causes(leads: Sequence[Lead], seen: Attribution) -> tuple[Finding, ...]:
    return by_store(with_shares(leads, seen), {lead.name: lead.stack for lead in leads})


def with_shares(leads: Sequence[Lead], seen: Attribution) -> tuple[Finding, ...]:
    """Largest first. Where all the estimates come to more than the growth, they are scaled down to it."""
    total = max(seen.memory.slope, seen.explained, bytes_of(leads), 1e-9)
    scale = seen.memory.slope / total if seen.memory.rising else 1.0
    findings = sorted((lead.finding for lead in leads), key=lambda finding: -finding.bytes_per_step)
    return tuple(
        replace(
            each,
            bytes_per_step=each.bytes_per_step * scale,
            bytes_per_second=each.bytes_per_second and each.bytes_per_second * scale,
            share=each.bytes_per_step / total,
        )
        for each in findings
    )


def ruled_out(evidence: Evidence) -> RuledOut:
    seen = evidence.attribution
    steps, seconds = seen.judged(column.STEP), seen.judged(column.SECONDS)
    last_blocks = 1 - TURNS / limit.BLOCKS
    return RuledOut(
        starts_within_steps=rounded_down(seen.start + steps * last_blocks),
        starts_within_seconds=round(seen.last(column.SECONDS) - seconds * (1 - last_blocks), 2),
        once_in_steps=rounded_down(steps / TURNS),
        once_in_seconds=round(seconds / TURNS, 3),
        bytes_per_step=max(seen.memory.high - bytes_of(seen.excused) * (1 - limit.ESTIMATE_ERROR), 0),
        page_bytes_per_step=seen.page_noise(column.OUTSIDE) * limit.FINAL_PAGE_NOISE * TURNS / max(steps, 1),
    )


def rounded_down(steps: float) -> int:
    """To two figures."""
    unit = 10 ** max(math.floor(math.log10(max(steps, 1))) - 1, 0)
    return max(int(steps // unit * unit), 1)
