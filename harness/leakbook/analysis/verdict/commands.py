"""The rule for whole commands, which have no steps and no holders: only the trend of their RSS."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from statistics import median

from leakbook.analysis.sites import fingerprint
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.trend import fit
from leakbook.model import samples as column
from leakbook.model.results import Finding, Result, Stack
from leakbook.model.samples import Table
from leakbook.model.units import amount, size

RUN = "run"
UNSEEN_RSS = "unseen rss"
"""Of the processes whose imports cannot be seen."""
IMPORTS = "imports"
"""How many modules the others have begun to import so far."""
SMALLEST_SITE_SHARE, MOST_FINDINGS = 0.15, 3
WEAKER = "This is weaker evidence than a loop of steps: RSS hides small leaks, and rises with any cache."
LOOP_IT = (
    "Loop one unit of its work as a scenario, a pytest node id or a server, to see what holds the memory."
)


class Shape(Enum):
    LEVEL = auto()
    RISING = auto()
    IMPORTING = auto()
    """It rises while modules are imported."""
    STARTING = auto()
    """It rises in a run that may be all start-up."""
    UNCLEAR = auto()
    BRIEF = auto()


@dataclass(frozen=True)
class RunTrend:
    """What one run's memory did in its judged part."""

    shape: Shape
    gain: float = 0.0
    rate: float = 0.0
    """Per second."""
    peak: float = 0.0
    seconds: float = 0.0


def judged_part(table: Table, run: float) -> Table:
    rows = [row for row, number in enumerate(table[RUN]) if number == run]
    length = table[column.SECONDS][rows[-1]] if rows else 0
    first, last = limit.JUDGED_FROM * length, limit.JUDGED_UNTIL * length
    rows = [row for row in rows if first <= table[column.SECONDS][row] <= last]
    is_long_enough = length >= limit.SHORTEST_COMMAND_SECONDS and len(rows) >= limit.BLOCKS
    return {name: [values[row] for row in rows] for name, values in table.items()} if is_long_enough else {}


def run_trend(part: Table, meter: str) -> RunTrend:
    if not part:
        return RunTrend(Shape.BRIEF)
    seconds, values = part[column.SECONDS], part[meter]
    trend, typical = fit(seconds, values), median(values)
    gain = max(trend.rise, trend.slope * (seconds[-1] - seconds[0]))
    is_steady = trend.low > 0 and trend.slope > limit.MOST * trend.high
    shape = Shape.UNCLEAR
    if gain <= max(limit.LEVEL_BYTES, limit.LEVEL_SHARE * typical):
        shape = Shape.LEVEL
    elif is_steady and gain >= max(limit.RISING_BYTES, limit.RISING_SHARE * typical):
        shape = Shape.RISING
    return RunTrend(shape, gain, trend.slope, max(values), seconds[-1] - seconds[0])


def rss_trend(part: Table, allocated: float) -> RunTrend:
    """A rise counts only with evidence that it is not start-up. `allocated` is by code other than imports."""
    trend = run_trend(part, column.RSS)
    if trend.shape is not Shape.RISING:
        return trend
    if run_trend(part, UNSEEN_RSS).gain > limit.MOST * trend.gain:
        is_long = part[column.QUIET_SECONDS][-1] >= limit.START_UP_SECONDS
        return trend if is_long else replace(trend, shape=Shape.STARTING)
    is_importing = fit(part[column.SECONDS], part[IMPORTS]).rising
    return replace(trend, shape=Shape.IMPORTING) if is_importing and allocated < trend.gain else trend


def judge_runs(samples: Table, curve: Table, at_peak: Sequence[tuple[Stack, int]]) -> Result:
    """`curve` is the profiler's, and `at_peak` what it saw at its highest. Both may be empty."""
    runs, allocated = sorted(set(samples[RUN])), sum(count for _, count in at_peak)
    trends = [rss_trend(judged_part(samples, run), allocated) for run in runs]
    heaps = {run_trend(judged_part(curve, run), "heap").shape for run in runs} if curve else set()
    shapes, gains = {each.shape for each in trends}, [each.gain for each in trends]
    every = f"in all {len(runs)} runs" if runs[1:] else "in its one run"
    result = Result(
        "inconclusive", "", len(runs), median(gains), (min(gains), max(gains)), basis="rss", try_next=LOOP_IT
    )
    if Shape.BRIEF in shapes:
        longest = amount(max(samples[column.SECONDS]))
        reason = f"The command ends within {longest} s, too soon to see if RSS levels off."
    elif shapes == {Shape.LEVEL} and heaps != {Shape.RISING}:
        peak, seconds = median(each.peak for each in trends), median(each.seconds for each in trends)
        hidden = max(limit.LEVEL_BYTES, limit.LEVEL_SHARE * peak)
        reason = (
            f"RSS levels off at {size(peak)} {every}: that rules out a gain of over {size(hidden)} in the "
            f"{amount(seconds)} s that are judged of each."
        )
        result = replace(result, verdict="no-leak", try_next=None)
    elif shapes == {Shape.LEVEL}:
        reason = f"RSS levels off, but the heap is still rising {every}."
    elif shapes == {Shape.RISING}:
        rate = median(each.rate for each in trends)
        reason = f"RSS does not level off: it is still rising by {size(rate)} per second {every}."
        findings = largest_sites(at_peak, median(gains)) if allocated >= limit.MOST * median(gains) else ()
        result = replace(result, verdict="leak", findings=findings, bytes_per_second=rate)
    else:
        how = "but not steadily in every run"
        if Shape.IMPORTING in shapes:
            how = "while modules are still being imported"
        elif Shape.STARTING in shapes:
            how = "but it ends too soon to tell that from its start-up"
        reason = f"RSS does not clearly level off: it gains up to {size(max(gains))}, {how}."
    return replace(result, reason=f"{reason} {WEAKER}")


def largest_sites(at_peak: Sequence[tuple[Stack, int]], gain: float) -> tuple[Finding, ...]:
    """The functions that had allocated the most. Who holds that memory is not known."""
    stacks: dict[str, Stack] = {}
    counts: Counter[str] = Counter()
    for stack, count in sorted(at_peak, key=lambda pair: -pair[1]):
        if site := next((frame for frame in stack if frame.origin != "runtime"), None):
            name = f"memory from {site.function} in {site.file}"
            stacks.setdefault(name, stack)
            counts[name] += count
    shares = [(name, count / counts.total()) for name, count in counts.most_common(MOST_FINDINGS)]
    about = ("allocation", "find its holder first: a whole run does not show that", "memory")
    return tuple(
        Finding(name, (), fingerprint(name), *about, gain * share, {}, share=share, allocated_at=stacks[name])
        for name, share in shares
        if share >= SMALLEST_SITE_SHARE
    )
