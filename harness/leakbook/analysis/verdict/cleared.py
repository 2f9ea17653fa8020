"""Growth that could be taken for a leak, and which innocent kind it is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict.attribution import Reading
from leakbook.model.results import Cleared
from leakbook.model.units import size

NOTICEABLE_BYTES = 16_000
NOTICEABLE_RSS = 8_000_000
WARM_UP_STEPS = 100
MOST_LISTED = 5


def cleared_growth(reading: Reading, *, clean: bool) -> tuple[Cleared, ...]:
    leads = [*(each.lead for each in reading.filling), *reading.stopped]
    notable = [lead for lead in leads if lead.bound or lead.finding.bytes_per_step >= 8]
    holders = [cleared_holder(lead, reading) for lead in notable if lead.finding.is_held][:MOST_LISTED]
    named = {each.kind for each in holders}
    shapes = [each for each in whole_heap(reading) if each.kind not in named] if clean else []
    return (*holders, *(each for each in shapes if not (holders and each.kind == "levelled off")))


def cleared_holder(lead: Lead, reading: Reading) -> Cleared:
    holder, lengths = (
        lead.finding.holder,
        [each for each in reading.samples.get(lead.column, ()) if each >= 0],
    )
    if lead.bound:
        return Cleared("bounded cache", f"{lead.entries:,} of {lead.bound:,} entries", holder)
    if lengths and drops(lengths, max(lengths) / 10):
        return Cleared(
            "sawtooth", f"rises and falls between {min(lengths):,.0f} and {max(lengths):,.0f}", holder
        )
    return Cleared("levelled off", f"stays near {lead.entries:,} entries", holder)


def drops(values: Sequence[float], by: float) -> int:
    return sum(earlier - later > by for earlier, later in pairwise(values))


def whole_heap(reading: Reading) -> Iterator[Cleared]:
    steps, live, rss = (reading.samples[column] for column in ("step", "live", "rss"))
    recent = live[-reading.points :]
    swing, gained = max(recent) - min(recent), min(recent) - live[0]
    if gained > max(NOTICEABLE_BYTES, swing) and not reading.memory.slope > 4:
        until = next(
            step for step, value in zip(steps, live, strict=True) if value >= live[0] + 0.95 * gained
        )
        detail = f"memory rose {size(gained)} over the first {until:,.0f} steps, and no further"
        yield Cleared("warm-up" if until <= WARM_UP_STEPS else "levelled off", detail)
    if swing > NOTICEABLE_BYTES and drops(recent, swing / 3):
        yield Cleared("sawtooth", f"memory rises and falls by {size(swing)} over a level floor")
    if median(reading.samples.get("collected", [0])[-reading.points :]) >= 10:
        yield Cleared(
            "cycles", "each step leaves cycles, which count as in use until the collector frees them"
        )
    if (climb := rss[-1] - rss[0]) - (max(live) - live[0]) > NOTICEABLE_RSS:
        yield Cleared("pools", f"RSS rose {size(climb)} over a level heap: the allocator keeps freed memory")
