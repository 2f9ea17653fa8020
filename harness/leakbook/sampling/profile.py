"""The profiler's curve. Its bookkeeping grows, so it gets a process of its own, from the first steps on."""

import math
from pathlib import Path

from leakbook.model import samples as column
from leakbook.model.samples import Table
from leakbook.sampling.session import Session

CAPTURE = "capture.bin"
POINTS = 30
WARM_UP_BATCHES, WARM_UP_SECONDS = 6, 1.0
"""Enough to import what the steps need, and to see which process grows."""
FEWEST_STEPS = 50
USUAL_SECONDS, LONGEST_SECONDS = 1.5, 10.0
"""Past the first, it stops once it has its fewest steps."""


def profile(session: Session, capture: Path, judged_steps: int, step_seconds: float) -> Table:
    """Over as many of the judged steps as there is time for. Each point follows a collection."""
    for _ in range(WARM_UP_BATCHES):
        if session.seconds < WARM_UP_SECONDS:
            session.advance(1)
    session.activity = "profiling"
    fewest = min(max(session.plan.min_steps, FEWEST_STEPS), judged_steps)
    wanted = min(judged_steps, max(USUAL_SECONDS / step_seconds / 2, fewest))
    began, steps = session.seconds, [session.steps]
    longest = min(LONGEST_SECONDS, session.seconds_left / 2)
    session.inspector.start_profile(capture)
    session.inspector.mark_profile()
    while (done := session.steps - steps[0]) < wanted:
        if session.seconds - began > (USUAL_SECONDS if done >= fewest else longest):
            break
        session.run(max(session.plan.concurrency, math.ceil(wanted / POINTS)))
        session.inspector.mark_profile()
        steps.append(session.steps)
    curve = session.inspector.stop_profile()
    return {column.STEP: [float(each - steps[0]) for each in steps], **curve} if curve.get("heap") else {}
