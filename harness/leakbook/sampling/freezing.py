"""Keeps samples cheap while a fast leak fills the heap, by hiding what has leaked from the collector."""

from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import Attribution, Status, bytes_of
from leakbook.model import samples as column
from leakbook.sampling.session import USABLE_SHARE, Session

DEAR_SECONDS = 0.02
"""A sample that takes longer spends most of it collecting what the last one has already collected."""
SPENT_SHARE = 1 / 3
"""Of the limits on time and memory. Past it, there would be no room to start over."""


class Freezer:
    """Freezes the heap again and again, while known holders explain its growth and no cycle is let go.

    A frozen cycle that becomes garbage is never collected, and would count as growth. So the samples stand
    only once `thaw` has shown that there was none.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        self.has_frozen = False

    def may_freeze(self, seen: Attribution) -> bool:
        session = self.session
        held = bytes_of([lead for lead in seen[Status.GROWING] if lead.finding.is_held])
        spent = max(
            session.used() / USABLE_SHARE,
            session.quiet_seconds / session.limits.quiet_seconds,
            session.seconds / session.limits.seconds,
        )
        return (
            column.COLLECTED in session.samples
            and not any(session.samples[column.COLLECTED][seen.first_row :])
            and session.gained(column.LIVE) > session.samples[column.LIVE][0]  # or a thaw would cost more
            and held >= (1 - limit.ESTIMATE_ERROR) * seen.memory.slope > 0
            and spent < SPENT_SHARE
        )

    def freeze_if_dear(self) -> None:
        if self.session.sample_seconds > DEAR_SECONDS:
            self.session.inspector.freeze()
            self.has_frozen = True

    def thaw(self) -> float:
        """Gives the bytes of garbage that were frozen. Later samples go on from the earlier ones."""
        session = self.session
        before = session.read()[column.LIVE]
        session.inspector.unsettle()
        freed = before - session.read()[column.LIVE]
        session.offsets[column.LIVE] -= freed
        self.has_frozen = False
        return freed
