"""What will we change?"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from leakbook.case.notes import Notes
from leakbook.model.results import Finding
from leakbook.phases.fix import BeforeAndAfter
from leakbook.render.blocks import (
    NOTHING,
    Answer,
    Block,
    Checklist,
    Code,
    Group,
    Item,
    Paragraph,
    View,
    frame,
)
from leakbook.render.findings import site_of, title_of
from leakbook.render.inline import code, counted, marked
from leakbook.render.notes import Note
from leakbook.render.series import unit_of
from leakbook.views.root_cause import without_findings

if TYPE_CHECKING:
    import pandas as pd

MOST_ITEMS = 50


@dataclass(frozen=True, repr=False)
class DesignView(View):
    fix: BeforeAndAfter
    notes: Notes
    notes_file: str

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.fix.before.result.findings

    def answer(self) -> Answer:
        answer = (
            self.changes_needed()
            if self.findings
            else without_findings(self.fix.before, "nothing needs to change")
        )
        return answer.resting_on(self.fix.runs.values())

    def changes_needed(self) -> Answer:
        count, first = len(self.findings), self.findings[0]
        opening = "One change is needed" if count == 1 else f"{count:,} changes are needed, the largest"
        sentence = f"{opening} for {title_of(first)}: {marked(first.remedy)}."
        left = sum(not self.fix.is_gone(each) for each in self.findings)
        if not left:
            # Whether the fix took that remedy is not known.
            outcome = "that holder no longer leaks" if count == 1 else "none of these holders leaks"
            return Answer("done", "good", f"{sentence} With the fix, {outcome}.")
        decided = all(map(self.notes.decision, self.findings))
        return Answer("decided" if decided else f"{left:,} to do", "unsure", sentence)

    def blocks(self) -> Iterable[Block]:
        return [self.answer(), self.checklist()]

    def item(self, finding: Finding) -> Item:
        site, decision = site_of(finding) if finding.holder else None, self.notes.decision(finding)
        where = f", at {code(site.place)}" if site else ""
        after, is_gone = self.fix.after, self.fix.is_gone(finding)
        if after and is_gone:  # a tick stands for what was measured, and not for a remedy
            length = counted(after.result.steps, unit_of(after))
            lines = [f"{title_of(finding)}{where}: no leak in {length} of {code(after.variant)}."]
        else:
            remedy = f"Usual remedy ({finding.mechanism}): {marked(finding.remedy)}."
            lines = [f"{title_of(finding)}{where}.", remedy]
        return Item(is_gone, [*lines, "Decision: "] if decision else lines, Note(decision))

    def checklist(self, most: int = MOST_ITEMS) -> Block:
        more = len(self.findings) - most
        items = Checklist(list(map(self.item, self.findings[:most])))
        return Group(items, Paragraph(f"And {more:,} more." if more > 0 else ""))

    def how_to_decide(self) -> Block:
        undecided = [each for each in self.findings if not self.notes.decision(each)]
        if not undecided:
            return NOTHING
        text = (
            f"Write under a heading that names the holder, in {code(self.notes_file)}. "
            "It then shows in the checklist and the pull request, and no run changes it."
        )
        example = f"## {undecided[0].holder or undecided[0].fingerprint}\nWhat we will change, and why."
        return Group(Paragraph(text), Code(example, "markdown"))

    def to_frame(self) -> pd.DataFrame:
        rows = [
            [each.name, each.mechanism, each.remedy, self.notes.decision(each), self.fix.is_gone(each)]
            for each in self.findings
        ]
        return frame(rows, ["holder", "mechanism", "remedy", "decision", "done"])
