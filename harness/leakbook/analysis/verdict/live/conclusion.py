"""Puts the judgements of a program's processes together as one result."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from leakbook.analysis.leads import Lead
from leakbook.analysis.mechanisms import with_mechanism
from leakbook.analysis.sites import fingerprint, with_callers
from leakbook.analysis.verdict import thresholds as usual
from leakbook.analysis.verdict.attribution import bytes_of, scaled
from leakbook.analysis.verdict.causes import by_store, joined
from leakbook.analysis.verdict.conclusion import TURNS
from leakbook.analysis.verdict.live import thresholds as limit
from leakbook.analysis.verdict.live import wording
from leakbook.analysis.verdict.live.rule import Judgement
from leakbook.model import samples as column
from leakbook.model.results import RESOURCES, Cleared, Finding, Result, RuledOut, Stack

WITHOUT_EVIDENCE = ("idle", "too short to clear")
MOST_CLEARED = 5
NOTICEABLE_ENTRIES = 100


def deciding(judgements: Sequence[Judgement]) -> Judgement:
    """Any one leak makes a leak, and any one doubt prevents a clean verdict.

    A process that has ended took its doubts with it. One that is idle or new has no say beside a busy one.
    """
    if leaks := [each for each in judgements if each.ruling.verdict == "leak"]:
        return max(leaks, key=lambda each: growth_of(each) * each.process.seconds)
    end = max(each.process.ended for each in judgements)
    present = [
        each
        for each in judgements
        if end - each.process.ended < limit.CLEAN_SECONDS or each.ruling.basis == "limit"
    ]
    busiest = max(each.busy for each in judgements)

    def has_a_say(each: Judgement) -> bool:
        is_unseen = not each.process.language and each.busy >= max(limit.CLEAN_SECONDS, usual.MOST * busiest)
        return each.ruling.verdict == "inconclusive" and (
            each.ruling.basis not in WITHOUT_EVIDENCE or is_unseen
        )

    clean = [each for each in judgements if each.ruling.verdict == "no-leak"]
    candidates = list(filter(has_a_say, present)) or clean or judgements
    return max(
        candidates, key=lambda each: (bytes_of(each.leads("inconclusive")), each.busy, each.process.seconds)
    )


def growth_of(seen: Judgement) -> float:
    """Bytes a second. The meter is exact where it rises steadily, and the holders' estimates where not."""
    held = bytes_of([*seen.leads("leak"), *seen.leads("inconclusive"), *seen.filling])
    pages = seen.pages.per_second if seen.ruling.meter == column.OUTSIDE else 0
    is_estimate_fair = held * (1 - limit.SIZE_ERROR) < seen.live.per_second < held
    is_metered = (seen.live.is_steady and not is_estimate_fair) or not held
    return max(seen.live.per_second if is_metered else held, 0) + pages


def share_of_time(seen: Judgement, seconds: float) -> float:
    """Workers that replace each other count as one."""
    return (
        min(seen.process.seconds / seconds, 1) if seconds - seen.process.seconds > limit.CLEAN_SECONDS else 1
    )


def causes(
    judgements: Sequence[Judgement], verdict: str, seconds: float, total: float
) -> tuple[Finding, ...]:
    """One holder in several processes is one finding. Estimates above the growth are scaled down to it."""
    alike: defaultdict[str, list[Lead]] = defaultdict(list)
    for seen in judgements:
        for lead in seen.leads(verdict):
            alike[lead.name].append(replace(lead, finding=scaled(lead.finding, share_of_time(seen, seconds))))
    claimed, findings, stacks = sum(map(bytes_of, alike.values())), [], {}
    for name, leads in alike.items():
        leads.sort(key=lambda lead: (lead.finding.evidence != "seen", not lead.stack))
        finding = joined([lead.finding for lead in leads])
        rate = finding.bytes_per_step * min(total / max(claimed, 1e-9), 1)
        entries = sum(lead.finding.entries_per_step for lead in leads)
        share = rate / max(total, 1e-9)
        findings.append(
            replace(
                finding,
                parts=(),
                bytes_per_step=rate,
                bytes_per_second=rate,
                entries_per_step=entries,
                share=share,
            )
        )
        stacks[name] = leads[0].stack
    return by_store(sorted(findings, key=lambda finding: -finding.bytes_per_step), stacks)


def allocation_site(stack: Stack, rate: float) -> Finding:
    named = fingerprint("unexplained", stack[0].file, stack[0].function)
    frames = tuple(replace(frame, inferred=True) for frame in stack)
    finding = Finding(
        None, (), named, "", "", "memory", rate, {}, share=1, allocated_at=frames, bytes_per_second=rate
    )
    return with_mechanism(with_callers(finding, frames), "unexplained")


def cleared(judgements: Sequence[Judgement]) -> tuple[Cleared, ...]:
    found = {}
    for lead in (lead for seen in judgements for lead in (*seen.filling, *seen.stopped)):
        holder, entries = lead.finding.holder, lead.entries or 0
        if lead.bound:
            where = f", by the code at {lead.bound.at.place}" if lead.bound.at else ""
            found[holder] = Cleared(
                "bounded cache", f"{entries:,} of {lead.bound.entries:,} entries{where}", holder
            )
        elif entries >= NOTICEABLE_ENTRIES and lead.finding.mechanism != "buffer":
            found[holder] = Cleared("levelled off", f"stays near {entries:,} entries", holder)
    return tuple(found.values())[:MOST_CLEARED]


def ruled_out(seen: Judgement) -> RuledOut:
    rate = max(seen.live.trend.high - bytes_of(seen.filling) * (1 - limit.SIZE_ERROR), 0)
    once, pages = round(seen.live.seconds / TURNS, 1), max(seen.pages.trend.high, 0)
    return RuledOut(
        round(seen.process.seconds - once),
        round(seen.process.seconds - once, 1),
        round(once),
        once,
        rate,
        pages,
    )


def conclude(judgements: Sequence[Judgement], seconds: float, allocated: Stack) -> Result:
    """`allocated` is where the deciding process allocated most of what stayed, if that is known."""
    seen = deciding(judgements)
    ruling = seen.ruling
    counted = [
        each for each in judgements if each.ruling.verdict == ruling.verdict and each.ruling.basis != "idle"
    ]
    total = sum(growth_of(each) * share_of_time(each, seconds) for each in counted)
    found = causes(judgements, ruling.verdict, seconds, total)
    if ruling.meter == column.LIVE and allocated and not found and seen.live.is_steady:
        found = (allocation_site(allocated, total),)
    spread = seen.live.trend.high - seen.live.trend.slope
    result = Result(
        ruling.verdict,
        "",
        steps=0,
        bytes_per_step=total,
        bytes_per_second=total,
        interval=(total - spread, total + spread),
        basis=ruling.basis,
        bounded=cleared(judgements),
        resources_per_step={
            name: sum(resource_rate(each, name) * share_of_time(each, seconds) for each in counted)
            for name in RESOURCES
        },
    )
    if ruling.verdict == "no-leak":
        return replace(result, ruled_out=(scope := ruled_out(seen)), reason=wording.clean_reason(seen, scope))
    if ruling.verdict == "inconclusive":
        return replace(
            result, suspects=found, reason=wording.doubt_reason(seen), try_next=wording.advice(seen, seconds)
        )
    suspects = causes(counted, "inconclusive", seconds, total)
    others = sum(each.bytes_per_step for each in (*found, *suspects)) + sum(
        bytes_of(each.filling) for each in counted
    )
    objects: Counter[str] = Counter()
    for finding in found:
        objects.update(finding.objects_per_step)
    return replace(
        result,
        reason=wording.leak_reason(seen, total, seconds),
        findings=found,
        suspects=suspects,
        objects_per_step=dict(objects.most_common()),
        unexplained_bytes_per_step=total - others if total > others * (1 + limit.SIZE_ERROR) else 0,
    )


def resource_rate(seen: Judgement, name: str) -> float:
    series = seen.resources.get(name)
    return (
        series.per_second
        if series and series.shape.rising and series.shape.gain >= usual.FEWEST_ENTRIES
        else 0
    )
