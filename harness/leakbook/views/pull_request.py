"""The text of a pull request, or of a bug report while there is no fix. It is never posted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from leakbook.case.steps import Step
from leakbook.phases.fix import FixState
from leakbook.phases.monitoring import HealthState
from leakbook.phases.stress import StressState
from leakbook.render.attachments import Attachment
from leakbook.render.blocks import (
    Answer,
    Block,
    Checklist,
    Code,
    Folded,
    Group,
    Heading,
    Item,
    Paragraph,
    View,
    frame,
)
from leakbook.render.findings import title_of
from leakbook.render.inline import code, listed
from leakbook.render.mermaid import mermaid_chart
from leakbook.render.series import rate_per
from leakbook.views.change import step_sentence
from leakbook.views.design import DesignView
from leakbook.views.fix import FixView
from leakbook.views.measurement import chart_title, verdict_answer
from leakbook.views.monitoring import MonitoringView
from leakbook.views.root_cause import RootCauseView, cause
from leakbook.views.stress import StressView

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.render.charts import Chart

FILE = "pull-request.md"
GITHUB_LIMIT = 65_536
ROOM_FOR_THE_AUTHOR = 4000
FINDINGS_SHOWN = (10, 3, 1, 0)
"""Fewer and fewer, until the text fits."""


@dataclass(frozen=True, repr=False)
class PullRequestView(View):
    """It quotes the other phases, and claims no more than the worst of them shows."""

    step: Step
    root_cause: RootCauseView
    design: DesignView
    fix: FixView
    stress: StressView
    monitoring: MonitoringView
    origin: Sequence[str] = ()
    """What the versions and commits pages found."""

    @property
    def state(self) -> FixState:
        return self.fix.fix.state

    @cached_property
    def setback(self) -> Answer | None:
        """A later phase's leak, in code that had looked clean."""
        if self.state not in (FixState.FIXED, FixState.NOT_NEEDED):
            return None
        if self.stress.stress.state is StressState.LEAKS:
            return self.stress.answer()
        # The suspect's history is expected to leak until the fix has landed.
        health = self.monitoring.health
        is_leaking = health.state in (HealthState.REGRESSION, HealthState.LEAKING)
        if is_leaking and health.variant == (self.fix.after or self.fix.before).variant:
            return self.monitoring.answer()
        return None

    @cached_property
    def text(self) -> str:
        room = GITHUB_LIMIT - ROOM_FOR_THE_AUTHOR
        drafts = (self.document(most).markdown() + "\n" for most in FINDINGS_SHOWN)
        fitting = next((each for each in drafts if len(each.encode()) <= room), None)
        return fitting or self.document(0).markdown().encode()[:room].decode(errors="ignore")

    def summary(self) -> list[str]:
        """Its paragraphs. Only news that the fix does not hold comes before the cause."""
        before, after, findings = self.fix.before, self.fix.after, self.fix.before.result.findings
        warning, outcome = self.setback, ""
        if warning and after:
            outcome = f"In the plain run of the fix, {self.fix.effect(after)}"
        elif not warning and (after or before.result.verdict == "leak"):
            outcome = self.fix.answer().sentence
        if not warning and self.monitoring.health.state is HealthState.REGRESSION:
            warning = self.monitoring.answer()
        return [
            warning.sentence if warning else "",
            cause(findings) if findings else "",
            step_sentence(self.step),
            f"{verdict_answer(before).sentence} {outcome}".rstrip(),
        ]

    def heading(self) -> str:
        """A file's or folder's name says nothing to a reviewer."""
        case, findings = self.fix.case.case, self.fix.before.result.findings
        if case.title != case.name or not findings:
            return case.title
        holder = f"in {code(findings[0].holder)}" if findings[0].holder else f"of {code(findings[0].kept)}"
        verbs = {FixState.FIXED: "Fix a leak", FixState.PARTIAL: "Reduce a leak"}
        return f"{'A leak' if self.setback else verbs.get(self.state, 'A leak')} {holder}"

    def title(self) -> str:
        if not self.fix.after:
            return chart_title(self.fix.before)
        return self.fix.headline("fixed in the plain run only" if self.setback else None)

    def document(self, most: int) -> Block:
        fix, case, runs = self.fix, self.fix.case, self.fix.fix.runs
        findings = fix.before.result.findings
        details = Folded("Each holder, with its path and lines", self.root_cause.details(most, brief=True))
        measured = [mermaid_chart(self.title(), runs), fix.table(), fix.findings(most + 1)]
        sections: dict[str, list[Block]] = {
            "Summary": list(map(Paragraph, self.summary())),
            "The change": [fix.change()],
            "Before and after" if fix.after else "Measurement": measured,
            "Root cause": [details] if findings else [],
            "Where it came from": list(map(Paragraph, self.origin)),
            "Checklist": [self.design.checklist(most), self.evidence()],
            "Changelog": [Paragraph(self.changelog())],
            "Reproduce": [Code("\n".join(map(case.check_command, runs.values())))],
        }
        filled = {
            heading: Group(*blocks) for heading, blocks in sections.items() if Group(*blocks).markdown()
        }
        return Group(
            Heading(self.heading(), 1),
            *(Group(Heading(heading, 2), body) for heading, body in filled.items()),
        )

    def evidence(self) -> Checklist:
        """A line is ticked only if it ran, and came out as it should for code that is clean."""
        test, before, after = self.fix.fix.test, self.fix.before, self.fix.after
        # In any other state, a failure on the suspect may only mean that it had no verdict.
        is_clean = self.state in (FixState.FIXED, FixState.NOT_NEEDED)
        guards = is_clean and not test.failures(after or before) and bool(not after or test.failures(before))
        items = [Item(guards, [f"{self.fix.test.summary()} The report has it as {code(test.name)}."])]
        if not before.is_command:  # its stress phase has no run of its own
            items.append(Item(is_clean and self.stress.holds_in_full, [self.stress.answer().sentence]))
        return Checklist(items)

    def changelog(self) -> str:
        before, after = self.fix.before, self.fix.after
        if self.setback or self.state is FixState.INCONCLUSIVE:
            return "No entry until the fix is proven."
        if before.result.verdict != "leak":
            return "No entry: no leak was shown."
        holders = [code(each.holder) for each in before.result.findings if each.holder]
        named = [*holders[:2], f"{len(holders) - 2:,} more"] if len(holders) > 2 else holders
        unheld = "".join(f": {title_of(each)}" for each in before.result.findings[:1])
        where = f", held by {listed(named)}" if named else unheld
        if not before.result.leaks_memory:
            what = "a resource leak"
        elif after and self.state is FixState.PARTIAL:
            what = f"a memory leak from {rate_per(before)} to {rate_per(after)}"
        else:
            what = f"a memory leak of {rate_per(before)}"
        verb = {FixState.FIXED: "Fixed", FixState.PARTIAL: "Reduced"}.get(self.state, "Known issue:")
        return f"{verb} {what}{where}."

    def answer(self) -> Answer:
        file, advice = code(FILE), (self.setback or self.fix.answer()).next
        if self.state is FixState.NOT_NEEDED and not self.setback:
            answer = Answer(
                "not needed", "good", f"No change is needed. {file} holds the evidence, for whoever asks."
            )
        elif self.state is FixState.FIXED and not self.setback:
            answer = Answer(
                "ready", "good", f"{file} is ready to paste, with the cause, the evidence and a heap chart."
            )
        elif not self.fix.after:
            answer = Answer(
                "bug report", "waiting", f"With no fix yet, {file} reads as a bug report.", advice
            )
        else:
            answer = Answer(
                "draft",
                "unsure",
                f"{file} is a draft, and says that the fix is not yet proven whole.",
                advice,
            )
        return answer.resting_on([*self.fix.fix.runs.values(), *self.stress.runs.values()])

    def blocks(self) -> Iterable[Block]:
        size = (
            f"has {len(self.text):,} of the {GITHUB_LIMIT:,} characters that GitHub allows. "
            "leakbook posts nothing."
        )
        return [self.answer(), Attachment(FILE, self.text, size)]

    def preview(self) -> Block:
        return Code(self.text, "markdown")

    def plot(self) -> Chart:
        return self.fix.plot("pull-request", self.title())

    def to_frame(self) -> pd.DataFrame:
        return frame(
            [[done, " ".join(lines)] for done, lines, _ in self.evidence().items], ["done", "evidence"]
        )
