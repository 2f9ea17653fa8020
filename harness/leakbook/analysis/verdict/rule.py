"""Leak, no leak, or not yet known. docs/verdict.md gives the rule and its error rates."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

from leakbook.analysis.verdict.attribution import Reading
from leakbook.analysis.verdict.cleared import cleared_growth
from leakbook.analysis.verdict.trend import FEWEST_POINTS
from leakbook.model.results import Finding, Result, Verdict
from leakbook.model.run import GAUGE
from leakbook.model.units import amount, size

Stage = Literal["early", "horizon", "final"]
"""Before the horizon, only stillness is an answer. At the final look there are no more steps to be had."""

FEWEST_CLEAN_STEPS = 20
TOLERANCE = {"horizon": 4.0, "final": 16.0}
"""The bytes per step that noise may hide in a clean verdict."""
ONE_OFF_BYTES = 2048
SMALLEST_UNEXPLAINED_LEAK = 6.0
NEGLIGIBLE = 2.0
RESOURCE_NAMES = {"fds": "descriptors", "threads": "threads", "tasks": "tasks", "timers": "timers"}


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reason: str
    try_next: str | None = None


def judge(reading: Reading, stage: Stage) -> Ruling:
    steps = f"{reading.steps:,} step{'s' * (reading.steps != 1)}"
    more = f"Run it longer, with --steps {max(1000, 5 * reading.steps)} or a higher --max-seconds."
    if reading.points < FEWEST_POINTS:
        return Ruling("inconclusive", f"Only {steps} ran, too few to show a trend.", more)
    if stage != "early" and (leak := leak_reason(reading)):
        return Ruling("leak", f"{leak} after {steps}.")
    if doubt := doubt_about(reading, stage):
        return Ruling("inconclusive", f"{doubt} after {steps}.", more)
    if reading.filling and reading.memory.high > NEGLIGIBLE:
        return Ruling("no-leak", f"Only a bounded cache is still growing after {steps}.")
    if reading.accepted:
        return Ruling("no-leak", f"Only accepted leaks are still growing after {steps}.")
    if reading.plan.budget and reading.memory.rising:
        budget = size(reading.plan.budget)
        return Ruling("no-leak", f"Growth stays within the budget of {budget} per step over {steps}.")
    return Ruling("no-leak", f"Memory and resources are level after {steps}.")


def leak_reason(reading: Reading) -> str | None:
    memory = reading.memory
    excess = memory.low > reading.excused and not memory.fading
    large = memory.slope - reading.excused >= SMALLEST_UNEXPLAINED_LEAK
    # Noise that drifts can pass for a slope, and an allocator's rounding creeps. The smaller the growth, the
    # straighter it has to be.
    clear = memory.low > memory.slope / 3
    explained = sum(each.bytes_per_step for each in reading.unaccepted(reading.likely)) > memory.slope / 2
    small_but_exact = explained and memory.low > 0.9 * memory.slope
    if excess and (reading.unaccepted(reading.certain) or (large and clear) or small_but_exact):
        return f"Memory is still growing by {size(memory.slope)} per step"
    for name, trend in reading.rising_resources.items():
        if not trend.fading:
            return f"The count of {RESOURCE_NAMES[name]} is still growing by {amount(trend.slope)} per step"
    holders = reading.unaccepted(reading.certain)
    if holders and memory.high > 0 and not reading.plan.budget:
        return f"{holders[0].name} is still growing by {amount(holders[0].entries_per_step)} per step"
    return None


def doubt_about(reading: Reading, stage: Stage) -> str | None:
    """What stands in the way of a clean verdict."""
    memory = reading.memory
    if reading.steps < FEWEST_CLEAN_STEPS:
        return "It is too early to rule out a leak"
    if stage == "early":
        return None if reading.is_still else "Memory has not come to rest"
    for name in reading.rising_resources:
        return f"The count of {RESOURCE_NAMES[name]} is growing, but more slowly,"
    for each in reading.filling:
        if not each.lead.bound_declared:
            return f"{each.lead.finding.name} seems to evict at {each.lead.bound:,} entries, but has not yet"
    tolerance = TOLERANCE[stage]
    if stage == "final":
        tolerance = max(tolerance, ONE_OFF_BYTES / (reading.steps - reading.start))
    over = memory.slope - reading.excused
    unmistakable = memory.low > memory.slope / 2
    if unmistakable and over > (TOLERANCE["horizon"] if memory.fading else NEGLIGIBLE):
        how = "but more slowly" if memory.fading else "and no holder accounts for it"
        return f"Memory is growing by {size(memory.slope)} per step, {how},"
    if memory.high - reading.excused > tolerance:
        return f"Memory moves too much to rule out a leak of up to {size(memory.high)} per step"
    return None


def conclude(reading: Reading, ruling: Ruling) -> Result:
    memory, leaks = reading.memory, ruling.verdict == "leak"
    total = max(memory.slope, reading.explained)
    fit = memory.slope / total if memory.rising else 1.0

    def with_shares(findings: list[Finding]) -> tuple[Finding, ...]:
        largest_first = sorted(findings, key=lambda finding: -finding.bytes_per_step)
        return tuple(
            replace(
                each, bytes_per_step=each.bytes_per_step * fit, share=each.bytes_per_step / max(total, 1e-9)
            )
            for each in largest_first
        )

    findings = with_shares(reading.unaccepted(reading.certain + reading.likely)) if leaks else ()
    objects: Counter[str] = Counter()
    for finding in findings:
        objects.update(finding.objects_per_step)
    gauges = [column for column in reading.samples if column.startswith(GAUGE)]
    return Result(
        verdict=ruling.verdict,
        reason=ruling.reason,
        try_next=ruling.try_next,
        steps=reading.steps,
        bytes_per_step=memory.slope,
        interval=(memory.low, memory.high),
        judged_from=int(reading.start),
        objects_per_step=dict(objects.most_common()),
        resources_per_step={name: trend.slope * trend.rising for name, trend in reading.resources.items()},
        gauges_per_step={
            column.removeprefix(GAUGE): (trend := reading.trend(column)).slope
            * (trend.rising or trend.high < 0)
            for column in gauges
        },
        findings=findings,
        accepted=with_shares(reading.accepted),
        bounded=cleared_growth(reading, clean=ruling.verdict == "no-leak"),
        unexplained_bytes_per_step=reading.unexplained if leaks else 0.0,
    )
