"""Who holds the memory, and what to change."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from leakbook.model.results import Finding
from leakbook.model.run import Run
from leakbook.model.units import size
from leakbook.render.attachments import Attachment
from leakbook.render.blocks import (
    NOTHING,
    Answer,
    Block,
    Checklist,
    Code,
    Group,
    Paragraph,
    Table,
    View,
    frame,
)
from leakbook.render.findings import finding_blocks, site_of, title_of
from leakbook.render.inline import code, counted, marked
from leakbook.render.notes import Notes
from leakbook.render.series import unit_of
from leakbook.render.text import MOST_FINDINGS, STORED_AT
from leakbook.sampling.measurement import CAPTURE
from leakbook.views.measurement import leaks_memory, subject, verdict_answer

if TYPE_CHECKING:
    import pandas as pd

MOST_ITEMS = 50
LONGEST_DECISION = 2000


def without_findings(run: Run, consequence: str) -> Answer:
    if run.result.verdict == "no-leak":
        return Answer("not needed", "good", f"{subject(run)} shows no leak, so {consequence}.")
    if run.result.verdict == "inconclusive":
        return verdict_answer(run)
    advice = "Narrow the scenario to fewer calls until the growth stops, and start from the last one removed."
    return Answer(
        "unexplained", "unsure", f"{verdict_answer(run).sentence} No holder or line accounts for it.", advice
    )


def cause(findings: Sequence[Finding]) -> str:
    """One sentence."""
    first, site = findings[0], site_of(findings[0])
    if first.mechanism in ("task", "timer", "thread") and first.stored_at:
        what = (
            f"{title_of(first)}, started at {code(first.stored_at.place)}, "
            "is left running with all that it holds"
        )
    elif first.holder and not first.path:
        what = f"{title_of(first)} is never released"
    elif first.holder:
        verb = STORED_AT.get(first.mechanism, "stored at") if first.stored_at else "allocated at"
        what = f"{code(first.holder)} keeps each {code(first.kept)}" + (
            f" {verb} {code(site.place)}" if site else ""
        )
    else:
        where = f" from {code(site.place)}" if site else ""
        what = f"{code(first.kept)}{where} is never released, and no object holds it: {first.mechanism}"
    share = f" ({first.share:.0%} of the growth)" * bool(first.share)
    more = len(findings) - 1
    return (
        what
        + share
        + (f"; {counted(more, 'smaller finding')} {'follows' if more == 1 else 'follow'}." if more else ".")
    )


@dataclass(frozen=True, repr=False)
class Explanation(View):
    run: Run
    import_roots: Sequence[Path] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.run.result.findings

    def answer(self) -> Answer:
        if not self.findings:
            return without_findings(self.run, "there is no holder to find")
        return Answer("found", "bad", cause(self.findings))

    def blocks(self) -> Iterable[Block]:
        return [self.answer(), self.shares(), self.details()]

    def shares(self) -> Block:
        result, unit = self.run.result, unit_of(self.run)
        rows = [[title_of(each), size(each.bytes_per_step), f"{each.share:.0%}"] for each in self.findings]
        table = Table(["Holder", f"Per {unit}", "Share"], rows)
        if not self.findings or not leaks_memory(result):
            return table
        rest = max(result.unexplained_bytes_per_step, 0)
        share = f"{size(rest)} per {unit}, {rest / result.bytes_per_step:.0%} of the growth"
        return Group(table, Paragraph(f"Left unexplained: {share}."))

    def details(self, most: int = MOST_FINDINGS, *, brief: bool = False) -> Block:
        more = len(self.findings) - most
        return Group(
            *(
                finding_blocks(number, each, brief=brief)
                for number, each in enumerate(self.findings[:most], 1)
            ),
            Paragraph(f"{code('leakbook check --json')} has the {more:,} smaller ones." * (more > 0)),
        )

    def accepted(self) -> Table:
        rows = [[title_of(each), size(each.bytes_per_step)] for each in self.run.result.accepted]
        return Table(["Holder", "Per step"], rows)

    def flame_graph(self) -> Block:
        """memray's, of what was allocated under it and never freed. Node.js has none."""
        capture = self.run.folder and self.run.folder / CAPTURE
        if self.run.result.verdict == "no-leak" or not capture or not capture.is_file():
            return NOTHING
        from leakbook.runtimes.cpython.flame_graph import leaks_flame_graph

        caption = (
            "is memray's flame graph of the memory that was allocated under it and never freed. "
            "It works offline."
        )
        return Attachment("flamegraph.html", leaks_flame_graph(capture, self.import_roots), caption)

    def to_frame(self) -> pd.DataFrame:
        columns = ["holder", "kept", "mechanism", "bytes_per_step", "share", "fingerprint", "remedy"]
        rows = [
            [
                *(getattr(each, column) for column in columns),
                each.stored_at and each.stored_at.place,
                " → ".join(each.path),
            ]
            for each in self.findings
        ]
        return frame(rows, [*columns, "stored_at", "path"])


@dataclass(frozen=True, repr=False)
class Design(View):
    run: Run
    notes: Notes
    notes_file: str
    gone: frozenset[str] = frozenset()
    """The fingerprints of the findings that the fix removes."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.run.result.findings

    def answer(self) -> Answer:
        if not self.findings:
            return without_findings(self.run, "nothing needs to change")
        count, first = len(self.findings), self.findings[0]
        decided = sum(bool(self.notes.decision(each)) for each in self.findings)
        opening = "One change is needed" if count == 1 else f"{count:,} changes are needed, the largest"
        answer = Answer("to do", "unsure", f"{opening} for {title_of(first)}: {marked(first.remedy)}.")
        if len(self.gone) == count:
            return replace(
                answer,
                state="done",
                tone="good",
                sentence=f"{answer.sentence} The fix covers {'it' if count == 1 else 'them all'}.",
            )
        return replace(answer, state="decided" if decided == count else f"{count - len(self.gone):,} to do")

    def blocks(self) -> Iterable[Block]:
        return [self.answer(), self.checklist()]

    def checklist(self, most: int = MOST_ITEMS) -> Block:
        def lines(finding: Finding) -> list[str]:
            site, decision = finding.holder and site_of(finding), self.notes.decision(finding)
            where = f", at {code(site.place)}" if site else ""
            remedy = marked(finding.remedy)
            decided = [f"Decision: {decision[:LONGEST_DECISION]}"] * bool(decision)
            return [
                f"{title_of(finding)}{where}.",
                f"Usual remedy ({finding.mechanism}): {remedy}.",
                *decided,
            ]

        more = len(self.findings) - most
        items = [(each.fingerprint in self.gone, lines(each)) for each in self.findings[:most]]
        return Group(Checklist(items), Paragraph(f"And {more:,} more." * (more > 0)))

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
            [each.name, each.mechanism, each.remedy, self.notes.decision(each), each.fingerprint in self.gone]
            for each in self.findings
        ]
        return frame(rows, ["holder", "mechanism", "remedy", "decision", "done"])
