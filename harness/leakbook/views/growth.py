"""What grows with each step: types, collections, resources and the user's gauges."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from leakbook.model.results import RESOURCES
from leakbook.model.run import GAUGE, HOLDER, Run
from leakbook.render.blocks import NOTHING, Answer, Block, Paragraph, Table, View, frame
from leakbook.render.inline import code, counted, listed
from leakbook.render.series import rate, signed, unit_of
from leakbook.render.text import RESOURCE_NOUNS
from leakbook.views.measurement import heap_plot, is_bounded, leaks_memory, live_plot, verdict_answer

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
    """At the end of the run."""


@dataclass(frozen=True, repr=False)
class Growth(View):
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
        result, unit = self.run.result, unit_of(self.run)
        if result.verdict == "inconclusive" or self.run.is_command:
            counters = Paragraph(
                "A whole command has no steps to count by. "
                "Write a scenario for its main loop to see what grows."
            )
            return [verdict_answer(self.run), counters if self.run.is_command else NOTHING]
        gauges = [code(each.name) for each in self.growing("gauge")]
        if result.verdict == "no-leak":
            but = f", though the gauges {listed(gauges)} rise" if gauges else ""
            bounded = "What grew has a bound" if is_bounded(result) else "Nothing keeps growing"
            return [Answer("level", "good", f"{bounded}{but}. {result.reason}")]
        kept = {
            each.kept: result.objects_per_step.get(each.kept)
            for each in result.findings
            if each.mechanism not in RUNNING
        }
        parts = [f"{signed(count)[1:]} {code(name)}" for name, count in kept.items() if count][:MOST_NAMED]
        parts += [
            f"{signed(each.per_step)[1:]} {each.name.removesuffix('s' * (round(each.per_step, 2) == 1))}"
            for each in self.growing("resource")
        ]
        memory = [rate(result)] * leaks_memory(result)
        what = f"{memory[0]}, with {listed(parts)}" if memory and parts else listed(memory or parts)
        unseen = (
            ""
            if parts
            else " No count of objects grows with it, so the memory is raw or lies in one growing buffer."
        )
        return [
            Answer("growing", "bad", f"Each {unit} leaves behind {what}.{unseen}" if what else result.reason)
        ]

    def to_frame(self) -> pd.DataFrame:
        return frame(self.counts(), Count._fields)

    def table(self) -> Table:
        """Collections, listeners, resources and gauges that grow."""
        rows = [
            [each.name if each.kind == "resource" else code(each.name), each.kind, *figures(each)]
            for each in self.growing("listeners", "collection", "resource", "gauge")
        ]
        return Table(["What", "Kind", "Per step", "At the end"], rows)

    def types(self) -> Table:
        rows = [[code(each.name), *figures(each)] for each in self.growing("type")]
        return Table(["Type", "Per step", "Live instances"], rows, most=15)

    def level(self) -> Table:
        """What was watched, and does not grow."""
        rows = [
            [each.name if each.kind == "resource" else code(each.name), each.kind, figures(each)[1]]
            for each in self.counts()
            if each.per_step <= 0 and self.run.result.verdict != "inconclusive"
        ]
        return Table(["What", "Kind", "At the end"], rows)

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


def figures(count: Count) -> list[str]:
    return [signed(count.per_step), "" if count.live is None else f"{count.live:,.0f}"]
