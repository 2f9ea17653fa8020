"""The suspect beside its fix: did it work?"""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from leakbook.case.subject import SETS_APART, Subject
from leakbook.model.results import RESOURCE_NOUNS
from leakbook.model.run import Run
from leakbook.model.units import signed
from leakbook.phases.fix import Change, FixResult, FixState, Outcome
from leakbook.render.blocks import NOTHING, Answer, Block, Code, Group, Paragraph, Table, Tone, View, frame
from leakbook.render.findings import title_of
from leakbook.render.inline import code, counted, listed, marked
from leakbook.render.series import interval, per, rate, rate_per, unit_of
from leakbook.views.change import ChangeView, upgrade
from leakbook.views.measurement import heap_plot, live_plot, subject, verdict_words
from leakbook.views.regression import RegressionView
from leakbook.views.versions import differing_packages

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.render.charts import Chart

FIXED_VARIANT = '[variants.fixed]\npatch = "fix.patch"  # or ref = "my-branch", or with = ["library==1.2.3"]'
TONES: dict[FixState, Tone] = {
    FixState.NOT_NEEDED: "good",
    FixState.NO_FIX_YET: "waiting",
    FixState.INCONCLUSIVE: "unsure",
    FixState.UNPROVEN: "unsure",
    FixState.NEW_LEAK: "bad",
    FixState.NOT_FIXED: "bad",
    FixState.PARTIAL: "unsure",
    FixState.FIXED: "good",
}


@dataclass(frozen=True, repr=False)
class FixView(View):
    case: Subject
    fix: FixResult

    @property
    def before(self) -> Run:
        return self.fix.before

    @property
    def after(self) -> Run | None:
        return self.fix.after

    @property
    def test(self) -> RegressionView:
        return RegressionView(self.fix.test)

    def answer(self) -> Answer:
        state = self.fix.state
        sentence, advice = self.with_a_fix(self.after) if self.after else self.without_a_fix()
        if self.after:
            sentence = f"{sentence} {upgrade(self.before, self.after)}".rstrip()
        return Answer(state.value, TONES[state], sentence, advice).resting_on(self.fix.runs.values())

    def without_a_fix(self) -> tuple[str, str | None]:
        if self.fix.state is FixState.NOT_NEEDED:
            return f"{subject(self.before)} shows no leak, so there is nothing to fix.", None
        advice = (
            f"Add a variant named {code('fixed')} to the case, as the fix page shows."
            if self.names_its_code
            else f"Make the fix, and report again with {code('--against main')}, or another ref that leaks."
        )
        return "There is no fix to measure yet.", self.before.result.try_next or advice

    def with_a_fix(self, after: Run) -> tuple[str, str | None]:
        before = self.before.result
        match self.fix.state:
            case FixState.INCONCLUSIVE:
                return f"The fix is not proven. {after.result.reason}", after.result.try_next
            case FixState.UNPROVEN:
                suspect = code(self.before.variant)
                sentence = f"The fix shows no leak, but it proves nothing until {suspect} shows one."
                return f"{sentence} {before.reason}", before.try_next or "Make the scenario do what leaks."
            case FixState.NEW_LEAK:
                return f"The fix brings a leak of its own. {after.result.reason}", self.what_to_mend()
            case FixState.NOT_FIXED:
                return f"The fix does not work: {self.rates()}.{self.tally()}", self.what_to_mend()
            case FixState.PARTIAL if after.result.verdict == "leak":
                return f"The fix is partial: {self.rates()}.{self.tally()}", self.what_to_mend()
            case FixState.PARTIAL:
                failing = listed(map(code, self.fix.test.failures(after)))
                advice = "Mend what that test reports, and run the report again."
                return f"The fix is partial: memory is level, but {failing} still fails.", advice
        return f"The fix works: {self.effect(after)}", None

    def effect(self, after: Run) -> str:
        """Of a fix that leaves no leak."""
        count = len(self.before.result.findings)
        gone = {0: "", 1: ", and the finding is gone", 2: ", and both findings are gone"}.get(
            count, f", and all {count:,} findings are gone"
        )
        length = counted(after.result.steps, unit_of(after))
        what = f"{self.rates()} over {length}" if self.before.result.leaks_memory else "nothing keeps growing"
        still_rises = after.result.interval[0] > 1  # a cache that is still filling, or a budget
        return f"{what}{gone}. {after.result.reason}" if still_rises else f"{what}{gone}."

    def rates(self) -> str:
        assert self.after
        later = rate(self.after) if per(self.after) == per(self.before) else rate_per(self.after)
        return f"growth goes from {rate_per(self.before)} to {later}"

    def tally(self) -> str:
        counts = Counter(each.outcome for each in self.fix.changes)
        return (
            f" Findings: {listed(f'{count:,} {name}' for name, count in counts.items())}." if counts else ""
        )

    def what_to_mend(self) -> str | None:
        left = self.after.result.findings if self.after else ()
        return f"Mend {title_of(left[0])}: {marked(left[0].remedy)}." if left else None

    def change(self) -> Block:
        """The refs, diff, patch or releases that set the fix apart."""
        if not (self.after and self.fix.difference):
            return NOTHING
        return ChangeView(self.case, self.before, self.after, self.fix.difference)

    def blocks(self) -> Iterable[Block]:
        return [self.answer(), self.table() if self.after else self.how_to_supply()]

    def how_to_supply(self) -> Block:
        if self.fix.state is FixState.NOT_NEEDED:
            return NOTHING
        case, settings = self.case, self.case.case.settings
        lines, file = [], code("case.toml")
        if case.home != case.case.folder:
            key = "test" if case.case.has_node_tests else "pytest" if settings.pytest else "scenario"
            lines.append(f"{key} = {json.dumps(settings.scenario or case.target, ensure_ascii=False)}\n")
            file = f"a new {file}, and name its folder as the target"
        if not settings.variants:
            lines.append("[variants.bad]\n")
        toml = Code("\n".join([*lines, FIXED_VARIANT]), "toml")
        as_patch = (
            f"save it beside the case with {code('git diff > fix.patch')}, undo it, and put this in {file}."
        )
        if self.names_its_code:
            return Group(Paragraph(f"Make the change, {as_patch}"), toml)
        return Group(
            Paragraph("Make the change in your working tree, and compare that with a git ref that leaks:"),
            Code(case.command("report", "--against", "main")),
            Paragraph(f"Or {as_patch}"),
            toml,
        )

    @property
    def names_its_code(self) -> bool:
        """The suspect is a ref, a patch or a release, and so is not mended in the working tree."""
        return bool(self.case.case.variant(self.before.variant).model_fields_set & SETS_APART)

    def made_of(self, run: Run) -> str:
        variant = self.case.variant(run.variant)
        parts = [code(each) for each in differing_packages(run, self.fix.runs.values())]
        if variant.ref:
            parts.append(f"ref {code(variant.ref)}")
        if variant.patch:
            parts.append(f"with {code(Path(variant.patch).name)}")
        others = [self.case.variant(name).env for name in self.fix.runs]
        for name, value in variant.env.items():  # by name alone, since a value may be a secret
            if any(each.get(name) != value for each in others):
                parts.append(f"with its own {code(name)}")
        return ", ".join(parts) or "as it stands"

    def table(self) -> Table:
        """Before and after."""
        runs, each_unit = list(self.fix.runs.values()), per(self.before)
        rows = [
            ["Code", *map(self.made_of, runs)],
            ["Verdict", *(verdict_words(run.result) for run in runs)],
            [f"Memory {each_unit}", *map(rate, runs)],
            ["Interval", *map(interval, runs)],
            [f"{unit_of(self.before)}s measured".capitalize(), *(f"{run.result.steps:,}" for run in runs)],
        ]
        for field in ("resources_per_step", "gauges_per_step"):
            for name in getattr(self.before.result, field):
                label = (
                    code(name) if field == "gauges_per_step" else RESOURCE_NOUNS.get(name, name).capitalize()
                )
                if any(rates := [getattr(run.result, field).get(name, 0) for run in runs]):
                    rows.append([f"{label} {each_unit}", *map(signed, rates)])
        return Table(["", *map(code, self.fix.runs)], rows)

    def row(self, change: Change) -> list[str]:
        was, now, holder = change.before, change.after, title_of(change.finding)
        if was and now and was.name != now.name:
            holder += f", now {title_of(now)}"
        before = rate(self.before, was) if was else "0 B"
        after = rate(self.after, now) if self.after and now else "0 B"
        return [holder, before, "" if change.outcome is Outcome.UNKNOWN else after, change.outcome]

    def findings(self, most: int = 25) -> Table:
        return Table(["Holder", "Before", "After", "Outcome"], list(map(self.row, self.fix.changes)), most)

    def to_frame(self) -> pd.DataFrame:
        rows = []
        for each in self.fix.changes:
            before, after = (found.bytes_per_step if found else 0 for found in (each.before, each.after))
            known = each.outcome is not Outcome.UNKNOWN
            rows.append([each.finding.name, before, after if known else None, each.outcome.value])
        return frame(rows, ["holder", "before", "after", "outcome"])

    def headline(self, state: str | None = None) -> str:
        state = (state or self.fix.state).capitalize()
        return f"{state}: {self.rates()}" if self.after and self.before.result.leaks_memory else state

    def plot(self, name: str = "before-after", title: str | None = None) -> Chart:
        from leakbook.render.charts import growth_chart

        if not self.after:
            return live_plot(name, self.before)
        return growth_chart(name, title or self.headline(), self.fix.runs)

    def plot_heap(self) -> Chart | Block:
        return heap_plot("before-after-heap", self.fix.runs)
