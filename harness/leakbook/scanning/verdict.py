"""A scan's verdict, from its findings and from how much of the suite it covered."""

from collections.abc import Sequence

from leakbook.analysis.verdict.thresholds import MOST
from leakbook.model.scan import Coverage, Owner, Scan, ScanFinding, SetAside

BY_CHOICE = (SetAside.SKIPPED, SetAside.EXCLUDED)


def in_order(findings: Sequence[ScanFinding]) -> tuple[ScanFinding, ...]:
    return tuple(sorted(findings, key=lambda each: (list(Owner).index(each.owner), -each.bytes_per_step)))


def number(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def concluded(coverage: Coverage, findings: Sequence[ScanFinding], suspects: Sequence[ScanFinding]) -> Scan:
    found = {cause for each in findings for cause in each.causes}
    findings, suspects = in_order(findings), in_order([s for s in suspects if found.isdisjoint(s.causes)])
    tests = f"{coverage.screened:,} of {number(coverage.collected, 'test')}"
    new = "new " * any(each.is_known for each in findings)
    runnable = coverage.collected - sum(len(coverage.set_aside.get(why, ())) for why in BY_CHOICE)
    if leaks := sum(each.fails for each in findings):
        return Scan("leak", f"{number(leaks, new + 'leak')} in {tests}.", coverage, findings, suspects)
    if doubted := [each for each in suspects if each.fails]:
        reason = f"{number(len(doubted), 'suspect')} in {tests} could be neither confirmed nor cleared."
        advice = f"Run `{doubted[0].command}`, which takes --max-seconds and --steps."
    elif SetAside.UNREACHED in coverage.set_aside or not coverage.collected:
        reason = f"The scan ended with {tests} screened."
        advice = "Raise --max-seconds, or leave out the tests that crash."
    elif coverage.screened <= MOST * runnable or not coverage.screened:
        reason = f"Only {tests} could be screened."
        advice = "Make the others pass when they run twice, or scan a part of the suite that does."
    else:
        reason = f"No {new}leak in the project or its dependencies showed in {tests}."
        return Scan("no-leak", reason, coverage, findings, suspects)
    return Scan("inconclusive", reason, coverage, findings, suspects, try_next=advice)
