"""The figures and series that pages read from a run."""

from collections.abc import Iterable
from itertools import groupby, repeat

import numpy as np

from leakbook.model.results import Finding
from leakbook.model.run import Run
from leakbook.model.samples import PAGE_METERS, Table
from leakbook.model.units import size

SMALLEST_RATE = 0.05
"""In bytes. Less rounds to nothing at one decimal."""


def has_steps(run: Run) -> bool:
    """A whole command has none. This is the only place where pages ask."""
    return not run.is_command


def unit_of(run: Run) -> str:
    """What the run's length is counted in."""
    return "step" if has_steps(run) else "run"


def per(run: Run | None = None) -> str:
    """What follows every rate on a page. Monitoring records and bisections have no run at hand."""
    if run and run.result.follows_clock:
        return "per second"
    return f"per {unit_of(run) if run else 'step'}"


def steps_per_unit(run: Run) -> float:
    """Turns a rate per step into one per whatever `per` says."""
    result = run.result
    return (result.bytes_per_second or 0) / result.bytes_per_step if result.follows_clock else 1


def axis_names(run: Run) -> tuple[str, str]:
    return ("Steps", "Live memory gained") if has_steps(run) else ("Seconds", "RSS gained")


def traces(table: Table, meter: str, axis: str = "seconds") -> list[tuple[list[float], list[float]]]:
    """The axis, and the bytes gained by then: one trace, or one for each run of a whole command."""
    rows = zip(table.get("run", repeat(1)), table.get(axis, []), table.get(meter, []), strict=False)
    runs = [list(each) for _, each in groupby(rows, key=lambda row: row[0])]
    return [([row[1] for row in each], [row[2] - each[0][2] for row in each]) for each in runs]


def shared_steps(runs: Iterable[Run]) -> float | None:
    """How many steps all of these profiles cover. None if one has only seconds, as a whole command does."""
    ends = [run.curve["step"][-1] if "step" in run.curve else None for run in runs]
    return None if None in ends else min(filter(None, ends), default=None)


def heap_gain(run: Run, steps: float | None) -> float:
    """By the profiler, over its first so many steps, or over all of its last trace."""
    axis, gains = traces(run.curve, "heap", "step" if steps else "seconds")[-1]
    return float(np.interp(steps, axis, gains)) if steps else gains[-1]


def growth_series(run: Run) -> tuple[list[float], list[float]]:
    """Steps, and the bytes gained by each. A library's own mappings count if the verdict counted them."""
    if not has_steps(run):
        return [([], []), *traces(run.samples, "rss")][-1]
    steps, live = run.samples.get("step", []), run.samples.get("live", [])
    judged = [index for index, step in enumerate(steps) if step >= run.result.judged_from]

    def misfit(values: list[float]) -> float:
        first, last = judged[0], judged[-1]
        return abs(values[last] - values[first] - run.result.bytes_per_step * (steps[last] - steps[first]))

    if run.result.verdict == "leak" and judged:
        others = [run.samples[meter] for meter in PAGE_METERS if meter in run.samples]
        totals = [list(map(sum, zip(live, other, strict=True))) for other in others]
        live = min([live, *(total for total in totals if misfit(total) < misfit(live) / 4)], key=misfit)
    return steps, [value - live[0] for value in live]


def rate(run: Run, finding: Finding | None = None) -> str:
    """7.2 kB, or 0 B for what is lost in rounding. Of the whole run, or of one of its findings."""
    count = (finding or run.result).bytes_per_step * steps_per_unit(run)
    return size(count if abs(count) >= SMALLEST_RATE else 0)


def rate_per(run: Run) -> str:
    """7.2 kB per step"""
    return f"{rate(run)} {per(run)}"


def interval(run: Run) -> str:
    return " to ".join(size(round(end * steps_per_unit(run), 1)) for end in run.result.interval)
