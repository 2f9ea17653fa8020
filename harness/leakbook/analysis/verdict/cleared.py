"""Growth that could be taken for a leak, and which innocent kind it is."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

import humanize

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import Attribution, Status
from leakbook.model import samples as column
from leakbook.model.bounds import BoundKind
from leakbook.model.results import Cleared
from leakbook.model.units import size

# These choose only what is worth a mention. None bears on the verdict.
NOTICEABLE_RATE = 8
NOTICEABLE_BYTES = 16_000
NOTICEABLE_RSS = 8_000_000
NOTICEABLE_GARBAGE = 10
WARM_UP_STEPS = 100
NEARLY_ALL = 0.95
MOST_LISTED = 5


def cleared_growth(seen: Attribution, *, clean: bool) -> tuple[Cleared, ...]:
    leads = [lead for lead in (*seen[Status.FILLING], *seen[Status.STOPPED]) if lead.finding.is_held]
    notable = [lead for lead in leads if lead.bound or lead.finding.bytes_per_step >= NOTICEABLE_RATE]
    holders = [cleared_holder(lead, seen) for lead in notable[:MOST_LISTED]]
    named = {each.kind for each in holders}
    shapes = [each for each in whole_heap(seen) if each.kind not in named] if clean else []
    return (*holders, *(each for each in shapes if not (holders and each.kind == "levelled off")))


def cleared_holder(lead: Lead, seen: Attribution) -> Cleared:
    holder, bound = lead.finding.holder, lead.bound
    if bound and bound.kind is BoundKind.EXPIRY:
        plateau = bound.entries * lead.finding.bytes_per_step / max(lead.finding.entries_per_step, 1e-9)
        detail = (
            f"entries go within {humanize.precisedelta(bound.seconds)}, so at this pace it levels off by "
            f"{bound.entries:,} entries and {size(plateau)}"
        )
        return Cleared("expiring cache", detail, holder, bound.seconds, plateau)
    if bound:
        where = f", by the code at {bound.at.place}" if bound.at else ""
        filled = lead.entries or 0
        if bound.kind is BoundKind.FIXED_SLOTS:
            filled = min(filled, round(lead.finding.entries_per_step * seen.steps))
        return Cleared("bounded cache", f"{filled:,} of {bound.entries:,} entries{where}", holder)
    lengths = [each for each in seen.samples.get(lead.column, ()) if each >= 0]
    if lengths and drops(lengths, max(lengths) * limit.SAWTOOTH_SHARE):
        return Cleared(
            "sawtooth", f"rises and falls between {min(lengths):,.0f} and {max(lengths):,.0f}", holder
        )
    return Cleared("levelled off", f"stays near {lead.entries or 0:,} entries", holder)


def drops(values: Sequence[float], by: float) -> int:
    return sum(earlier - later > by for earlier, later in pairwise(values))


def whole_heap(seen: Attribution) -> Iterator[Cleared]:
    steps, live, rss = (seen.samples[name] for name in (column.STEP, column.LIVE, column.RSS))
    recent = live[seen.first_row :]
    swing, gained = max(recent) - min(recent), min(recent) - live[0]
    if gained > max(NOTICEABLE_BYTES, swing) and seen.memory.slope <= limit.TOLERANCE:
        rows = zip(steps, live, strict=True)
        until = next(step for step, value in rows if value >= live[0] + NEARLY_ALL * gained)
        detail = f"memory rose {size(gained)} over the first {until:,.0f} steps, and no further"
        yield Cleared("warm-up" if until <= WARM_UP_STEPS else "levelled off", detail)
    if swing > NOTICEABLE_BYTES and drops(recent, swing / 3):
        yield Cleared("sawtooth", f"memory rises and falls by {size(swing)} over a level floor")
    if median(seen.samples.get(column.COLLECTED, [0])[-seen.points :]) >= NOTICEABLE_GARBAGE:
        yield Cleared(
            "cycles", "each step leaves cycles, which count as in use until the collector frees them"
        )
    if (climb := rss[-1] - rss[0]) - (max(live) - live[0]) > NOTICEABLE_RSS:
        if seen.trend(column.RSS).gain < limit.PAGE_NOISE_BYTES:
            yield Cleared("pools", f"RSS rose {size(climb)} over a level heap, and then stopped")
        elif (
            column.MAPPED in seen.samples and not seen.excused
        ):  # this runtime reads the allocator's own books
            yield Cleared(
                "pools", f"RSS rose {size(climb)} over a level heap, in memory that malloc lists as free"
            )
