"""One run of one variant: is there a leak?"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from leakbook.model.results import Result, Verdict
from leakbook.model.run import Run
from leakbook.model.units import signed, size
from leakbook.render.blocks import NOTHING, Answer, Block, Group, Paragraph, Table, Tone, View, frame
from leakbook.render.inline import code, counted
from leakbook.render.series import has_steps, heap_gain, interval, per, rate, rate_per, shared_steps, unit_of
from leakbook.views.routes import routes_block

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.render.charts import Chart

TONES: dict[Verdict, Tone] = {"leak": "bad", "no-leak": "good", "inconclusive": "unsure"}
MOST_VERSIONS = 30


def subject(run: Run) -> str:
    return "The code" if run.variant == "current" else f"Variant {code(run.variant)}"


PARTIAL_HEAP = "Part of this large heap was skipped, so totals are too low, though changes are right."


def verdict_words(result: Result) -> str:
    return result.verdict.replace("-", " ")


def is_bounded(result: Result) -> bool:
    """A holder grew, and was cleared."""
    return result.verdict == "no-leak" and any(each.holder for each in result.bounded)


def verdict_answer(run: Run) -> Answer:
    result, unit = run.result, unit_of(run)
    if result.is_plain_growth:
        sentence = (
            f"{subject(run)} leaks {rate_per(run)} ({interval(run)}), "
            f"and is still growing after {counted(result.steps, unit)}."
        )
    else:
        opening = {"leak": "leaks.", "no-leak": "shows no leak.", "inconclusive": "has no verdict yet."}
        sentence = f"{subject(run)} {opening[result.verdict]} {result.reason}"
    return Answer(verdict_words(result), TONES[result.verdict], sentence, result.try_next).resting_on([run])


def verdict_table(runs: Mapping[str, Run], first_column: str = "Variant") -> Table:
    first = next(iter(runs.values()))
    rows = [
        [label, verdict_words(run.result), rate(run), interval(run), f"{run.result.steps:,}"]
        for label, run in runs.items()
    ]
    return Table(
        [first_column, "Verdict", per(first).capitalize(), "Interval", f"{unit_of(first)}s".capitalize()],
        rows,
    )


def cleared_table(result: Result) -> Table:
    rows = [
        [code(each.holder) if each.holder else "The whole heap", each.kind, each.detail]
        for each in result.bounded
    ]
    return Table(["What", "Kind", "Evidence"], rows)


def chart_title(run: Run) -> str:
    result, unit = run.result, unit_of(run)
    if result.leaks_memory:
        return f"Leak: {rate_per(run)}, still growing after {counted(result.steps, unit)}"
    state = {"leak": "resources keep growing", "inconclusive": "no verdict yet", "no-leak": "memory is level"}
    if result.verdict == "no-leak" and result.basis in ("excused", "budget"):
        state["no-leak"] = "what still grows is bounded or accepted"
    return (
        f"{verdict_words(result).capitalize()}: {state[result.verdict]} after {counted(result.steps, unit)}"
    )


def live_plot(name: str, run: Run, *others: Run) -> Chart:
    from leakbook.render.charts import growth_chart

    return growth_chart(name, chart_title(run), {each.variant: each for each in (run, *others)}, whole=True)


def heap_plot(name: str, runs: Mapping[str, Run]) -> Chart | Block:
    """Nothing, if every run ended before the profiler's turn."""
    from leakbook.render.charts import heap_chart

    profiled = {label: run for label, run in runs.items() if run.curve.get("heap")}
    if not profiled:
        return NOTHING
    on_node = next(iter(profiled.values())).provenance.runtime.lower().startswith("node")
    steps = shared_steps(profiled.values())
    changes = [heap_change(label, run, steps) for label, run in profiled.items() if run.plan.concurrency == 1]
    over = f" over {counted(round(steps), 'step')}" if steps else ""
    return heap_chart(name, f"{'V8' if on_node else 'memray'}'s heap{over}: {', '.join(changes)}", profiled)


def heap_change(label: str, run: Run, steps: float | None) -> str:
    """The profile covers the start of a run. Where that climbs and the whole run is clean, it says why."""
    from leakbook.render.charts import SMALLEST_SPAN

    gain, result = heap_gain(run, steps), run.result
    change = f"{label} {'+' if gain > 0 else ''}{size(gain)}"
    if result.verdict != "no-leak" or gain < SMALLEST_SPAN:
        return change
    if any(each.kind in ("bounded cache", "expiring cache") for each in result.bounded):
        return f"{change} as a cache fills"
    return (
        f"{change}, which is accepted"
        if result.basis in ("excused", "budget")
        else f"{change} before it levels off"
    )


@dataclass(frozen=True, repr=False)
class VerdictView(View):
    run: Run
    command: str

    @property
    def result(self) -> Result:
        return self.run.result

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    @property
    def bytes_per_step(self) -> float:
        return self.result.bytes_per_step

    def blocks(self) -> Iterable[Block]:
        return [verdict_answer(self.run)]

    def to_frame(self) -> pd.DataFrame:
        """The samples."""
        return frame(self.run.samples)

    def plot(self, beside: VerdictView | None = None) -> Chart:
        """Live bytes by step."""
        return live_plot("baseline", self.run, *([beside.run] if beside else []))

    def beside(self, other: VerdictView | None) -> Block:
        return verdict_table({each.run.variant: each.run for each in (other, self)}) if other else NOTHING

    def plot_heap(self) -> Chart | Block:
        """The profiler's heap, and RSS, over time."""
        return heap_plot("baseline-heap", {self.run.variant: self.run})

    def facts(self) -> Table:
        result, source, unit = self.result, self.run.provenance, unit_of(self.run)
        warm_up = (
            f"the first {result.judged_from:,} of them warm-up"
            if has_steps(self.run)
            else "each judged on its second half"
        )
        versions = [f"{name} {version}" for name, version in source.versions.items()]
        more = [f"{len(versions) - MOST_VERSIONS} more"] if len(versions) > MOST_VERSIONS else []
        projected = result.leaks_memory and has_steps(self.run) and not result.follows_clock
        rows = {
            "Command": code(self.command),
            "Rate": f"{rate_per(self.run)} ({interval(self.run)})",
            "At that rate": f"{size(result.bytes_per_step * 1e6)} per million {unit}s" if projected else "",
            "Rests on": f"{counted(result.steps, unit)}, {warm_up}",
            "Runtime": source.runtime,
            "Packages": ", ".join(versions[:MOST_VERSIONS] + more),
            "Measured": f"{source.started[:16].replace('T', ' at ')} UTC, in {source.seconds:.0f} s",
        }
        return Table((), [row for row in rows.items() if row[1]])

    def types(self) -> CensusView:
        return CensusView(self.run)

    def cleared(self) -> Table:
        """Growth that is no leak."""
        return cleared_table(self.result)

    def routes(self) -> Block:
        """Nothing, unless it is a server with several."""
        return routes_block(self.result)

    def warnings(self) -> Table:
        rows = [
            [code(each.category), code(each.at.place), f"{each.count:,}"] for each in self.result.warnings
        ]
        return Table(["Warning", "Raised at", "Times"], rows)


@dataclass(frozen=True, repr=False)
class CensusView(View):
    """Live objects by type, in two snapshots."""

    run: Run

    def blocks(self) -> Iterable[Block]:
        census, apart = self.run.census, counted(self.run.census_steps, unit_of(self.run))
        changed = [each for each in census if each.after != each.before]
        if not census:
            return []
        lead = (
            "The types that gained most come first."
            if changed
            else "No count changed; these types take most room."
        )
        if changed and is_bounded(self.run.result):
            lead += " That growth has a bound."
        if self.run.is_heap_partial:
            lead += f" {PARTIAL_HEAP}"
        shown = changed or sorted(census, key=lambda each: -each.bytes_after)[:5]
        rows = [
            [code(each.name), f"{each.before:,}", f"{each.after:,}", signed(each.after - each.before)]
            for each in shown
        ]
        table = Table(["Type", "Before", "After", "Change"], rows, most=12)
        return [Group(Paragraph(f"Live objects in two snapshots, {apart} apart. {lead}"), table)]

    def to_frame(self) -> pd.DataFrame:
        return frame(list(map(asdict, self.run.census)))
