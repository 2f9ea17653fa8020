"""`pytest --no-leak`: scans what the command line selects, and says what each test is to fail with."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from leakbook.case.subject import Subject
from leakbook.errors import LeakbookError
from leakbook.model.run import Plan
from leakbook.model.scan import FAILING, Owner
from leakbook.scanning.scanner import Scanner, ScanOptions
from leakbook.scanning.settings import accepted_in
from leakbook.scanning.suite import PytestSuite
from leakbook.views.scan import ScanView, finding_text

EVERY_TEST = ""


def without_our_options(arguments: Sequence[str]) -> tuple[str, ...]:
    pairs = pairwise(["", *arguments])
    return tuple(
        word for last, word in pairs if last != "--no-leak-seconds" and not word.startswith("--no-leak")
    )


def complaints(
    folder: Path, root: Path, arguments: Sequence[str], loop_seconds: float | None
) -> tuple[dict[str, str], str]:
    """By test, and a summary. As with the marker, what a test keeps itself is a leak."""
    suite = PytestSuite(folder, "", without_our_options(arguments))
    options = ScanOptions(failing=FAILING | {Owner.TESTS}, loop_seconds=loop_seconds)
    try:
        subject = Subject(suite.case(), Plan(accept=accepted_in(root)), sys.executable)
        scan = Scanner(suite, subject, options).run()
    except LeakbookError as error:
        return {EVERY_TEST: f"The suite could not be scanned. {error}"}, ""
    by_test: dict[str, str] = {}
    failing = [each for each in (*scan.findings, *scan.suspects) if each.fails]
    for finding in failing:
        same = f"It feeds {finding.name}, as {finding.test} does. That test's failure has the finding."
        by_test |= {test: same for test in finding.triggers if test not in by_test and not finding.doubt}
    for test in {each.test for each in failing}:
        own = [each for each in failing if each.test == test]
        verdict = "INCONCLUSIVE" if all(each.doubt for each in own) else "LEAK"
        by_test[test] = "\n\n".join([verdict, *(finding_text(*each) for each in enumerate(own, 1))])
    harmless = tuple(each for each in scan.findings if not each.fails)
    return by_test, ScanView(replace(scan, findings=harmless, suspects=())).terminal()
