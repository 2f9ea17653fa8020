"""Moves the program's clock forward, rung by rung, to see whose entries expire and after how long."""

import math
from dataclasses import dataclass, replace

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import Attribution, Status
from leakbook.model import samples as column
from leakbook.model.bounds import Bound, BoundKind, Trigger
from leakbook.sampling.session import Session

MINUTE, HOUR, DAY = 60, 3600, 86_400
OFFSETS = (
    *(10, 15, 20, 30, 45),
    *(MINUTE * each for each in (1, 1.5, 2, 3, 5, 7, 10, 15, 20, 30, 45)),
    *(HOUR * each for each in (1, 1.5, 2, 3, 4, 6, 8, 12, 18)),
    *(DAY * each for each in (1, 2, 3, 7, 14, 31)),
)
"""No jump is as long as those before it together, so an entry that the steps keep fresh does not expire."""
CLIMB_SECONDS, SWEEP_SECONDS = 1.0, 0.5
"""For the steps between the jumps, and for those after the last, in which a periodic sweep may come."""
CLIMB_SHARE, SWEEP_SHARE = 0.1, 0.25
"""The same, against the steps so far. More would refill what has expired."""
SWEEP_PARTS = 4
THREAD_WAIT_SECONDS, THREAD_RUNGS = 1.1, 8
"""A thread's sleep does not follow the moved clock, so one that may sweep is waited for."""
STALLED_SHARE = 0.1
WAITING = ("timers", "tasks")


@dataclass(frozen=True)
class Reading:
    offset: float
    after_steps: bool
    lengths: dict[str, float]


@dataclass(frozen=True)
class Expiry:
    expired: dict[str, Lead]
    """By name, each with its bound."""
    seconds: float | None
    """How far the clock must move for all that expires to go. None if nothing does."""


class ExpiryTest:
    """A holder expires if its length falls as the clock moves.

    A timer that fires is no expiry by itself. Timers and sleeping tasks are excused only as far as their
    firing emptied a holder.
    """

    def __init__(self, session: Session, seen: Attribution) -> None:
        self.session, self.seen = session, seen
        self.leads = [*seen[Status.GROWING], *seen[Status.SLOWING], *seen[Status.FILLING]]
        self.readings: list[Reading] = []
        self.offset = 0.0

    def run(self) -> Expiry:
        session = self.session
        session.activity = "moving the clock"
        self.before = session.recent_reading()
        self.climb()
        stretch = self.sweep()
        after = session.read()
        expired = {
            lead.name: self.bounded(lead, each) for lead in self.leads if (each := self.expiry(lead, stretch))
        }
        waiting = [
            lead for lead in self.leads if lead.resource in WAITING and self.has_fallen(lead.column, after)
        ]
        expired |= self.evicting(waiting, expired)
        if expired:
            return Expiry(expired, max(lead.bound.seconds for lead in expired.values() if lead.bound))
        freed = self.before[column.LIVE] - after[column.LIVE]
        is_unfollowed = not self.seen.rising_resources and not self.seen.leads(Status.GROWING)
        has_freed = freed > max(limit.FALLEN_SHARE * session.gained(column.LIVE), limit.CREEP_BYTES)
        return Expiry({}, self.offset if is_unfollowed and has_freed else None)

    def note(self, *, after_steps: bool) -> None:
        self.readings.append(Reading(self.offset, after_steps, self.session.inspector.lengths()))

    def climb(self) -> None:
        session = self.session
        seconds = min(CLIMB_SECONDS, session.seconds_left / 4)
        affordable = min(seconds / session.step_seconds, CLIMB_SHARE * session.steps, session.room() / 4)
        rungs = 1 if session.workload.smallest_batch > 1 else int(min(max(affordable, 1), len(OFFSETS)))
        has_sweeper = any(hint.trigger is Trigger.THREAD for lead in self.leads for hint in lead.hints)
        if has_sweeper:
            rungs = int(max(min(rungs, THREAD_RUNGS, session.seconds_left / 4 / THREAD_WAIT_SECONDS), 1))
        for offset in OFFSETS[::-1][:: math.ceil(len(OFFSETS) / rungs)][::-1]:
            session.inspector.move_clock(offset - self.offset)
            self.offset = offset
            session.workload.idle(THREAD_WAIT_SECONDS if has_sweeper else 0)
            self.note(after_steps=False)
            session.run(max(int(affordable / rungs), 1))
            self.note(after_steps=True)
            if self.is_far_enough():
                return

    def is_far_enough(self) -> bool:
        """Further on, the entries that something grows inside would expire too, however fresh."""
        inner = {each.name for lead in self.leads for each in lead.inner} & {lead.name for lead in self.leads}
        outer = [lead for lead in self.leads if inner & {each.name for each in lead.inner}] or self.leads
        now = self.readings[-1].lengths
        return bool(outer) and all(
            self.has_fallen(length_of(lead), now, limit.EMPTIED_SHARE - CLIMB_SHARE) for lead in outer
        )

    def sweep(self) -> int:
        """Gives the steps that it ran."""
        session, first = self.session, self.session.steps
        seconds = min(SWEEP_SECONDS, session.seconds_left / 4)
        steps = min(seconds / session.step_seconds, SWEEP_SHARE * session.steps, session.room() / 4)
        self.before_sweep = self.readings[-1].lengths
        for _ in range(SWEEP_PARTS if steps >= SWEEP_PARTS * session.workload.smallest_batch else 0):
            session.run(int(steps / SWEEP_PARTS))
            self.note(after_steps=True)
        return session.steps - first

    def has_fallen(self, name: str, now: dict[str, float], share: float = limit.FALLEN_SHARE) -> bool:
        """A container that is gone altogether has no length."""
        was = self.before.get(name, 0)
        return was - now.get(name, 0) >= max(share * was, limit.FEWEST_ENTRIES)

    def emptied_at(self, lead: Lead) -> Reading | None:
        name = length_of(lead)
        least = min(self.readings, key=lambda reading: reading.lengths.get(name, 0))
        if not self.has_fallen(name, least.lengths):
            return None
        enough = self.before[name] - limit.EMPTIED_SHARE * (self.before[name] - least.lengths.get(name, 0))
        return next(reading for reading in self.readings if reading.lengths.get(name, 0) <= enough)

    def expiry(self, lead: Lead, stretch: int) -> float | None:
        if reading := self.emptied_at(lead):
            return reading.offset
        # One that drops an old entry for each new one only stalls, as does one inside an entry that has gone.
        has_expiry_code = any(hint.trigger is Trigger.CLOCK for hint in lead.hints)
        is_inside = any(
            lead.name in {each.name for each in outer.inner} and self.emptied_at(outer)
            for outer in self.leads
        )
        name, expected = length_of(lead), lead.finding.entries_per_step * lead.watched_share * stretch
        gain = self.readings[-1].lengths.get(name, 0) - self.before_sweep.get(name, 0)
        has_stalled = (
            name in self.before and expected >= limit.SURE_ENTRIES and gain < STALLED_SHARE * expected
        )
        return self.offset if has_stalled and (has_expiry_code or is_inside) else None

    def bounded(self, lead: Lead, seconds: float) -> Lead:
        entries = round(lead.finding.entries_per_step * self.seen.pace * seconds)
        most = lead.bound.entries if lead.bound else entries
        return replace(lead, bound=Bound(BoundKind.EXPIRY, min(entries, most), seconds=seconds))

    def evicting(self, waiting: list[Lead], expired: dict[str, Lead]) -> dict[str, Lead]:
        """Each entry that went while no step ran answers for one timer, the nearest in the source first."""
        excused = {}
        for holder in expired.values():
            reading, spare = self.emptied_at(holder), holder.finding.entries_per_step
            if holder.resource or not reading or reading.after_steps:
                continue
            for lead in sorted(waiting, key=lambda lead: distance(lead, holder)):
                if lead.name not in excused and spare >= limit.MOST * lead.finding.entries_per_step:
                    spare -= lead.finding.entries_per_step
                    excused[lead.name] = self.bounded(lead, reading.offset)
        return excused


def length_of(lead: Lead) -> str:
    """For timers, it is that of the program's container that keeps track of them."""
    return column.HOLDER + lead.name


def distance(lead: Lead, other: Lead) -> float:
    here, there = lead.finding.stored_at, other.finding.stored_at
    return abs(here.line - there.line) if here and there and here.file == there.file else math.inf
