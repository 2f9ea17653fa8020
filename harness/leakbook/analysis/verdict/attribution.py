"""Sets the leads against the whole run: which go on growing, which have stopped, and what they leave over."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict.trend import FEWEST_POINTS, Trend, fit
from leakbook.model.results import RESOURCES, Finding
from leakbook.model.run import Plan, Table

WARM_UP_SHARE = 0.4
COARSE_METERS = ("mapped", "outside")
COARSE_RISE = 1 << 20
FEWEST_RESOURCES = 3
SMALLEST_SHARE = 0.01
ESTIMATE_ERROR = 0.15
"""How far a finding's bytes may be from the truth."""


@dataclass(frozen=True)
class Filling:
    """A bounded container that has not yet been seen to stop."""

    lead: Lead
    entries: float
    steps_left: float


def window_start(samples: Table, leads: Sequence[Lead], restart: float) -> float:
    """The last three fifths of the run, or less where a cache was filling or the probe stirred the heap."""
    steps = samples["step"]
    marks = [restart]
    for lead in leads:
        lengths = zip(steps, samples.get(lead.column, ()), strict=False)
        full = next((step for step, length in lengths if lead.bound and length >= lead.bound), math.inf)
        marks += [full] if full * 1.5 <= steps[-1] else []
    return max(min(WARM_UP_SHARE * steps[-1], steps[max(0, len(steps) - 8)]), *marks)


def is_accepted(finding: Finding, accept: Sequence[str]) -> bool:
    """By its fingerprint, its whole name, or the end of its holder from any dot."""
    return any(
        name in (finding.fingerprint, finding.name) or finding.name.endswith("." + name.removeprefix("."))
        for name in accept
    )


def comes_with(thread: Finding, other: Finding) -> bool:
    """What the system keeps for each thread, and what its frames have in hand."""
    in_hand = not other.is_held and any(
        thread.holder == f"thread {frame.function}" for frame in other.allocated_at[-1:]
    )
    return in_hand or thread.stored_at in other.allocated_at


def scaled(finding: Finding, factor: float) -> Finding:
    return replace(
        finding,
        bytes_per_step=finding.bytes_per_step * factor,
        entries_per_step=finding.entries_per_step * factor,
        objects_per_step={name: rate * factor for name, rate in finding.objects_per_step.items()},
    )


class Reading:
    def __init__(self, samples: Table, leads: Sequence[Lead], plan: Plan, restart: float = 0) -> None:
        self.samples, self.plan = samples, plan
        self.steps = int(samples["step"][-1])
        self.start = window_start(samples, leads, restart)
        self.points = sum(step >= self.start for step in samples["step"])
        self.resources = {name: self.trend(name) for name in RESOURCES}
        self.coarse = [] if self.resources["threads"].rise > 0 else list(map(self.trend, COARSE_METERS))
        self.memory = self.total_memory()

        self.certain: list[Finding] = []
        """Their holders were seen to grow throughout."""
        self.likely: list[Finding] = []
        self.filling: list[Filling] = []
        self.stopped: list[Lead] = []
        self.slowing: list[Lead] = []
        self.lead_rates: Counter[str] = Counter()
        for lead in leads:
            self.lead_rates[lead.column] += lead.finding.entries_per_step  # type: ignore[assignment]
        doubtful = [lead for lead in leads if lead.only_hidden or not self.settles(lead)]
        for lead in sorted(doubtful, key=lambda lead: (lead.count < 3, lead.only_hidden)):
            self.weigh(lead)

    def trend(self, column: str) -> Trend:
        values = self.samples.get(column)
        return fit(self.samples["step"], values, self.start) if values else Trend()

    def total_memory(self) -> Trend:
        """The allocator's count, plus a library's own memory where that clearly grows."""
        live = self.trend("live")
        growing = [trend for trend in self.coarse if trend.rising and trend.rise >= COARSE_RISE]
        other = max(growing, key=lambda trend: trend.slope, default=None)
        if other is None or other.slope < live.slope / 2:
            return live
        parts = zip((live.slope, live.low, live.high), (other.slope, other.low, other.high), strict=True)
        slope, low, high = map(sum, parts)
        return Trend(slope, low, high, live.rise + other.rise, other.fading)

    def is_followed(self, lead: Lead) -> bool:
        recent = self.samples.get(lead.column, [])[-self.points :]
        return sum(not math.isnan(length) for length in recent) >= max(FEWEST_POINTS, self.points / 2)

    def settles(self, lead: Lead) -> bool:
        """Files it by its holder's length, if that is known."""
        finding, entries, memory = lead.finding, lead.entries, self.memory
        trend = self.trend(lead.column) if self.is_followed(lead) else None
        if trend:
            entries = int(next(each for each in reversed(self.samples[lead.column]) if not math.isnan(each)))
            if trend.rising and self.lead_rates[lead.column] > 0:
                finding = scaled(finding, trend.slope / self.lead_rates[lead.column])
            lead = replace(lead, finding=finding, entries=entries)

        if trend and not (trend.rising and trend.rise >= FEWEST_RESOURCES):
            self.stopped.append(lead)
        elif lead.bound and entries is not None and entries <= 2 * lead.bound:
            left = max(lead.bound - entries, 0) / max(finding.entries_per_step, 1e-9)
            self.filling.append(Filling(lead, entries, left))
        elif trend and trend.fading:
            self.slowing.append(lead)
        elif trend:
            self.certain.append(finding)
        elif entries is None or not finding.is_held:
            return False
        # A container that had grown at this rate all along would hold this much.
        elif memory.rising and not memory.fading and entries >= finding.entries_per_step * self.steps / 3:
            self.certain.append(finding)
        return True

    def weigh(self, lead: Lead) -> None:
        """New objects may only have replaced old ones, so they count as far as growth is left to explain."""
        slope, left, claimed = self.memory.slope, self.unexplained, lead.finding.bytes_per_step
        for index, thread in enumerate(self.certain):
            if thread.mechanism == "thread" and comes_with(thread, lead.finding):
                more = min(claimed, left)
                self.certain[index] = replace(thread, bytes_per_step=thread.bytes_per_step + more)
                return
        if lead.count >= max(3, lead.steps / 2):
            is_chain = lead.link and lead.finding.is_held and claimed < 4 * slope
            needed = 0 if is_chain else claimed * 0.3
        elif lead.count >= 3 or not lead.only_hidden:
            needed = max(claimed, slope) * 0.3 if claimed >= left * 0.3 else math.inf
        else:
            needed = slope * 0.8 if claimed >= left / 2 else math.inf
        if self.memory.rising and left >= needed and claimed >= SMALLEST_SHARE * slope:
            self.likely.append(
                replace(lead.finding, bytes_per_step=min(claimed, left) if needed else claimed)
            )

    @property
    def bounded_bytes(self) -> float:
        return sum(each.lead.finding.bytes_per_step for each in self.filling)

    @property
    def explained(self) -> float:
        return self.bounded_bytes + sum(each.bytes_per_step for each in (*self.certain, *self.likely))

    @property
    def unexplained(self) -> float:
        return max(self.memory.slope - self.explained, 0)

    @property
    def accepted(self) -> list[Finding]:
        return [each for each in (*self.certain, *self.likely) if is_accepted(each, self.plan.accept)]

    def unaccepted(self, findings: Sequence[Finding]) -> list[Finding]:
        return [each for each in findings if not is_accepted(each, self.plan.accept)]

    @property
    def excused(self) -> float:
        """The growth that caches, accepted leaks and the budget account for, at most."""
        known = self.bounded_bytes + sum(each.bytes_per_step for each in self.accepted)
        return known * (1 + ESTIMATE_ERROR) + self.plan.budget

    @property
    def rising_resources(self) -> dict[str, Trend]:
        mechanisms = {"fds": "descriptor", "threads": "thread", "tasks": "task", "timers": "timer"}
        accepted = {each.mechanism for each in self.accepted}
        accepted |= {"timer"} if "task" in accepted else set()  # a sleeping task has a timer
        accepted -= {each.mechanism for each in self.unaccepted(self.certain)}
        return {
            name: trend
            for name, trend in self.resources.items()
            if trend.rising and trend.rise >= FEWEST_RESOURCES and mechanisms[name] not in accepted
        }

    @property
    def is_still(self) -> bool:
        """Nothing moves at all, so that more steps would show no more."""
        coarse = all(trend.rise <= 8192 or trend.slope < 4 for trend in self.coarse)
        counters = all(trend.rise <= 0 for trend in self.resources.values())
        return coarse and counters and (self.memory.within(0.2) or self.memory.high <= self.plan.budget > 0)
