"""What grows with each step: types, collections, resources and the user's gauges."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from leakbook.model.results import RESOURCE_NOUNS, RESOURCES
from leakbook.model.run import Run
from leakbook.model.samples import GAUGE, HOLDER
from leakbook.model.units import amount, signed
from leakbook.render.blocks import NOTHING, Answer, Block, Group, Paragraph, Table, View, frame
from leakbook.render.inline import code, counted, listed
from leakbook.render.series import has_steps, per, rate, unit_of
from leakbook.views.measurement import PARTIAL_HEAP, heap_plot, is_bounded, live_plot, verdict_answer

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.render.charts import Chart

MOST_PANELS = 6
MOST_NAMED = 4
RUNNING = ("task", "timer", "thread", "descriptor")
"""These findings are counted as resources."""


class Count(NamedTuple):
    kind: str
    name: str
    per_step: float
    live: float | None
    """At the last sample or, for a type, in the last heap snapshot."""


@dataclass(frozen=True, repr=False)
class GrowthView(View):
    run: Run

    def last(self, column: str) -> float | None:
        return next((value for value in reversed(self.run.samples.get(column, ())) if value >= 0), None)

    def counts(self) -> list[Count]:
        """Every counter that was read, whether it grows or not."""
        result, live = self.run.result, {each.name: each.after for each in self.run.census}
        holders = [
            Count(
                "listeners" if each.mechanism == "listener" else "collection",
                each.holder,
                each.entries_per_step,
                self.last(HOLDER + each.fingerprint),
            )
            for each in result.findings
            if each.holder and each.entries_per_step and each.mechanism not in RUNNING
        ]
        resources = [
            Count(
                "resource",
                RESOURCE_NOUNS.get(name, name),
                result.resources_per_step.get(name, 0),
                self.last(name),
            )
            for name in RESOURCES
            if name in self.run.samples
        ]
        gauges = [
            Count("gauge", name, each, self.last(GAUGE + name))
            for name, each in result.gauges_per_step.items()
        ]
        types = [Count("type", name, each, live.get(name)) for name, each in result.objects_per_step.items()]
        kept = {each.kept for each in result.findings}
        return [*holders, *resources, *gauges, *sorted(types, key=lambda each: each.name not in kept)]

    def growing(self, *kinds: str) -> list[Count]:
        return [each for each in self.counts() if each.per_step > 0 and each.kind in kinds]

    def blocks(self) -> Iterable[Block]:
        advice = (
            "A whole command has no steps to count by. Write a scenario for its main loop to see what grows."
        )
        return [self.answer().resting_on([self.run]), NOTHING if has_steps(self.run) else Paragraph(advice)]

    def answer(self) -> Answer:
        result = self.run.result
        if result.verdict == "inconclusive" or not has_steps(self.run):
            return verdict_answer(self.run)
        gauges = [code(each.name) for each in self.growing("gauge")]
        if result.verdict == "no-leak":
            but = f", though the gauges {listed(gauges)} rise" if gauges else ""
            bounded = "What grew has a bound" if is_bounded(result) else "Nothing keeps growing"
            return Answer("level", "good", f"{bounded}{but}. {result.reason}")
        kept = {
            each.kept: result.objects_per_step.get(each.kept)
            for each in result.findings
            if each.mechanism not in RUNNING
        }
        parts = [f"{amount(count)} {code(name)}" for name, count in kept.items() if count][:MOST_NAMED]
        parts += [resource_rate(each) for each in self.growing("resource")]
        memory = [rate(self.run)] if result.leaks_memory else []
        what = f"{memory[0]}, with {listed(parts)}" if memory and parts else listed(memory or parts)
        unseen = (
            ""
            if parts
            else " No count of objects grows with it, so the memory is raw or lies in one growing buffer."
        )
        sentence = f"Each {unit_of(self.run)} leaves behind {what}.{unseen}" if what else result.reason
        return Answer("growing", "bad", sentence)

    @property
    def last_sample(self) -> str:
        return f"After {counted(round(self.last('step') or 0), 'step')}"

    def to_frame(self) -> pd.DataFrame:
        return frame(self.counts(), Count._fields)

    def table(self) -> Table:
        """Collections, listeners, resources and gauges that grow."""
        rows = [
            [each.name if each.kind == "resource" else code(each.name), each.kind, *figures(each)]
            for each in self.growing("listeners", "collection", "resource", "gauge")
        ]
        return Table(["What", "Kind", per(self.run).capitalize(), self.last_sample], rows)

    def types(self) -> Block:
        rows = [[code(each.name), *figures(each)] for each in self.growing("type")]
        if not rows:
            return NOTHING
        caveat = (
            "The heap snapshot is taken at a different step from the last sample, so its totals differ from "
            "the counts above. Compare the rates."
        )
        if self.run.is_heap_partial:
            caveat += f" {PARTIAL_HEAP}"
        columns = ["Type", per(self.run).capitalize(), "In the snapshot"]
        return Group(Table(columns, rows, most=15), Paragraph(caveat))

    def level(self) -> Table:
        """What was watched, and does not grow."""
        rows = [
            [each.name if each.kind == "resource" else code(each.name), each.kind, figures(each)[1]]
            for each in self.counts()
            if each.per_step <= 0 and self.run.result.verdict != "inconclusive"
        ]
        return Table(["What", "Kind", self.last_sample], rows)

    def plot(self) -> Chart | Block:
        """The counters that grow, by step."""
        from leakbook.render.charts import counts_chart

        result = self.run.result
        rates = result.resources_per_step | {
            GAUGE + name: each for name, each in result.gauges_per_step.items()
        }
        names = {
            column: RESOURCE_NOUNS.get(column, column.removeprefix(GAUGE))
            for column, each in rates.items()
            if each > 0
        }
        names = names or {HOLDER + each.fingerprint: each.name.rpartition(".")[2] for each in result.findings}
        counts = {
            name: self.run.samples[column] for column, name in names.items() if column in self.run.samples
        }
        counts = dict(list(counts.items())[:MOST_PANELS])
        if not counts:
            return NOTHING
        title = f"{counted(len(counts), 'count')} {'rises' if len(counts) == 1 else 'rise'} with the steps"
        return counts_chart("counts", title, self.run, counts)

    def plot_memory(self) -> Chart:
        return live_plot("instrumentation", self.run)

    def plot_heap(self) -> Chart | Block:
        return heap_plot("instrumentation-heap", {self.run.variant: self.run})


def resource_rate(count: Count) -> str:
    noun = count.name.removesuffix("s") if round(count.per_step, 2) == 1 else count.name
    return f"{amount(count.per_step)} {noun}"


def figures(count: Count) -> list[str]:
    return [signed(count.per_step), "" if count.live is None else f"{count.live:,.0f}"]
