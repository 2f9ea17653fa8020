"""Who holds the memory?"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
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
    Group,
    Paragraph,
    Table,
    View,
    frame,
)
from leakbook.render.findings import finding_blocks, site_of, title_of
from leakbook.render.inline import code, counted
from leakbook.render.series import per, rate
from leakbook.render.text import MOST_FINDINGS, STORED_AT
from leakbook.views.measurement import subject, verdict_answer

if TYPE_CHECKING:
    import pandas as pd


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
    share = f" ({first.share:.0%} of the growth)" if first.share else ""
    more = len(findings) - 1
    return (
        what
        + share
        + (f"; {counted(more, 'smaller finding')} {'follows' if more == 1 else 'follow'}." if more else ".")
    )


@dataclass(frozen=True, repr=False)
class RootCauseView(View):
    run: Run
    command: str
    """It prints every finding as JSON."""
    capture: Path | None = None
    import_roots: Sequence[Path] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.run.result.findings

    def answer(self) -> Answer:
        if not self.findings:
            return without_findings(self.run, "there is no holder to find").resting_on([self.run])
        return Answer("found", "bad", cause(self.findings)).resting_on([self.run])

    def blocks(self) -> Iterable[Block]:
        return [self.answer(), self.shares(), self.details()]

    def shares(self) -> Block:
        run, result = self.run, self.run.result
        rows = [[title_of(each), rate(run, each), f"{each.share:.0%}"] for each in self.findings]
        table = Table(["Holder", per(run).capitalize(), "Share"], rows)
        if not self.findings or not result.leaks_memory:
            return table
        rest = max(result.unexplained_bytes_per_step, 0)
        share = f"{size(rest)} {per(run)}, {rest / result.bytes_per_step:.0%} of the growth"
        return Group(table, Paragraph(f"Left unexplained: {share}."))

    def details(self, most: int = MOST_FINDINGS, *, brief: bool = False) -> Block:
        more = len(self.findings) - most
        return Group(
            *(
                finding_blocks(number, each, brief=brief)
                for number, each in enumerate(self.findings[:most], 1)
            ),
            Paragraph(f"{code(self.command)} has the {more:,} smaller ones." if more > 0 else ""),
        )

    def accepted(self) -> Table:
        rows = [[title_of(each), rate(self.run, each)] for each in self.run.result.accepted]
        return Table(["Holder", per(self.run).capitalize()], rows)

    def flame_graph(self) -> Block:
        """memray's, of what was allocated under it and never freed. Node.js has none."""
        capture = self.capture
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
