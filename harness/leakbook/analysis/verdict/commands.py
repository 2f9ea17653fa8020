"""Whether a whole command's memory levels off. With no steps to count, this is weak evidence."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal

from leakbook.analysis.sites import fingerprint
from leakbook.analysis.verdict.trend import fit
from leakbook.model.results import Finding, Result, Stack
from leakbook.model.run import Table
from leakbook.model.units import amount, size

Shape = Literal["level", "rising", "unclear", "brief"]

JUDGED_FROM, JUDGED_UNTIL = 0.45, 0.9
"""Shares of a run. Before, it warms up; after, it shuts down."""
FEWEST_SECONDS, FEWEST_SAMPLES = 0.6, 8
LEVEL_BYTES, LEVEL_SHARE = 500_000, 0.01
RISING_BYTES, RISING_SHARE = 2_000_000, 0.04
SMALLEST_SHARE, MOST_FINDINGS = 0.15, 3
WEAKER = "This is weaker evidence than a loop of steps: RSS hides small leaks, and rises with any cache."
LOOP_IT = (
    "Loop one unit of its work as a scenario, a pytest node id or a server, to see what holds the memory."
)


@dataclass(frozen=True)
class Lap:
    """What one run's memory did in its judged part."""

    shape: Shape
    gain: float = 0.0
    rate: float = 0.0
    """Per second."""
    peak: float = 0.0


def lap(table: Table, run: float, column: str) -> Lap:
    rows = zip(table["run"], table["seconds"], table[column], strict=True)
    points = [(seconds, value) for number, seconds, value in rows if number == run]
    length = points[-1][0] if points else 0
    window = [point for point in points if JUDGED_FROM * length <= point[0] <= JUDGED_UNTIL * length]
    if length < FEWEST_SECONDS or len(window) < FEWEST_SAMPLES:
        return Lap("brief")
    seconds, values = zip(*window, strict=True)
    trend, typical = fit(seconds, values), median(values)
    gain = max(trend.rise, trend.slope * (seconds[-1] - seconds[0]))
    shape: Shape = "unclear"
    if gain <= max(LEVEL_BYTES, LEVEL_SHARE * typical):
        shape = "level"
    elif trend.rising and trend.slope > trend.high / 2 and gain >= max(RISING_BYTES, RISING_SHARE * typical):
        shape = "rising"
    return Lap(shape, gain, trend.slope, max(values))


def is_import(stack: Stack) -> bool:
    return any(frame.file.startswith("<frozen importlib") for frame in stack)


def judge_runs(samples: Table, curve: Table, at_peak: Sequence[tuple[Stack, int]]) -> Result:
    """`curve` is the profiler's, and `at_peak` what it saw in use at the most. Both may be empty."""
    runs = sorted(set(samples["run"]))
    laps = [lap(samples, run, "rss") for run in runs]
    heaps = [lap(curve, run, "heap") for run in runs] if curve else []
    shapes, gains = {each.shape for each in laps}, [each.gain for each in laps]
    every = f"in all {len(runs)} runs" if runs[1:] else "in its one run"
    importing = sum(count for stack, count in at_peak if is_import(stack)) > sum(c for _, c in at_peak) * 0.8

    unsure = Result("inconclusive", "", len(runs), median(gains), (min(gains), max(gains)), try_next=LOOP_IT)
    if "brief" in shapes:
        reason = (
            f"The command ends within {amount(max(samples['seconds']))} s, too soon to see if RSS levels off."
        )
        result = replace(unsure, reason=reason)
    elif shapes == {"level"} and not (heaps and all(each.shape == "rising" for each in heaps)):
        reason = f"RSS levels off at {size(median(each.peak for each in laps))} {every}."
        result = replace(unsure, verdict="no-leak", reason=reason, try_next=None)
    elif shapes == {"level"}:
        result = replace(unsure, reason=f"RSS levels off, but the heap is still rising {every}.")
    elif shapes == {"rising"} and not importing:
        rate = size(median(each.rate for each in laps))
        reason = f"RSS does not level off: it is still rising by {rate} per second {every}."
        result = replace(
            unsure, verdict="leak", reason=reason, findings=largest_sites(at_peak, median(gains))
        )
    else:
        how = "while modules are still being imported" if importing else "but not steadily in every run"
        result = replace(
            unsure, reason=f"RSS does not clearly level off: it gains up to {size(max(gains))}, {how}."
        )
    return replace(result, reason=f"{result.reason} {WEAKER}")


def largest_sites(at_peak: Sequence[tuple[Stack, int]], gain: float) -> tuple[Finding, ...]:
    """The functions that had allocated the most. Who holds that memory is not known."""
    stacks: dict[str, Stack] = {}
    counts: Counter[str] = Counter()
    for stack, count in sorted(at_peak, key=lambda pair: -pair[1]):
        site = next((frame for frame in stack if frame.origin != "runtime"), None)
        if site and not is_import(stack):
            name = f"memory from {site.function} in {site.file}"
            stacks.setdefault(name, stack)
            counts[name] += count
    shares = [(name, count / counts.total()) for name, count in counts.most_common(MOST_FINDINGS)]
    about = ("allocation", "find its holder first: a whole run does not show that", "memory")
    return tuple(
        Finding(name, (), fingerprint(name), *about, gain * share, {}, share=share, allocated_at=stacks[name])
        for name, share in shares
        if share >= SMALLEST_SHARE
    )
