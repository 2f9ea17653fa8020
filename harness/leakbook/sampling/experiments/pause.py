"""Pauses the steps. Growth that goes on follows the clock, and a holder that shrinks is a backlog."""

from dataclasses import dataclass, replace
from itertools import groupby

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import Attribution, Status
from leakbook.model import samples as column
from leakbook.sampling.session import Session

SHORTEST_SECONDS, LONGEST_SECONDS = 0.3, 5.0
GAPS = 2.2
"""The pause spans this many of the usual gaps between two gains, so that it sees two."""


@dataclass(frozen=True)
class Pause:
    changed: dict[str, Lead]
    """By name."""
    bytes_per_second: float | None
    """Of all growth, if it follows the clock."""


def pause(session: Session, seen: Attribution) -> Pause:
    leads = seen[Status.GROWING]
    gap = max(usual_gap(seen, name) for name in [lead.column for lead in leads] or [column.LIVE])
    # A holder that was found late has too few samples to show its gaps.
    rates = [lead.finding.entries_per_step * seen.pace for lead in leads]
    gap = max([gap, *(1 / rate for rate in rates if rate > 0)])
    seconds = min(max(GAPS * gap, SHORTEST_SECONDS), LONGEST_SECONDS, session.seconds_left / 4)
    session.activity = "pausing the steps"
    before = session.recent_reading()
    session.workload.idle(seconds)
    after = session.read()
    pace = seen.pace

    def change(*names: str) -> float:
        return sum(after.get(name, 0) - before.get(name, 0) for name in names if name in after)

    def goes_on(gain: float, per_step: float) -> bool:
        return gain > 0 and gain >= limit.CLOCK_RATE_SHARE * per_step * pace * seconds

    is_all_timed = seen.memory.rising and goes_on(change(column.LIVE, *seen.counted_pages), seen.memory.slope)
    changed = {}
    for lead in leads:
        finding = lead.finding
        # Tracing slows the steps and not the clock, so the entries per step may be overstated.
        if goes_on(change(lead.column), 0 if is_all_timed else finding.entries_per_step * lead.watched_share):
            changed[lead.name] = replace(
                lead, finding=replace(finding, bytes_per_second=finding.bytes_per_step * pace)
            )
        elif change(lead.column) <= -limit.SURE_ENTRIES and not lead.resource:
            changed[lead.name] = replace(lead, is_backlog=True)
    if is_all_timed:
        return Pause(changed, seen.memory.slope * pace)
    return Pause(changed, sum(each.finding.bytes_per_second or 0 for each in changed.values()) or None)


def usual_gap(seen: Attribution, name: str) -> float:
    """The mean number of seconds between two changes of a series."""
    changes = sum(1 for _ in groupby(seen.samples.get(name, [])[seen.first_row :]))
    return seen.judged(column.SECONDS) / changes if changes else 0
