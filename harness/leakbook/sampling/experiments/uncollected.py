"""Runs with no forced collection. A collector is blind to the native memory that garbage holds."""

import math
from dataclasses import dataclass

from leakbook.process.supervisor import Process
from leakbook.sampling.session import Session

BATCH_SECONDS = 0.02
SHORTEST_SECONDS, LONGEST_SECONDS = 0.5, 15.0
NOTABLE_BYTES, NOTABLE_SHARE = 50_000_000, 0.1
"""A new peak is this much higher than the last, and by this share."""
PATIENCE = 3
"""It has levelled off once the run is this many times as long as at its last peak."""


@dataclass(frozen=True)
class Peak:
    rss: int
    is_notable: bool
    is_at_limit: bool
    """It was still rising when it came to the memory limit."""


def uncollected_peak(session: Session, process: Process) -> Peak:
    """`session` is new, and on the stock allocator."""
    session.activity = "running without collections"
    session.run_timed(1)
    began, first = session.seconds, session.steps
    longest = min(LONGEST_SECONDS, session.seconds_left / 3)
    start = peak = last_notable = process.rss()
    enough, rise = session.plan.min_steps, 0
    while session.seconds - began < longest:
        if session.steps - first >= enough and session.seconds - began >= SHORTEST_SECONDS:
            break
        if peak + 2 * rise > process.memory_limit:
            return Peak(peak, is_notable=True, is_at_limit=True)
        session.run_timed(min(session.steps, math.ceil(BATCH_SECONDS / session.step_seconds)))
        rise, peak = max(rise, (now := process.rss()) - peak), max(peak, now)
        if peak - last_notable > max(NOTABLE_BYTES, NOTABLE_SHARE * last_notable):
            last_notable, enough = peak, max(enough, PATIENCE * (session.steps - first))
    return Peak(peak, is_notable=last_notable > start, is_at_limit=False)
