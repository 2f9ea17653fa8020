"""The suspect beside its fix: did it work?"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from leakbook.model.results import Finding
from leakbook.model.run import Run
from leakbook.model.units import size
from leakbook.render.blocks import NOTHING, Answer, Block, Code, Group, Paragraph, Table, View, frame
from leakbook.render.findings import title_of
from leakbook.render.inline import code, counted, listed, marked
from leakbook.render.series import interval, rate, signed, unit_of
from leakbook.render.text import RESOURCE_NOUNS
from leakbook.views.measurement import heap_plot, leaks_memory, live_plot, subject, verdict_words
from leakbook.views.regression import RegressionTest

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.investigation import Investigation
    from leakbook.render.charts import Chart

SMALLER = 0.8
"""Of the earlier rate. Two runs of the same code differ by less."""
FIXED_VARIANT = '[variants.fixed]\npatch = "fix.patch"  # or ref = "my-branch", or with = ["library==1.2.3"]'


class Change(NamedTuple):
    finding: Finding
    before: float
    after: float | None
    outcome: str


def changes(before: Run, after: Run) -> list[Change]:
    """Each finding, followed by its fingerprint."""
    remaining = {each.fingerprint: each for each in after.result.findings}
    unsure = after.result.verdict == "inconclusive" or (after.result.verdict == "leak" and not remaining)
    rows = []
    for was in before.result.findings:
        if now := remaining.pop(was.fingerprint, None):
            field = "bytes_per_step" if was.bytes_per_step else "entries_per_step"
            outcome = "smaller" if getattr(now, field) < SMALLER * getattr(was, field) else "still there"
            rows.append(Change(was, was.bytes_per_step, now.bytes_per_step, outcome))
        else:
            rows.append(Change(was, was.bytes_per_step, *((None, "unknown") if unsure else (0, "gone"))))
    return rows + [Change(each, 0, each.bytes_per_step, "new") for each in remaining.values()]


@dataclass(frozen=True, repr=False)
class Fix(View):
    case: Investigation
    before: Run
    after: Run | None

    @property
    def runs(self) -> dict[str, Run]:
        return {run.variant: run for run in (self.before, self.after) if run}

    @cached_property
    def changes(self) -> list[Change]:
        return changes(self.before, self.after) if self.after else []

    @property
    def gone(self) -> frozenset[str]:
        return frozenset(each.finding.fingerprint for each in self.changes if each.outcome == "gone")

    @cached_property
    def test(self) -> RegressionTest:
        return RegressionTest(self.case, self.before, self.after)

    def answer(self) -> Answer:
        before, after = self.before.result, self.after and self.after.result
        if not after or not self.after:
            return self.without_a_fix()
        if after.verdict == "inconclusive":
            return Answer("inconclusive", "unsure", f"The fix is not proven. {after.reason}", after.try_next)
        if after.verdict == "leak":
            return self.still_leaking(self.after)
        if before.verdict != "leak":
            sentence = (
                "The fix shows no leak, "
                f"but it proves nothing until {code(self.before.variant)} shows one. {before.reason}"
            )
            return Answer(
                "unproven", "unsure", sentence, before.try_next or "Make the scenario do what leaks."
            )
        if failing := self.test.failures(self.after):
            sentence = f"The fix is partial: memory is level, but {listed(map(code, failing))} still fails."
            return Answer(
                "partial", "unsure", sentence, "Mend what that test reports, and run the report again."
            )
        count = len(before.findings)
        gone = {0: "", 1: ", and the finding is gone", 2: ", and both findings are gone"}.get(
            count, f", and all {count:,} findings are gone"
        )
        what = (
            f"{self.rates()} over {counted(after.steps, unit_of(self.after))}"
            if self.in_bytes
            else "nothing keeps growing"
        )
        rest = f" {after.reason}" * (after.interval[0] > 1)  # a cache that is still filling, or a budget
        return Answer("fixed", "good", f"The fix works: {what}{gone}.{rest}")

    @property
    def in_bytes(self) -> bool:
        return leaks_memory(self.before.result)

    def rates(self) -> str:
        assert self.after
        return (
            f"growth goes from {rate(self.before.result)} per {unit_of(self.before)} to "
            f"{rate(self.after.result)}"
        )

    def without_a_fix(self) -> Answer:
        if self.before.result.verdict == "no-leak":
            return Answer(
                "not needed", "good", f"{subject(self.before)} shows no leak, so there is nothing to fix."
            )
        advice = f"Add a variant named {code('fixed')} to the case, as the fix page shows."
        return Answer(
            "no fix yet", "waiting", "There is no fix to measure yet.", self.before.result.try_next or advice
        )

    def still_leaking(self, after: Run) -> Answer:
        left = [each for each in self.changes if each.outcome != "gone"]
        largest = max(left, key=lambda each: each.after or 0, default=None)
        advice = f"Mend {title_of(largest.finding)}: {marked(largest.finding.remedy)}." if largest else None
        if self.before.result.verdict != "leak":
            return Answer(
                "new leak", "bad", f"The fix brings a leak of its own. {after.result.reason}", advice
            )
        less = after.result.bytes_per_step < SMALLER * self.before.result.bytes_per_step and self.in_bytes
        outcomes = [each.outcome for each in self.changes]
        tally = listed(f"{outcomes.count(each):,} {each}" for each in dict.fromkeys(outcomes))
        details = f"{self.rates()}." + f" Findings: {tally}." * bool(tally)
        if less or {"gone", "smaller"} & {*outcomes}:
            return Answer("partial", "unsure", f"The fix is partial: {details}", advice)
        return Answer("not fixed", "bad", f"The fix does not work: {details}", advice)

    def blocks(self) -> Iterable[Block]:
        return [self.answer(), self.table() if self.after else self.how_to_supply()]

    def how_to_supply(self) -> Block:
        if self.before.result.verdict == "no-leak":
            return NOTHING
        case, settings = self.case, self.case.case.settings
        bare = case.home != case.case.folder
        workload = [
            f'{key} = "{value}"\n'
            for key in ("scenario", "pytest")
            if bare and (value := getattr(settings, key))
        ]
        workload = [f'pytest = "{case.target}"\n'] if bare and settings.pytest else workload
        lines = [*workload, *["[variants.bad]\n"] * (not settings.variants), FIXED_VARIANT]
        file = f"a new {code('case.toml')}, and name its folder as the target" if bare else code("case.toml")
        text = (
            f"Make the change, save it beside the case with {code('git diff > fix.patch')}, and undo it. "
            f"Then put this in {file}."
        )
        return Group(Paragraph(text), Code("\n".join(lines), "toml"))

    def table(self) -> Table:
        """Before and after."""
        results, unit = [run.result for run in self.runs.values()], unit_of(self.before)
        rows = [
            ["Verdict", *map(verdict_words, results)],
            [f"Memory per {unit}", *map(rate, results)],
            ["Interval", *map(interval, results)],
            [f"{unit}s measured".capitalize(), *(f"{each.steps:,}" for each in results)],
        ]
        for field in ("resources_per_step", "gauges_per_step"):
            for name in getattr(results[0], field):
                rates = [getattr(each, field).get(name, 0) for each in results]
                label = (
                    code(name) if field == "gauges_per_step" else RESOURCE_NOUNS.get(name, name).capitalize()
                )
                rows += [[f"{label} per {unit}", *map(signed, rates)]] * any(rates)
        return Table(["", *map(code, self.runs)], rows)

    def findings(self, most: int = 25) -> Table:
        rows = [
            [
                title_of(each.finding),
                size(each.before),
                "" if each.after is None else size(each.after),
                each.outcome,
            ]
            for each in self.changes
        ]
        return Table(["Holder", "Before", "After", "Outcome"], rows, most)

    def to_frame(self) -> pd.DataFrame:
        return frame(
            [[each.finding.name, *each[1:]] for each in self.changes], ["holder", *Change._fields[1:]]
        )

    def headline(self) -> str:
        state = self.answer().state.capitalize()
        return f"{state}: {self.rates()}" if self.after and self.in_bytes else state

    def plot(self, name: str = "before-after") -> Chart:
        from leakbook.render.charts import growth_chart

        return growth_chart(name, self.headline(), self.runs) if self.after else live_plot(name, self.before)

    def plot_heap(self) -> Chart | Block:
        return heap_plot("before-after-heap", self.runs)
