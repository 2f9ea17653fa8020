"""The Python API for a whole test suite: scan one, or open a saved scan."""

import os
from collections.abc import Sequence
from pathlib import Path

from leakbook.case.launch import CASE_VARIABLE, shell_folder
from leakbook.case.options import names, positive, with_options
from leakbook.case.subject import Subject
from leakbook.errors import CaseError
from leakbook.investigation import located
from leakbook.model.contracts import Progress
from leakbook.model.run import Plan
from leakbook.render.progress import cell_progress
from leakbook.scanning.by_file import scanner_for
from leakbook.scanning.scanner import HANG_SECONDS, ScanOptions
from leakbook.scanning.settings import accepted_in
from leakbook.scanning.suite import find_suite
from leakbook.store.scans import load_baseline, load_scan
from leakbook.views.scan import ScanView


def scan(
    path: str | Path = ".",
    runner_options: str | Sequence[str] = (),
    *,
    python: str | Path | None = None,
    requirements: str | Sequence[str] = (),
    baseline: str | Path | None = None,
    jobs: int | None = None,
    hang_seconds: float = HANG_SECONDS,
    steps: int | None = None,
    max_seconds: float | None = None,
    max_memory: int | str | None = None,
    progress: Progress | None = None,
) -> ScanView:
    """Finds the leaks that a test suite shows. The keywords are the options of `leakbook scan`."""
    suite = find_suite(str(path), names("runner_options", runner_options), here_for(path))
    plan = with_options(
        Plan(accept=accepted_in(suite.root)), steps=steps, max_seconds=max_seconds, max_memory=max_memory
    )
    subject = Subject(
        suite.case(),
        plan,
        located(str(python)) if python else None,
        tuple(map(located, names("requirements", requirements))),
        progress or cell_progress(),
    )
    known = load_baseline(here_for(baseline) / Path(baseline).expanduser()) if baseline else ()
    options = ScanOptions(jobs and int(positive("jobs", jobs)), positive("hang_seconds", hang_seconds), known)
    return ScanView(scanner_for(suite, subject, options).run())


def here_for(path: str | Path) -> Path:
    """The working folder or, in a notebook, the one where `lab` was typed."""
    is_here = str(path) != "." and Path(str(path).partition("::")[0]).exists()
    return Path.cwd() if is_here else shell_folder()


def open_scan(path: str | Path | None = None) -> ScanView:
    """A folder that `scan --out` wrote. By default, the one that `leakbook lab` opened."""
    if not (path := path or os.environ.get(CASE_VARIABLE)):
        raise CaseError("No scan is set. Give the folder that `leakbook scan --out DIR` wrote.")
    return ScanView(load_scan(here_for(path) / Path(path).expanduser()))
