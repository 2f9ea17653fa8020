"""Tries the eviction code of a bound that is too far to reach, by letting it read its container as full."""

import math

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import Attribution, Status
from leakbook.model.bounds import BoundKind
from leakbook.sampling.session import Session

WANTED_ENTRIES, LONGEST_SECONDS = 20_000, 1.5
"""Eviction may come only at every so many stores. The trial ends as soon as it has come."""


def untried_bounds(seen: Attribution) -> list[Lead]:
    return [
        lead
        for lead in seen[Status.FILLING]
        if lead.bound
        and lead.bound.kind is BoundKind.EVICTION_CODE
        and lead.watch
        and lead.finding.entries_per_step
        if seen.filled_at(lead) == math.inf
    ]


def passes_its_bound(session: Session, lead: Lead) -> bool:
    """False too where the code keeps a count of its own, and so never asks for the length."""
    assert lead.bound and lead.watch
    inspector, rate = session.inspector, lead.finding.entries_per_step * lead.watched_share
    session.activity = "trying the eviction code"
    seconds = min(LONGEST_SECONDS, session.seconds_left / 4)
    most, until = min(WANTED_ENTRIES / rate, session.room() / 3), session.seconds + seconds
    # Short batches overstate a step's time, so only the first goes by that, and the rest by the clock.
    fewest = min(limit.MANY_ENTRIES / rate, seconds / session.step_seconds)
    containers = max(round(len(lead.watch.addresses) * lead.watched_share), 1)
    inspector.pretend_full(lead.name, lead.bound.entries // containers)
    first, length, keeps_growing = session.steps, inspector.lengths().get(lead.column, 0), False
    while (done := session.steps - first) < most and session.seconds < until:
        session.run(math.ceil(min(max(done, fewest), most - done)))
        was, length = length, inspector.lengths().get(lead.column, 0)
        expected = rate * (session.steps - first - done)
        if not (keeps_growing := length - was >= max(limit.MOST * expected, limit.SURE_ENTRIES * containers)):
            break
    return inspector.stop_pretending() > 0 and keeps_growing
