"""Variants side by side, on a page or in a terminal: which of them leak?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from leakbook.case.privacy import error_summary
from leakbook.model.comparison import Comparison, VariantCounts
from leakbook.model.results import Finding
from leakbook.model.run import Run
from leakbook.model.units import signed
from leakbook.render.blocks import NOTHING, Answer, Block, Folded, Group, Paragraph, Table, Tone, View, frame
from leakbook.render.inline import code, counted, listed
from leakbook.render.series import interval, per, rate, rate_per, unit_of
from leakbook.views.measurement import verdict_words

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.render.charts import Chart

MOST_PACKAGES, MOST_DIFFERING_TYPES, MOST_OWN_TYPES, MOST_FOLDED_TYPES = 3, 12, 15, 1000
STATES: dict[Tone, str] = {"bad": "leak", "unsure": "inconclusive", "good": "no leak"}


def differing_packages(run: Run, others: Iterable[Run]) -> list[str]:
    """Those that another run has in another version, as "aiohttp 3.10.11"."""
    elsewhere = [other.provenance.versions for other in others]
    return [
        f"{name} {version}"
        for name, version in sorted(run.provenance.versions.items())
        if any(each.get(name, version) != version for each in elsewhere)
    ][:MOST_PACKAGES]


@dataclass(frozen=True, repr=False)
class VersionsView(View):
    comparison: Comparison

    @property
    def runs(self) -> dict[str, Run]:
        return self.comparison.runs

    @property
    def first(self) -> Run:
        return next(iter(self.runs.values()))

    def conclusion(self) -> str:
        """bad leaks 7.2 kB per step; good and fixed do not leak"""
        parts = [
            f"{code(name)} leaks {rate_per(run)}" if run.result.leaks_memory else f"{code(name)} leaks"
            for name, run in self.runs.items()
            if run.result.verdict == "leak"
        ]
        for verdict, one, many in (
            ("no-leak", "does not leak", "do not leak"),
            ("inconclusive", "is inconclusive", "are inconclusive"),
        ):
            if names := [code(name) for name, run in self.runs.items() if run.result.verdict == verdict]:
                parts.append(f"{listed(names)} {many if names[1:] else one}")
        if self.comparison.failures:
            parts.append(f"{listed(map(code, self.comparison.failures))} could not run")
        return "; ".join(parts)

    def answer(self) -> Answer:
        verdicts = {run.result.verdict for run in self.runs.values()}
        unsure = "inconclusive" in verdicts or self.comparison.failures
        tone: Tone = "bad" if "leak" in verdicts else "unsure" if unsure else "good"
        advice = next(filter(None, (run.result.try_next for run in self.runs.values())), None)
        answer = Answer(STATES[tone], tone, f"Side by side, {self.conclusion()}.", advice)
        return answer.resting_on(self.runs.values())

    def blocks(self) -> Iterable[Block]:
        yield self.answer()
        yield self.table()
        for name, run in self.runs.items():
            if run.result.verdict == "inconclusive":
                yield Paragraph(f"{code(name)} has no verdict. {run.result.reason}")
        for name, why in self.comparison.failures.items():
            yield Paragraph(f"{code(name)} could not run. {error_summary(why)}")

    def overview(self) -> Block:
        """What `leakbook compare` prints."""
        return Group(self, self.findings(), self.differing_types())

    def table(self) -> Table:
        def resources(run: Run) -> str:
            return ", ".join(
                f"{kind} {signed(each)}" for kind, each in run.result.resources_per_step.items() if each > 0
            )

        runs, each_unit = self.runs.values(), per(self.first)
        columns = {
            "Variant": list(self.runs),
            "Verdict": [verdict_words(run.result) for run in runs],
            each_unit.capitalize(): list(map(rate, runs)),
            "Interval": list(map(interval, runs)),
            f"{unit_of(self.first)}s".capitalize(): [f"{run.result.steps:,}" for run in runs],
            f"Resources {each_unit}": list(map(resources, runs)),
            "Packages": [", ".join(differing_packages(run, runs)) for run in runs],
        }
        filled = {name: cells for name, cells in columns.items() if any(cells)}
        return Table(list(filled), list(zip(*filled.values(), strict=True)))

    def to_frame(self) -> pd.DataFrame:
        """Live objects of every type, in each variant."""
        return frame([{"type": row.name, **row.counts} for row in self.comparison.types])

    def plot(self) -> Chart:
        from leakbook.render.charts import growth_chart

        return growth_chart("versions", self.conclusion(), self.runs)

    def findings(self) -> Table:
        """One row for each leak, with its rate wherever it occurs."""
        rows = []
        for leak in self.comparison.leaks:
            names = dict.fromkeys(code(each.name) for each in leak.values())
            site = next(iter(leak.values())).stored_at
            rates = [rate_in(run, leak.get(name)) for name, run in self.runs.items()]
            rows.append([" or ".join(names), code(site.place) if site else "", *rates])
        return Table(["Holder", "Stored at", *self.runs], rows)

    def differing_types(self) -> Block:
        if not self.comparison.types:
            return NOTHING
        steps = counted(self.comparison.counted_after, unit_of(self.first))
        differing = self.comparison.differing_types(MOST_DIFFERING_TYPES)
        lead = f"Live objects after {steps}. {'These differ most.' if differing else 'None differ.'}"
        return Group(Paragraph(lead), count_table(differing))

    def types(self) -> Block:
        differing = self.comparison.differing_types(MOST_DIFFERING_TYPES)
        own = [row for row in self.comparison.types if row.own and row not in differing]
        rest = own[MOST_OWN_TYPES:]
        return Group(
            self.differing_types(),
            Paragraph("The program's other types:" if own else ""),
            count_table(own[:MOST_OWN_TYPES]),
            Folded(f"{len(rest):,} more of them", count_table(rest)),
        )


def rate_in(run: Run, finding: Finding | None) -> str:
    if finding:
        return rate(run, finding)
    return "unknown" if run.result.verdict == "inconclusive" else "absent"


def count_table(types: Sequence[VariantCounts]) -> Table:
    rows = [[code(row.name), *(f"×{n:,}" if n else "none" for n in row.counts.values())] for row in types]
    return Table(["Type", *(types[0].counts if types else ())], rows, MOST_FOLDED_TYPES)
