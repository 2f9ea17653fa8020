"""The figures and series that pages read from a run."""

from __future__ import annotations

from itertools import groupby, repeat

from leakbook.model.results import Result
from leakbook.model.run import Run, Table
from leakbook.model.units import amount, size


def unit_of(run: Run) -> str:
    """What the run's rate is counted in."""
    return "run" if run.is_command else "step"


def axis_names(run: Run) -> tuple[str, str]:
    return ("Seconds", "RSS gained") if run.is_command else ("Steps", "Live memory gained")


def traces(table: Table, meter: str) -> list[tuple[list[float], list[float]]]:
    """Seconds, and the bytes gained by then: one trace, or one for each run of a whole command."""
    seconds, values = table.get("seconds", []), table.get(meter, [])
    rows = zip(table.get("run", repeat(1)), seconds, values, strict=False)
    runs = [list(each) for _, each in groupby(rows, key=lambda row: row[0])]
    return [([row[1] for row in each], [row[2] - each[0][2] for row in each]) for each in runs]


def growth_series(run: Run) -> tuple[list[float], list[float]]:
    """Steps, and the bytes gained by each. A library's own mappings count if the verdict counted them."""
    if run.is_command:
        return [([], []), *traces(run.samples, "rss")][-1]
    steps, live = run.samples.get("step", []), run.samples.get("live", [])
    judged = [index for index, step in enumerate(steps) if step >= run.result.judged_from]

    def misfit(values: list[float]) -> float:
        first, last = judged[0], judged[-1]
        return abs(values[last] - values[first] - run.result.bytes_per_step * (steps[last] - steps[first]))

    if run.result.verdict == "leak" and judged:
        others = [run.samples[meter] for meter in ("mapped", "outside") if meter in run.samples]
        totals = [list(map(sum, zip(live, other, strict=True))) for other in others]
        live = min([live, *(total for total in totals if misfit(total) < misfit(live) / 4)], key=misfit)
    return steps, [value - live[0] for value in live]


def rate(result: Result) -> str:
    """7.2 kB, or 0 B for what is lost in rounding."""
    return size(result.bytes_per_step if abs(result.bytes_per_step) >= 0.05 else 0)


def interval(result: Result) -> str:
    return " to ".join(size(round(end, 1)) for end in result.interval)


def signed(count: float) -> str:
    return "+" * (count > 0) + amount(count)
