"""The text of a pull request, or of a bug report while there is no fix. It is never posted."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from leakbook.render.attachments import Attachment, draft_folder
from leakbook.render.blocks import (
    Answer,
    Block,
    Checklist,
    Code,
    Folded,
    Group,
    Heading,
    Paragraph,
    View,
    frame,
)
from leakbook.render.findings import title_of
from leakbook.render.inline import code, listed
from leakbook.render.mermaid import mermaid_chart
from leakbook.render.phases import ON_REQUEST, read_answers
from leakbook.render.series import rate, unit_of
from leakbook.views.explanation import cause
from leakbook.views.fix import Fix
from leakbook.views.measurement import chart_title, leaks_memory, verdict_answer
from leakbook.views.stress import Stress

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.investigation import Investigation
    from leakbook.render.charts import Chart

FILE = "pull-request.md"
GITHUB_LIMIT = 65_536
ROOM_FOR_THE_AUTHOR = 4000
FINDINGS_SHOWN = (10, 3, 1, 0)
"""Fewer and fewer, until the text fits."""


@dataclass(frozen=True, repr=False)
class PullRequest(View):
    case: Investigation
    fix: Fix
    stress: Stress

    @cached_property
    def text(self) -> str:
        room = GITHUB_LIMIT - ROOM_FOR_THE_AUTHOR
        drafts = (self.document(most).markdown() + "\n" for most in FINDINGS_SHOWN)
        fitting = next((each for each in drafts if len(each.encode()) <= room), None)
        return fitting or self.document(0).markdown().encode()[:room].decode(errors="ignore")

    def document(self, most: int) -> Block:
        case, fix, before = self.case, self.fix, self.fix.before
        findings, explanation = before.result.findings, case.explain()
        summary = [verdict_answer(before).sentence]
        summary += [fix.answer().sentence] * bool(fix.after or before.result.verdict == "leak")
        answers = read_answers(draft_folder())
        origin = [
            each for phase in ON_REQUEST if (each := answers.get(phase.name)) and each.tone != "waiting"
        ]
        title = fix.headline() if fix.after else chart_title(before)
        causes = (
            [
                Paragraph(cause(findings)),
                Folded("Each holder, with its path and lines", explanation.details(most, brief=True)),
            ]
            if findings
            else []
        )
        sections: dict[str, list[Block]] = {
            "Summary": [Paragraph(" ".join(summary)), mermaid_chart(title, fix.runs)],
            "Root cause": causes,
            "Where it came from": [Paragraph(each.sentence) for each in origin],
            "Before and after" if fix.after else "Measurement": [fix.table(), fix.findings(most + 1)],
            "Checklist": [case.design().checklist(most), self.evidence()],
            "Changelog": [Paragraph(self.changelog())],
            "Reproduce": [Code("\n".join(map(case.check_command, fix.runs.values())))],
        }
        filled = {
            heading: Group(*blocks) for heading, blocks in sections.items() if Group(*blocks).markdown()
        }
        return Group(
            Heading(case.case.title, 1),
            *(Group(Heading(heading, 2), body) for heading, body in filled.items()),
        )

    def evidence(self) -> Checklist:
        fix, stress = self.fix, self.stress.answer()
        last = fix.after or fix.before
        proven = not fix.test.failures(last) and (not fix.after or bool(fix.test.failures(fix.before)))
        test = f"{fix.test.summary()} It is {code(fix.test.name)}."
        return Checklist([(proven, [test]), (stress.tone == "good", [stress.sentence])])

    def changelog(self) -> str:
        """It claims no more than the runs show."""
        before, state = self.fix.before, self.fix.answer().state
        if before.result.verdict != "leak":
            return "No entry: no leak was shown."
        if state == "inconclusive":
            return "No entry until the fix is proven."
        holders = [code(each.holder) for each in before.result.findings if each.holder]
        named = holders[:2] + [f"{len(holders) - 2:,} more"] * (len(holders) > 2)
        where = (
            f", held by {listed(named)}"
            if named
            else "".join(f": {title_of(each)}" for each in before.result.findings[:1])
        )
        amount = (
            f"a memory leak of {rate(before.result)} per {unit_of(before)}"
            if leaks_memory(before.result)
            else "a resource leak"
        )
        verb = {"fixed": "Fixed", "partial": "Reduced"}.get(state, "Known issue:")
        return f"{verb} {amount}{where}."

    def answer(self) -> Answer:
        fix = self.fix.answer()
        if fix.state == "not needed":
            return Answer(
                "not needed",
                "good",
                f"No change is needed. {code(FILE)} holds the evidence, for whoever asks.",
            )
        if fix.state == "fixed" and self.stress.answer().tone != "bad":
            return Answer(
                "ready",
                "good",
                f"{code(FILE)} is ready to paste, with the cause, the evidence and a heap chart.",
            )
        if not self.fix.after:
            return Answer(
                "bug report", "waiting", f"With no fix yet, {code(FILE)} reads as a bug report.", fix.next
            )
        return Answer(
            "draft",
            "unsure",
            f"{code(FILE)} is a draft, and says that the fix is not yet proven whole.",
            fix.next,
        )

    def blocks(self) -> Iterable[Block]:
        size = (
            f"has {len(self.text):,} of the {GITHUB_LIMIT:,} characters that GitHub allows. "
            "leakbook posts nothing."
        )
        return [self.answer(), Attachment(FILE, self.text, size)]

    def preview(self) -> Block:
        return Code(self.text, "markdown")

    def plot(self) -> Chart:
        return self.fix.plot("pull-request")

    def to_frame(self) -> pd.DataFrame:
        return frame([[done, " ".join(lines)] for done, lines in self.evidence().items], ["done", "evidence"])
