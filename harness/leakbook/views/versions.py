"""Variants side by side: which of them leak?"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from leakbook.history.trials import summary
from leakbook.model.comparison import Comparison, VariantCounts
from leakbook.render import comparison as text
from leakbook.render.blocks import Answer, Block, Folded, Group, Paragraph, Table, Tone, View, frame
from leakbook.render.inline import code, counted
from leakbook.render.series import unit_of

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.render.charts import Chart

MOST_OWN_TYPES, MOST_FOLDED_TYPES = 15, 1000


@dataclass(frozen=True, repr=False)
class Versions(View):
    comparison: Comparison

    def blocks(self) -> Iterable[Block]:
        comparison = self.comparison
        verdicts = {run.result.verdict for run in comparison.runs.values()}
        unsure = "inconclusive" in verdicts or comparison.failures
        tone: Tone = "bad" if "leak" in verdicts else "unsure" if unsure else "good"
        state = {"bad": "leak", "unsure": "inconclusive", "good": "no leak"}[tone]
        advice = filter(None, (run.result.try_next for run in comparison.runs.values()))
        columns, *rows = text.rate_rows(comparison)
        yield Answer(state, tone, f"Side by side, {text.conclusion(comparison, code)}.", next(advice, None))
        yield Table([each.capitalize() for each in columns], rows)
        for name, why in comparison.failures.items():
            yield Paragraph(f"{code(name)} could not run. {summary(why)}")

    def to_frame(self) -> pd.DataFrame:
        """Live objects of every type, in each variant."""
        return frame([{"type": row.name, **row.counts} for row in self.comparison.types])

    def plot(self) -> Chart:
        from leakbook.render.charts import growth_chart

        return growth_chart("versions", text.conclusion(self.comparison), self.comparison.runs)

    def findings(self) -> Table:
        columns, *rows = text.finding_rows(self.comparison, code)
        return Table(["Holder", "Stored at", *columns[2:]], rows)

    def types(self) -> Block:
        comparison = self.comparison
        if not comparison.types:
            return Group()
        steps = counted(comparison.counted_after, unit_of(next(iter(comparison.runs.values()))))
        differing = comparison.differing_types(text.MOST_TYPES)
        own = [row for row in comparison.types if row.own and row not in differing]
        rest = own[MOST_OWN_TYPES:]
        return Group(
            Paragraph(
                f"Live objects after {steps}. " + ("These differ most." if differing else "None differ.")
            ),
            count_table(differing),
            Paragraph("The program's other types:" if own else ""),
            count_table(own[:MOST_OWN_TYPES]),
            Folded(f"{len(rest):,} more of them", count_table(rest)),
        )


def count_table(types: list[VariantCounts]) -> Table:
    columns, *rows = text.count_rows(types, code)
    return Table(["Type", *columns[1:]], rows, MOST_FOLDED_TYPES)
