"""Who holds the memory?"""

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
    Code,
    Group,
    Paragraph,
    Table,
    View,
    frame,
)
from leakbook.render.findings import finding_blocks, site_of, title_of
from leakbook.render.flame_graph import flame_graph
from leakbook.render.inline import code, counted
from leakbook.render.series import per, rate
from leakbook.render.text import MOST_FINDINGS, NARROW, OTHER_RELEASES, short_name
from leakbook.runtimes.v8.profiles import saved_stacks
from leakbook.views.measurement import subject, verdict_answer
from leakbook.views.routes import routes_block

if TYPE_CHECKING:
    import pandas as pd


def without_findings(run: Run, consequence: str) -> Answer:
    if run.result.verdict == "no-leak":
        return Answer("not needed", "good", f"{subject(run)} shows no leak, so {consequence}.")
    if run.result.verdict == "inconclusive":
        return verdict_answer(run)
    return Answer(
        "unexplained", "unsure", f"{verdict_answer(run).sentence} No holder or line accounts for it.", NARROW
    )


def what_happens(finding: Finding) -> str:
    """It opens with the nearest line of the user's code."""
    line, name, kept = finding.own_line or site_of(finding), code(short_name(finding)), code(finding.kept)
    place = code(line.place) if line else "The program"
    inside = f", inside {code(each.name)} {code(each.version)}," if (each := finding.dependency) else ""
    if finding.mechanism in ("task", "timer", "thread"):
        return f"{place} starts {name}{inside} and it is left running with all that it holds"
    if finding.holder:
        return f"{place} leaves each {kept} in {name}{inside} and nothing takes it out"
    return f"{place} leaves {kept} behind{inside} and no object holds it: {finding.mechanism}"


def cause(findings: Sequence[Finding]) -> str:
    """One sentence."""
    first, more = findings[0], len(findings) - 1
    share = f"{first.share:.0%} of the growth, " if first.share else ""
    evidence = "proved by experiment" if first.evidence == "proved" else first.evidence
    rest = f"; {counted(more, 'more finding')} {'follows' if more == 1 else 'follow'}" if more else ""
    return f"{what_happens(first)} ({share}{evidence}){rest}."


@dataclass(frozen=True, repr=False)
class RootCauseView(View):
    run: Run
    command: str
    """It prints every finding as JSON."""
    capture: Path | None = None
    import_roots: Sequence[Path] = ()
    release_commands: Sequence[str] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.run.result.findings

    def answer(self) -> Answer:
        if not self.findings:
            return without_findings(self.run, "there is no holder to find").resting_on([self.run])
        return Answer("found", "bad", cause(self.findings)).resting_on([self.run])

    def blocks(self) -> Iterable[Block]:
        return [self.answer(), self.shares(), self.routes(), self.details()]

    def shares(self) -> Block:
        run, result = self.run, self.run.result
        rows = [[title_of(each), rate(run, each), f"{each.share:.0%}"] for each in self.findings]
        table = Table(["Holder", per(run).capitalize(), "Share"], rows)
        if not self.findings or not result.leaks_memory:
            return table
        rest = max(result.unexplained_bytes_per_step, 0)
        share = f"{size(rest)} {per(run)}, {rest / result.bytes_per_step:.0%} of the growth"
        return Group(table, Paragraph(f"Left unexplained: {share}."))

    def routes(self) -> Block:
        """Nothing, unless it is a server with several."""
        return routes_block(self.run.result)

    def details(self, most: int = MOST_FINDINGS, *, brief: bool = False) -> Block:
        more, commands = len(self.findings) - most, "\n".join(self.release_commands)
        return Group(
            *(
                finding_blocks(number, each, brief=brief)
                for number, each in enumerate(self.findings[:most], 1)
            ),
            Paragraph(f"{code(self.command)} has the {more:,} smaller ones." if more > 0 else ""),
            Group(Paragraph(OTHER_RELEASES), Code(commands)) if commands and not brief else NOTHING,
        )

    def accepted(self) -> Table:
        rows = [[title_of(each), rate(self.run, each)] for each in self.run.result.accepted]
        return Table(["Holder", per(self.run).capitalize()], rows)

    def flame_graph(self) -> Block:
        """memray's, of what was allocated under it and never freed. For Node.js, one of V8's profile."""
        capture = self.capture
        if self.run.result.verdict == "no-leak" or not capture:
            return NOTHING
        if stacks := saved_stacks(capture):
            caption = (
                "is a flame graph of what the steps allocated and still held at their end. It works offline."
            )
            return Attachment("flamegraph.html", flame_graph(stacks), caption)
        if not capture.is_file():
            return NOTHING
        from leakbook.runtimes.cpython.flame_graph import leaks_flame_graph

        caption = (
            "is memray's flame graph of the memory that was allocated under it and never freed. "
            "It works offline."
        )
        return Attachment("flamegraph.html", leaks_flame_graph(capture, self.import_roots), caption)

    def to_frame(self) -> pd.DataFrame:
        columns = [
            "holder",
            "kept",
            "mechanism",
            "bytes_per_step",
            "share",
            "evidence",
            "fingerprint",
            "remedy",
        ]
        rows = [
            [
                *(getattr(each, column) for column in columns),
                each.stored_at and each.stored_at.place,
                " → ".join(each.path),
            ]
            for each in self.findings
        ]
        return frame(rows, [*columns, "stored_at", "path"])
