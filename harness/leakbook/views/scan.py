"""A scanned suite: the verdict, a finding for each cause by whose it is, and what was covered."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from leakbook.model.results import Verdict
from leakbook.model.scan import FAILING, Owner, Scan, ScanFinding, SetAside
from leakbook.model.units import size
from leakbook.render.blocks import Answer, Block, Code, Folded, Group, Heading, Paragraph, Table, View, frame
from leakbook.render.findings import finding_blocks, title_of
from leakbook.render.inline import code, counted, marked, plain
from leakbook.render.text import finding_lines, growth
from leakbook.views.measurement import TONES

if TYPE_CHECKING:
    import pandas as pd

HEADINGS = {
    Owner.PROJECT: "In the project's code",
    Owner.DEPENDENCY: "In its dependencies",
    Owner.TESTS: "Kept only by the tests",
    Owner.FRAMEWORK: "Kept only by the test framework",
}
CLEAN_SCOPE = (
    "Screening sees what grows in every run of a test, in its own process. For a leak that is rare, late or "
    "in a child process, give a test to `leakbook check`."
)
MOST_NAMED, MOST_LISTED = 3, 200
"""Tests that were set aside: in a terminal, and on a page."""


def standing(finding: ScanFinding) -> str:
    return "fails the scan" if finding.fails else "in the baseline" if finding.is_known else "does not fail"


def finding_text(number: int, finding: ScanFinding) -> str:
    rows = [
        ("doubt", finding.doubt),
        ("baseline", finding.is_known and "known, so it does not fail the scan"),
    ]
    extra = [f"   {title:<11} {text}" for title, text in [*rows, ("reproduce", finding.command)] if text]
    return "\n".join([*finding_lines(number, finding), *extra])


@dataclass(frozen=True, repr=False)
class ScanView(View):
    scan: Scan

    @property
    def verdict(self) -> Verdict:
        return self.scan.verdict

    @property
    def findings(self) -> tuple[ScanFinding, ...]:
        return self.scan.findings

    def blocks(self) -> Iterable[Block]:
        return [self.answer(), self.summary()]

    def answer(self) -> Answer:
        scan = self.scan
        advice = scan.try_next and marked(scan.try_next)
        return Answer(scan.verdict.replace("-", " "), TONES[scan.verdict], scan.reason, advice)

    def summary(self) -> Table:
        rows = [
            [
                f"{number}. {title_of(each)}",
                each.owner,
                size(each.bytes_per_step),
                f"{len(each.triggers):,}",
                standing(each),
            ]
            for number, each in enumerate(self.findings, 1)
        ]
        return Table(["Finding", "Whose", "Per run", "Tests", "Standing"], rows, most=len(rows))

    def by_owner(self) -> Iterator[tuple[Owner, list[tuple[int, ScanFinding]]]]:
        for owner, numbered in groupby(enumerate(self.findings, 1), lambda pair: pair[1].owner):
            yield owner, list(numbered)

    def details(self) -> Block:
        """The findings in the project and its dependencies."""
        return self.findings_of(FAILING)

    def kept_by_tests(self) -> Block:
        return self.findings_of(set(Owner) - FAILING)

    def findings_of(self, owners: Iterable[Owner]) -> Block:
        return Group(
            *(self.detail(n, each) for n, each in enumerate(self.findings, 1) if each.owner in owners)
        )

    def suspects(self) -> Block:
        return Group(*(self.detail(*each) for each in enumerate(self.scan.suspects, len(self.findings) + 1)))

    def detail(self, number: int, finding: ScanFinding) -> Block:
        triggers = Table((), [[code(each)] for each in finding.triggers[MOST_NAMED:]], MOST_LISTED)
        return Group(
            finding_blocks(number, finding, brief=True),
            Folded("The other tests that feed it", triggers),
            Paragraph(marked(finding.doubt or f"Remedy: {finding.remedy}.")),
            Code(finding.command),
        )

    def cleared(self) -> Table:
        rows = [[code(each.holder or ""), f"{each.kind}, {each.detail}"] for each in self.scan.bounded]
        rows += [[code(each.name), f"accepted, {growth(each)}"] for each in self.scan.accepted]
        return Table(["Holder", "Why it is no finding"], rows)

    def coverage_words(self) -> str:
        coverage = self.scan.coverage
        aside = ", ".join(f"{len(tests):,} {why}" for why, tests in coverage.set_aside.items())
        sentences = [
            f"Screened {coverage.screened:,} of {counted(coverage.collected, 'test')} and looped "
            f"{len(coverage.looped):,}, in {self.scan.seconds:,.0f} s.",
            aside and f"Set aside: {aside}.",
            coverage.broken and f"{counted(len(coverage.broken), 'file')} could not be collected.",
        ]
        return " ".join(each for each in sentences if isinstance(each, str) and each)

    def left_out(self) -> dict[str, tuple[str, ...]]:
        """By reason, without those that are skipped anyway."""
        coverage = self.scan.coverage
        aside = {str(why): tests for why, tests in coverage.set_aside.items() if why is not SetAside.SKIPPED}
        return aside | ({"not collected": coverage.broken} if coverage.broken else {})

    def coverage(self) -> Block:
        lists = (
            Folded(
                f"{why.capitalize()}: {len(tests):,}",
                Table((), [[code(each)] for each in tests], MOST_LISTED),
            )
            for why, tests in self.left_out().items()
        )
        return Group(
            Paragraph(self.coverage_words()), *lists, Heading("To scan again"), Code(self.scan.command)
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each finding and test that feeds it."""
        rows = [(each.name, str(each.owner), test) for each in self.findings for test in each.triggers]
        return frame(rows, ["finding", "owner", "test"])

    def terminal(self) -> str:
        scan = self.scan
        parts = [f"{scan.verdict.upper().replace('-', ' ')}  {scan.reason}"]
        for owner, numbered in self.by_owner():
            harmless = "" if owner in FAILING else ", which does not fail the scan"
            parts += [f"{HEADINGS[owner]}{harmless}:", *(finding_text(*each) for each in numbered)]
        parts += ["Suspects, not confirmed:"] if scan.suspects else []
        parts += [finding_text(*each) for each in enumerate(scan.suspects, len(self.findings) + 1)]
        notes = [f"Bounded, not a leak: {each.holder} ({each.kind}, {each.detail})" for each in scan.bounded]
        notes += [f"Accepted: {each.name}, {growth(each)}" for each in scan.accepted]
        notes.append(plain(self.coverage_words()))
        for why, tests in self.left_out().items():
            notes += [f"   {why}: {test}" for test in tests[:MOST_NAMED]]
        notes += [CLEAN_SCOPE] if scan.verdict == "no-leak" else []
        notes += [f"Next: {scan.try_next}"] if scan.try_next else []
        return "\n\n".join([*parts, "\n".join(notes)])
