"""Shares a JavaScript suite out file by file. All else in its scan is the `Scanner`'s."""

import time
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from leakbook.case.settings import ONLY_VARIANT
from leakbook.case.subject import Subject
from leakbook.environments import variants
from leakbook.environments.toolchains import toolchain_for
from leakbook.errors import LimitReached, TargetError
from leakbook.model.scan import SetAside
from leakbook.process.supervisor import Process
from leakbook.sampling.measurement import SETUP_PATIENCE
from leakbook.sampling.scheduler import Scheduler
from leakbook.scanning.node_suite import NodeSuite
from leakbook.scanning.scanner import Scanner, ScanOptions
from leakbook.scanning.shares import file_of
from leakbook.scanning.suite import Suite
from leakbook.scanning.worker import Listing


class ScannerByFile(Scanner):
    """Mocks, globals and modules are each file's own, so no process can run the tests of two."""

    suite: NodeSuite

    def screen(self) -> None:
        self.subject.progress("collecting the tests", 0)
        with Process(self.environment, self.runtime) as process:
            process.activity, process.patience = lambda: "the collection of the tests", SETUP_PATIENCE
            files = self.suite.files(process)
        self.listings: dict[Path, Listing] = {}
        self.screen_files(files, self.jobs)
        if self.jobs > 1:  # they may have failed only beside another, over a port or a file
            self.shares.offer_failures_again()
            failed = {self.suite.root / file_of(test) for test in self.shares.only or ()}
            self.screen_files(sorted(failed), 1, self.shares.only)
            self.screen_files([file for file, listing in self.listings.items() if listing.broken], 1)
        # The tests of a file that was not reached are not known, so it counts as one.
        listings = [
            self.listings.get(file) or Listing([self.suite.id_of(file)], [], [], []) for file in files
        ]
        tests, broken = (
            [t for each in listings for t in each.tests],
            [b for each in listings for b in each.broken],
        )
        self.shares.listing = Listing(tests, [], list(map(str, files)), broken)
        if not self.shares.screened and self.shares.first_failure and time.monotonic() < self.deadline:
            raise TargetError(
                "No test passes again and again, so nothing could be screened. Check that the suite passes. "
                f"The first failure:\n{self.shares.first_failure}"
            )

    def screen_files(self, files: Sequence[Path], jobs: int, only: Collection[str] | None = None) -> None:
        waiting = deque(files)

        def work(subject: Subject) -> None:
            while time.monotonic() < self.deadline:
                try:
                    file = waiting.popleft()
                except IndexError:
                    return
                self.screen_file(subject, file, jobs, only)

        Scheduler(self.subject, jobs).side_by_side([work] * jobs)

    def screen_file(self, subject: Subject, file: Path, jobs: int, only: Collection[str] | None) -> None:
        part = Scanner(replace(self.suite, file=file), subject, self.options)
        case, variant = self.suite.case(self.suite.id_of(file)), subject.variant(ONLY_VARIANT)
        part.environment = variants.prepare(case, variant)  # with this file's loader
        part.runtime = toolchain_for(case, variant).runtime(part.environment)
        part.deadline, part.runs, part.shares.only = self.deadline, self.runs, only
        try:
            part.screen_share(subject, jobs)
        except (TargetError, LimitReached) as error:
            part.shares.first_failure = part.shares.first_failure or str(error)
            lost = set(part.shares.listing.tests) - part.shares.set_aside.keys()
            part.shares.set_aside |= dict.fromkeys(lost, SetAside.CRASHED)
            self.listings[file] = Listing([], [], [], [self.suite.id_of(file).removesuffix("::")])
        if part.shares.listing.test_files:
            self.listings[file] = part.shares.listing
        with self.shares.lock:
            self.screenings += part.screenings
            self.shares.set_aside |= part.shares.set_aside
            self.shares.screened |= part.shares.screened
            self.shares.first_failure = self.shares.first_failure or part.shares.first_failure


def scanner_for(suite: Suite, subject: Subject, options: ScanOptions) -> Scanner:
    return (ScannerByFile if isinstance(suite, NodeSuite) else Scanner)(suite, subject, options)
