"""Sets the leads against the whole run: which go on growing, which have stopped, and what they leave over."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import pairwise

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.trend import Trend, fit
from leakbook.model import samples as column
from leakbook.model.bounds import BoundKind
from leakbook.model.results import RESOURCES, Finding
from leakbook.model.run import Plan
from leakbook.model.samples import Table

MECHANISMS = {"fds": "descriptor", "threads": "thread", "tasks": "task", "timers": "timer"}
"""Of the findings that account for a resource."""


class Status(Enum):
    GROWING = auto()
    """Steadily, with no bound."""
    FILLING = auto()
    """Toward a bound."""
    SLOWING = auto()
    STOPPED = auto()
    OPEN = auto()
    """It has not been followed for long enough to tell."""
    INFERRED = auto()
    """It has no length to follow, but there is growth for it to explain."""
    UNSUPPORTED = auto()
    """It has no length to follow, and its objects may only have replaced older ones. Or it is gone."""


def is_accepted(finding: Finding, accept: Sequence[str]) -> bool:
    """By its fingerprint, its whole name, or the end of its holder from any dot."""
    return any(
        name in (finding.fingerprint, finding.name) or finding.name.endswith("." + name.removeprefix("."))
        for name in accept
    )


def is_gone(lengths: Sequence[float]) -> bool:
    """The last few samples have no length for it: it has been dropped, or its process has ended."""
    return all(map(math.isnan, lengths[-limit.FEWEST_POINTS :]))


def bytes_of(leads: Iterable[Lead]) -> float:
    return sum(lead.finding.bytes_per_step for lead in leads)


def with_bytes(lead: Lead, bytes_per_step: float) -> Lead:
    return replace(lead, finding=replace(lead.finding, bytes_per_step=bytes_per_step))


def scaled(finding: Finding, factor: float) -> Finding:
    return replace(
        finding,
        bytes_per_step=finding.bytes_per_step * factor,
        entries_per_step=finding.entries_per_step * factor,
        objects_per_step={name: rate * factor for name, rate in finding.objects_per_step.items()},
    )


def comes_with(thread: Finding, other: Finding) -> bool:
    """What the system keeps for each thread, and what its frames have in hand."""
    in_hand = not other.is_held and all(
        thread.holder == f"thread {frame.function}" for frame in other.allocated_at[-1:]
    )
    return in_hand or thread.stored_at in other.allocated_at


class Attribution:
    """The trends of a run's samples after warm-up, and the `Status` that they give each lead.

    A lead whose holder has a length is judged by that series alone, so no other growth can hide it or speak
    for it. The rest count only as far as there is growth left to explain. No trend reaches back
    before the step `restart`.
    """

    def __init__(self, samples: Table, leads: Sequence[Lead], plan: Plan, restart: float = 0) -> None:
        self.samples, self.given_leads, self.plan, self.restart = samples, leads, plan, restart
        self.steps = int(samples[column.STEP][-1])
        self.start = self.end_of_warm_up(leads, restart)
        self.first_row = bisect_left(samples[column.STEP], self.start)
        self.points = len(samples[column.STEP]) - self.first_row
        self.resources = {name: self.trend(name) for name in RESOURCES}
        # Each new thread maps a stack, and is a leak of its own.
        meters = (column.CHILDREN,) if self.resources["threads"].rise > 0 else column.PAGE_METERS
        self.pages = {name: self.trend(name) for name in meters}
        self.live = self.trend(column.LIVE)
        self.counted_pages = self.growing_page_meters()
        self.memory = self.total_memory()

        self.by_status: dict[Status, list[Lead]] = {status: [] for status in Status}
        self.first_rates: defaultdict[str, float] = defaultdict(float)
        for lead in (each for outer in leads for each in outer.with_inner()):
            self.first_rates[lead.column] += lead.finding.entries_per_step * lead.watched_share
        lengthless = [each for lead in leads for each in self.file_with_inner(lead)]
        for lead in sorted(
            lengthless, key=lambda lead: (lead.count < limit.FEWEST_ENTRIES, lead.only_hidden)
        ):
            self.weigh(lead)

    def __getitem__(self, status: Status) -> list[Lead]:
        return self.by_status[status]

    def end_of_warm_up(self, leads: Sequence[Lead], restart: float) -> float:
        """Later than usual where a cache was filling, if that leaves enough to judge by."""
        steps = self.samples[column.STEP]
        usual = min(limit.WARM_UP_SHARE * self.steps, steps[max(0, len(steps) - limit.BLOCKS)])
        filled = (self.filled_at(lead) for lead in leads if lead.bound)
        return max(usual, restart, *(step for step in filled if step <= limit.LATEST_START * self.steps))

    def filled_at(self, lead: Lead) -> float:
        lengths = zip(self.samples[column.STEP], self.samples.get(lead.column, ()), strict=False)
        return next(
            (step for step, length in lengths if lead.bound and length >= lead.bound.entries), math.inf
        )

    def trend(self, name: str, start: float = 0) -> Trend:
        values = self.samples.get(name)
        return fit(self.samples[column.STEP], values, max(self.start, start)) if values else Trend()

    def last(self, name: str) -> float:
        return next((value for value in reversed(self.samples.get(name, ())) if not math.isnan(value)), 0)

    def judged(self, name: str) -> float:
        """How much a column has changed since the warm-up."""
        values = self.samples.get(name)
        return values[-1] - values[min(self.first_row, len(values) - 1)] if values else 0

    @property
    def pace(self) -> float:
        """Steps per second, since the warm-up."""
        return self.judged(column.STEP) / max(self.judged(column.SECONDS), 1e-9)

    def page_noise(self, name: str) -> float:
        """A meter that has fallen by so much at once may also rise by as much."""
        return max(limit.PAGE_NOISE_BYTES, self.largest_fall(name))

    def largest_fall(self, name: str) -> float:
        values = self.samples.get(name, [])[self.first_row :]
        return max([0, *(earlier - later for earlier, later in pairwise(values))])

    def growing_page_meters(self) -> list[str]:
        """A library's own memory shows in two of them, and counts once."""
        clear = [name for name, trend in self.pages.items() if trend.rising]
        clear = [name for name in clear if self.pages[name].rise >= self.page_noise(name)]
        own = max(set(clear) - {column.CHILDREN}, key=lambda name: self.pages[name].slope, default=None)
        chosen = [name for name in clear if name in (own, column.CHILDREN)]
        return [name for name in chosen if self.pages[name].slope >= limit.MOST * self.live.slope]

    def total_memory(self) -> Trend:
        if not self.counted_pages:
            return self.live
        columns = [self.samples[name] for name in (column.LIVE, *self.counted_pages)]
        return fit(self.samples[column.STEP], list(map(sum, zip(*columns, strict=True))), self.start)

    def file_with_inner(self, outer: Lead) -> list[Lead]:
        """Gives those that have no length. Only a leak speaks for what grows inside its entries."""
        status, outer = self.assess(outer)
        is_leak = status is Status.GROWING and not is_accepted(outer.finding, self.plan.accept)
        inner = [] if is_leak or status is None else list(map(self.assess, outer.inner))
        apart = bytes_of(lead for each, lead in inner if each not in (Status.STOPPED, None))
        assessed = [(status, with_bytes(outer, max(outer.finding.bytes_per_step - apart, 0))), *inner]
        for each, lead in assessed:
            if each:
                self[each].append(lead)
        return [lead for each, lead in assessed if not each]

    def assess(self, lead: Lead) -> tuple[Status | None, Lead]:
        """The lead comes back with its present length and rate."""
        if lead.only_hidden:
            return None, lead
        start = 0 if lead.resource else lead.found_at
        rows = zip(self.samples[column.STEP], self.samples.get(lead.column, ()), strict=False)
        lengths = [length for step, length in rows if step >= start and not math.isnan(length)]
        if lengths and is_gone(self.samples[lead.column]):
            return Status.UNSUPPORTED, lead
        if min(len(lengths), self.points) < limit.FEWEST_POINTS:
            return self.assess_unfollowed(lead)
        trend, first_rate = self.trend(lead.column, start), self.first_rates[lead.column]
        lead = replace(lead, entries=int(lengths[-1]), gained=lengths[-1] - lengths[0])
        now = lead
        if trend.rising and first_rate > 0:
            now = replace(lead, finding=scaled(lead.finding, trend.slope / first_rate))
        if self.is_within_bound(lead):
            return Status.FILLING if self.is_still_filling(lead, trend) else Status.STOPPED, now
        status = self.status_by_length(lead, trend)
        if status is Status.GROWING and self.steps < limit.OUTLIVED * self.predecessor_lasted(lead):
            status = Status.OPEN
        return status, replace(now, gained=trend.gain) if status is Status.OPEN else now

    def predecessor_lasted(self, lead: Lead) -> float:
        """The last step of an earlier holder of this name that is gone, as in a worker that was replaced."""
        steps = self.samples[column.STEP]
        before = self.samples[lead.column][: bisect_left(steps, lead.found_at)]
        known = (step for step, length in zip(steps, before, strict=False) if not math.isnan(length))
        return max(known, default=0) if is_gone(before) else 0

    def is_within_bound(self, lead: Lead) -> bool:
        if not lead.bound or lead.entries is None:
            return False
        if lead.bound.kind is BoundKind.FIXED_SLOTS:
            return lead.entries == lead.bound.entries
        return (
            lead.bound.kind is BoundKind.EXPIRY or lead.entries <= limit.OVER_BOUND * lead.bound.entries + 1
        )

    def is_still_filling(self, lead: Lead, trend: Trend) -> bool:
        assert lead.bound
        if lead.bound.kind is BoundKind.FIXED_SLOTS:
            return self.memory.rising and self.steps_to_fill(lead) > self.steps
        moving = trend.rising or trend.spread > limit.SAWTOOTH_SHARE * lead.bound.entries
        return moving or lead.bound.kind is BoundKind.EXPIRY

    def steps_to_fill(self, lead: Lead) -> float:
        """From the start of the run."""
        assert lead.bound
        rate = lead.finding.entries_per_step * lead.watched_share
        if rate <= 0:
            return math.inf
        if lead.bound.kind is BoundKind.FIXED_SLOTS:
            return lead.bound.entries / rate
        # One that is emptied when full starts again, though its first filling is what counts.
        at_most = (max(lead.bound.entries - (lead.entries or 0), 0)) / rate + self.steps
        return min(self.filled_at(lead), lead.bound.entries / rate, at_most)

    def status_by_length(self, lead: Lead, trend: Trend) -> Status:
        first_rate, followed_steps = self.first_rates[lead.column], self.steps - lead.found_at
        has_faded = not lead.resource and self.has_faded(lead, trend)
        if (
            has_faded
            and (trend.slope < limit.SPENT_RATE or not trend.rising)
            and followed_steps * first_rate >= limit.EXPECTED_ENTRIES
        ):
            return Status.STOPPED
        if trend.rising and trend.rise >= limit.FEWEST_ENTRIES:
            is_exact = trend.rise >= limit.MANY_ENTRIES
            return Status.SLOWING if (trend.slowing if is_exact else has_faded) else Status.GROWING
        if lead.resource or (trend.gain <= 0 and followed_steps * first_rate >= limit.EXPECTED_ENTRIES):
            return Status.STOPPED
        return Status.OPEN

    def has_faded(self, lead: Lead, trend: Trend) -> bool:
        """By the step and by the second, since snapshots slow the steps, and not the program's timers."""
        per_step = trend.slope / max(self.first_rates[lead.column], 1e-12)
        per_second = per_step * self.pace * lead.seconds / lead.steps if self.last(column.BACKGROUND) else 0
        return max(per_step, per_second) < limit.FADED_RATIO

    def assess_unfollowed(self, lead: Lead) -> tuple[Status | None, Lead]:
        if self.is_within_bound(lead):
            return Status.FILLING, lead
        if lead.is_repeated and self.memory.high >= limit.MOST * lead.finding.bytes_per_step:
            return Status.GROWING, replace(lead, gained=max(lead.count, limit.SURE_ENTRIES))
        if lead.entries is None or not lead.finding.is_held:
            return None, lead
        # A container that had grown at this rate all along would hold about this much.
        rate = self.first_rates[lead.column]
        has_kept_pace = math.isclose(lead.entries, rate * lead.found_at, rel_tol=limit.SLIGHT_SLOWING / 2)
        steady = self.memory.rising and (has_kept_pace or not self.memory.slowing)
        if steady and lead.entries * limit.HISTORY_RATIO >= rate * self.steps:
            return Status.GROWING, replace(lead, gained=lead.entries)
        samples_since = len(self.samples[column.STEP]) - bisect_left(self.samples[column.STEP], lead.found_at)
        # The probe cannot read every container's length.
        return Status.OPEN if samples_since < limit.FEWEST_POINTS else Status.UNSUPPORTED, lead

    def weigh(self, lead: Lead) -> None:
        """New objects may only have replaced old ones, so they count as far as growth is left to explain."""
        slope, left, claimed = self.memory.slope, self.unexplained, lead.finding.bytes_per_step
        for index, thread in enumerate(self[Status.GROWING]):
            if thread.finding.mechanism == "thread" and comes_with(thread.finding, lead.finding):
                self[Status.GROWING][index] = with_bytes(thread, bytes_of([thread]) + min(claimed, left))
                return
        if self.is_frequent(lead):
            is_held_chain = lead.is_chain and lead.finding.is_held and claimed < limit.CHAIN_EXCESS * slope
            needed = 0 if is_held_chain else claimed * limit.SUPPORT
        elif lead.count >= limit.FEWEST_ENTRIES or not lead.only_hidden:
            needed = max(claimed, slope) * limit.SUPPORT if claimed >= left * limit.SUPPORT else math.inf
        else:
            needed = slope * limit.SOLE_SUPPORT if claimed >= left * limit.MOST else math.inf
        is_notable = (
            claimed >= limit.SMALLEST_SHARE * slope
            if lead.finding.is_held
            else min(claimed, left) >= limit.SMALLEST_UNHELD_SHARE * slope
        )
        if self.memory.rising and left >= needed and is_notable:
            self[Status.INFERRED].append(with_bytes(lead, min(claimed, left) if needed else claimed))
        else:
            self[Status.UNSUPPORTED].append(lead)

    @staticmethod
    def is_frequent(lead: Lead) -> bool:
        """Most steps left one."""
        return lead.count >= max(limit.FEWEST_ENTRIES, lead.steps * limit.MOST)

    def leads(self, *statuses: Status) -> list[Lead]:
        """Those that the case does not accept."""
        found = (lead for status in statuses for lead in self[status])
        return [lead for lead in found if not is_accepted(lead.finding, self.plan.accept)]

    @property
    def is_rate_settling(self) -> bool:
        """A notable part of the rise went into holders that have since stopped, or may be about to."""
        full = [lead for lead in self.leads(Status.FILLING) if self.filled_at(lead) < math.inf]
        passing = sum(
            self.trend(lead.column).rise * lead.finding.bytes_per_step / lead.finding.entries_per_step
            for lead in (*full, *self.leads(Status.SLOWING, Status.STOPPED))
            if lead.finding.entries_per_step > 0
        )
        return passing >= limit.PASSING_SHARE * self.memory.rise > 0

    @property
    def accepted(self) -> list[Lead]:
        active = (*self[Status.GROWING], *self[Status.SLOWING], *self[Status.INFERRED])
        return [lead for lead in active if is_accepted(lead.finding, self.plan.accept)]

    @property
    def excused(self) -> list[Lead]:
        """They still grow, and that is no leak."""
        return [*self[Status.FILLING], *self.accepted]

    @property
    def allowed(self) -> float:
        """The growth that those and the budget account for, at most."""
        return bytes_of(self.excused) * (1 + limit.ESTIMATE_ERROR) + self.plan.budget

    @property
    def explained(self) -> float:
        active = (Status.GROWING, Status.FILLING, Status.SLOWING, Status.INFERRED)
        return bytes_of(lead for status in active for lead in self[status])

    @property
    def unexplained(self) -> float:
        return max(self.memory.slope - self.explained, 0)

    @property
    def unexcused_resources(self) -> dict[str, Trend]:
        excused = {lead.finding.mechanism for lead in self.excused}
        if "task" in excused:  # a sleeping task has a timer
            excused.add("timer")
        excused -= {lead.finding.mechanism for lead in self.leads(Status.GROWING)}
        return {name: trend for name, trend in self.resources.items() if MECHANISMS.get(name) not in excused}

    @property
    def rising_resources(self) -> dict[str, Trend]:
        trends = self.unexcused_resources.items()
        return {name: trend for name, trend in trends if trend.rising and trend.rise >= limit.FEWEST_ENTRIES}

    @property
    def is_still(self) -> bool:
        """Not one object can have been added unseen."""
        return self.live.spread <= limit.STILL_BYTES
