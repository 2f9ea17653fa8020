"""Leak, no leak or not yet known, for one process. docs/watch.md says the same in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict import thresholds as usual
from leakbook.analysis.verdict.attribution import bytes_of, scaled
from leakbook.analysis.verdict.live import thresholds as limit
from leakbook.analysis.verdict.live.series import Series, busy_seconds, rate_between_collections, series_of
from leakbook.analysis.verdict.rule import Ruling
from leakbook.model import recording
from leakbook.model import samples as column
from leakbook.model.recording import RecordedProcess

RESOURCES = ("fds", "threads", "tasks", "timers")
COMPARED_CENSUSES = 2


@dataclass(frozen=True)
class Followed:
    """A holder, with its rates for one entry."""

    lead: Lead
    column: str
    is_weak: bool = False
    """Its entries may go with the next collection."""


def is_schedulers(lead: Lead) -> bool:
    """One of the runtime's own lists of what is running."""
    return lead.finding.path[0].partition(".")[0].lstrip("_") in ("asyncio", "threading")


class Judgement:
    """What one process's samples say of each holder, each resource and its memory.

    Memory counts from the second census on, since the first two leave something of their own behind.
    """

    def __init__(self, process: RecordedProcess, followed: Sequence[Followed]) -> None:
        self.process, self.samples, self.followed = process, process.samples, followed
        censuses = self.samples.get(recording.CENSUSES, [])
        self.first_row = sum(each < COMPARED_CENSUSES for each in censuses)
        self.busy = busy_seconds(self.samples)
        self.compared = (
            busy_seconds(self.samples, censuses.count(0), censuses.index(censuses[-1]) + 1) if censuses else 0
        )
        self.live = series_of(self.samples, column.LIVE, self.first_row, is_exact=False)
        self.pages = series_of(self.samples, column.OUTSIDE, self.first_row, is_exact=False)
        self.objects = series_of(self.samples, recording.OBJECTS, self.first_row, is_exact=False)
        self.resources = {name: series_of(self.samples, name, self.first_row) for name in RESOURCES}
        self.series: dict[str, Series] = {}
        self.filling: list[Lead] = []
        self.stopped: list[Lead] = []
        rulings = [(each, self.judge_holder(each)) for each in followed]
        # What a weak table lists is kept by the holder that leaks, if there is one.
        has_strong = any(ruling and not each.is_weak for each, ruling in rulings)
        self.holders = [ruling for each, ruling in rulings if ruling and not (each.is_weak and has_strong)]
        if any(each.lead and each.lead.resource for each in self.holders):
            self.holders = [each for each in self.holders if each.lead and not is_schedulers(each.lead)]
        growths = [*self.holders, *self.growing_resources(), *self.growing_memory()]
        leak = next((each for each in growths if each.verdict == "leak"), None)
        self.ruling = (
            leak
            or max(growths, key=lambda each: bytes_of(filter(None, [each.lead])), default=None)
            or self.without_growth()
        )

    def last(self, name: str) -> float:
        return next((each for each in reversed(self.samples.get(name, ())) if each >= 0), 0)

    def leads(self, verdict: str) -> list[Lead]:
        return [each.lead for each in self.holders if each.lead and each.verdict == verdict]

    @property
    def has_collected(self) -> bool:
        """So what has risen meanwhile is no garbage."""
        counts = [
            each for each in self.samples.get(recording.COLLECTIONS, [])[self.first_row :] if each >= 0
        ] or [0]
        return counts[-1] - counts[0] >= limit.FEWEST_COLLECTIONS or bool(self.last(column.COLLECTOR_OFF))

    def judge_holder(self, followed: Followed) -> Ruling | None:
        series = self.series[followed.lead.name] = series_of(self.samples, followed.column)
        gain = series.shape.rise if series.is_long_enough else series.last - series.first
        finding = scaled(followed.lead.finding, max(series.per_second, 0))
        lead = replace(followed.lead, finding=finding, entries=round(series.last), gained=gain)
        is_rising = gain >= usual.FEWEST_ENTRIES and (series.shape.rising or not series.is_long_enough)
        if lead.bound and series.last <= usual.OVER_BOUND * lead.bound.entries + 1:
            (self.filling if is_rising else self.stopped).append(lead)
            return None
        if series.is_long_enough and (series.falls > 1 or series.shape.gain < usual.FEWEST_ENTRIES):
            self.stopped.append(lead)
            return None
        if not series.is_long_enough and not is_rising:
            return None
        if (
            not (is_rising and series.is_long_enough)
            or series.falls
            or gain < self.enough_entries(lead, series)
        ):
            return Ruling("inconclusive", "too short to accuse", lead)
        return self.doubt_about(lead, followed, series) or Ruling("leak", "holder", lead)

    def enough_entries(self, lead: Lead, series: Series) -> float:
        """A few new entries in a holder that already had many may be the last, rare keys of a finite set."""
        lifetime = series.per_second * (self.process.age + self.process.seconds)
        if series.last > usual.HISTORY_RATIO * lifetime:
            return usual.MANY_ENTRIES
        return limit.MANY_RESOURCES if lead.resource else usual.SURE_ENTRIES

    def doubt_about(self, lead: Lead, followed: Followed, series: Series) -> Ruling | None:
        if series.slowing:
            return Ruling("inconclusive", "slowing", lead)
        if lead.hints and not lead.resource:
            return Ruling("inconclusive", "eviction not seen", lead, hint=lead.hints[0])
        if self.waits_for_timers(lead, series):
            return Ruling("inconclusive", "eviction not seen", lead, meter="timers")
        if lead.is_backlog:
            return Ruling("inconclusive", "backlog", lead)
        if followed.is_weak and not self.has_collected:
            return Ruling("inconclusive", "uncollected", lead)
        # With no storing line there is no code to read for a bound.
        if not lead.stack and not self.is_beyond_a_cache(self.live, limit.UNHELD_BYTES):
            return Ruling("inconclusive", "no holder", lead)
        return None

    def waits_for_timers(self, lead: Lead | None, series: Series) -> bool:
        """About one timer is set for each entry, and the watch has been too short to see them fire."""
        timers = self.resources["timers"]
        if lead and lead.resource == "tasks" and not timers.last:  # this event loop does not list them
            return any(frame.function == "sleep" for frame in lead.stack[:1])
        is_alike = timers.shape.rising and timers.per_second >= usual.MOST * series.per_second
        return is_alike and self.last(recording.LONGEST_TIMER) > usual.MOST * series.seconds

    def growing_resources(self) -> Iterator[Ruling]:
        named = {each.lead.resource for each in self.holders if each.lead}
        for name, series in self.resources.items():
            if name in named or not series.shape.rising or series.shape.gain < usual.FEWEST_ENTRIES:
                continue
            if series.slowing:
                yield Ruling("inconclusive", "slowing", meter=name)
            elif name != "fds" and self.waits_for_timers(None, series):
                yield Ruling("inconclusive", "eviction not seen", meter=name)
            elif series.is_long_enough and series.shape.rise >= limit.MANY_RESOURCES and not self.holders:
                yield Ruling("leak", "resource", meter=name)
            else:
                yield Ruling("inconclusive", "too short to accuse", meter=name)

    @staticmethod
    def is_beyond_a_cache(series: Series, least: float) -> bool:
        return series.is_steady and series.shape.rise >= least and series.seconds >= limit.UNHELD_SECONDS

    @property
    def allowed(self) -> float:
        """The bytes a second that the caches which are filling may account for."""
        return bytes_of(self.filling) * (1 + limit.SIZE_ERROR)

    def growing_memory(self) -> Iterator[Ruling]:
        """The growth that no holder accounts for."""
        explained = bool(self.holders or self.filling)
        for name, series, least in (
            (column.LIVE, self.live, limit.UNHELD_BYTES),
            (column.OUTSIDE, self.pages, limit.UNHELD_PAGE_BYTES),
        ):
            is_heap, shape = name == column.LIVE, series.shape
            noise = (
                usual.PAGE_CREEP_BYTES
                if is_heap and shape.low > 0
                else usual.PAGE_NOISE_BYTES * (1 if shape.rising else usual.FINAL_PAGE_NOISE)
            )
            if shape.gain < noise or series.per_second <= self.allowed:
                continue
            has_more_objects = self.objects.shape.gain > usual.MANY_ENTRIES and not self.objects.slowing
            may_be_garbage = has_more_objects and not self.has_collected
            if self.is_beyond_a_cache(series, least) and not (explained or may_be_garbage):
                yield Ruling("leak", "memory", meter=name)
            else:
                yield Ruling("inconclusive", "no holder" if is_heap else "pages", meter=name)

    @property
    def creeps(self) -> bool:
        """Too little to stand out from the garbage, but there after each collection, or in the objects."""
        if self.filling:
            return False
        floors_rise = rate_between_collections(self.samples, self.first_row) >= limit.CREEP_RATE
        return floors_rise or (self.objects.is_steady and self.objects.shape.gain >= limit.CREEP_OBJECTS)

    def without_growth(self) -> Ruling:
        if self.process.ending in ("memory", "failure"):
            return Ruling("inconclusive", "limit")
        if self.busy < min(limit.CLEAN_SECONDS, usual.MOST * self.process.seconds):
            return Ruling("inconclusive", "idle")
        is_covered = self.compared >= usual.MOST * limit.CLEAN_SECONDS and self.live.is_long_enough
        needed = limit.CLEAN_SECONDS * (limit.COARSE_MULTIPLE if self.last(column.COARSE_METER) else 1)
        if self.busy < needed or not is_covered:
            return Ruling("inconclusive", "too short to clear")
        if self.creeps:
            return Ruling("inconclusive", "no holder", meter=column.LIVE)
        hidden = self.live.trend.high * self.live.seconds
        if hidden - self.allowed * self.live.seconds > max(
            limit.NOISY_SHARE * self.live.last, usual.UNHELD_BYTES
        ):
            return Ruling("inconclusive", "noise")
        return Ruling("no-leak", "excused" if self.filling else "level")
