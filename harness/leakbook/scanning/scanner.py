"""A scan from start to end: screen on every core, confirm, and give the verdict."""

import itertools
import math
import os
import shlex
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from leakbook.case.commands import command_line
from leakbook.case.launch import shell_folder
from leakbook.case.privacy import shareable
from leakbook.case.settings import ONLY_VARIANT
from leakbook.case.subject import Subject
from leakbook.environments import variants
from leakbook.environments.source_folders import enclosing_folders
from leakbook.environments.toolchains import toolchain_for
from leakbook.errors import LimitReached, TargetError
from leakbook.model.contracts import Description
from leakbook.model.scan import FAILING, Owner, Scan, ScanFinding
from leakbook.process.machine import memory_room
from leakbook.process.supervisor import Process
from leakbook.sampling.measurement import FREE_MEMORY_SHARE, UNDESCRIBED
from leakbook.sampling.runner import with_test_runner
from leakbook.sampling.scheduler import Scheduler, default_jobs
from leakbook.scanning.candidates import merged
from leakbook.scanning.confirming import Confirmation
from leakbook.scanning.owning import owners_in
from leakbook.scanning.screening import Screening
from leakbook.scanning.shares import Shares, file_of
from leakbook.scanning.sorting import Sorting
from leakbook.scanning.suite import Suite
from leakbook.scanning.verdict import concluded
from leakbook.scanning.worker import Worker

NEAREST_FOLDERS = 5
"""A path that climbs so many folders would show the machine's own."""
HANG_SECONDS = 30.0
"""A slower test could not be looped often enough for a verdict."""


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class ScanOptions:
    jobs: int | None = None
    hang_seconds: float = HANG_SECONDS
    known: Collection[str] = ()
    """The causes that a baseline lists."""
    failing: Collection[Owner] = FAILING
    loop_seconds: float | None = None


class Scanner:
    """The subject's time limit is for the whole scan, and its other options are for each loop."""

    def __init__(self, suite: Suite, subject: Subject, options: ScanOptions) -> None:
        self.suite, self.subject, self.options = suite, subject, options
        self.jobs, self.began = options.jobs or default_jobs(), time.monotonic()
        self.deadline = self.began + (subject.plan.max_seconds or math.inf)
        self.shares, self.runs = Shares(), itertools.count(1)
        self.screenings: list[Screening] = []
        subject.progress("preparing the environment", 0)
        variant = with_test_runner(subject.case, subject.variant(ONLY_VARIANT))
        self.environment = variants.prepare(subject.case, variant)
        self.runtime = toolchain_for(subject.case, variant).runtime(self.environment)

    def run(self) -> Scan:
        self.screen()
        seconds = {test: each for screening in self.screenings for test, each in screening.seconds.items()}
        description = Description.of_all(
            [each.description for each in self.screenings if each.tests] or [UNDESCRIBED]
        )

        def cheapest(tests: Iterable[str]) -> str:
            return min(sorted(tests), key=lambda test: seconds.get(test, math.inf))

        owners = owners_in(self.suite.root, description, self.shares.listing.test_files)
        sorting = Sorting(owners, self.options.failing, self.subject.plan.accept, cheapest)
        candidates = sorting.to_confirm(merged(c for each in self.screenings for c in each.candidates))
        accept = (*self.subject.plan.accept, *sorting.excused)
        plan = replace(self.subject.plan, accept=accept, max_seconds=self.options.loop_seconds)
        confirmation = Confirmation(replace(self.subject, plan=plan), self.suite, seconds, self.deadline)
        confirmation.run(candidates, self.jobs)
        for candidate in candidates:
            sorting.read(candidate, confirmation.loop_for(candidate))
        finished = partial(self.finished, files=description.files)
        scan = concluded(
            replace(self.shares.coverage(), looped=tuple(confirmation.loops)),
            list(map(finished, sorting.findings)),
            list(map(finished, sorting.suspects)),
        )
        return replace(
            scan,
            accepted=tuple(replace(finished(each), fails=False) for each in sorting.accepted),
            bounded=tuple(sorting.bounded.values()),
            command=self.command("scan", self.suite.selection or "."),
            project=self.suite.root.name,
            runtime=description.runtime,
            seconds=time.monotonic() - self.began,
        )

    def screen(self) -> None:
        scheduler = Scheduler(self.subject, self.jobs)
        try:
            scheduler.side_by_side([partial(self.screen_share, jobs=self.jobs)] * self.jobs)
            is_again = self.jobs > 1 and self.shares.offer_failures_again()
        except TargetError:  # a conftest may take a port or a file for itself
            if self.jobs == 1:
                raise
            self.shares, self.screenings, self.jobs, is_again = Shares(), [], 1, True
        if is_again:
            self.screen_share(self.subject, jobs=1)
        if not self.shares.screened and self.shares.first_failure and time.monotonic() < self.deadline:
            raise TargetError(
                "No test passes again and again, so nothing could be screened. Check that the suite passes "
                "in this Python, or name another with --python. The first failure:\n"
                + self.shares.first_failure
            )

    def screen_share(self, subject: Subject, jobs: int) -> None:
        activity = "collecting the tests"

        def report(stage: str) -> None:
            nonlocal activity
            activity = f"screening, {stage}"

        def tick() -> None:
            subject.progress(activity, next(self.runs))
            if time.monotonic() > self.deadline:
                raise OutOfTime

        with Process(self.environment, self.runtime) as process, suppress(OutOfTime):
            free = memory_room().free * FREE_MEMORY_SHARE
            process.deadline, process.memory_limit = self.deadline, subject.plan.max_memory or free / jobs
            start = partial(Worker, process, self.suite, self.options.hang_seconds, tick)
            self.screenings.append(screening := Screening(start, self.shares, jobs, report))
            subject.progress(activity, 0)
            try:
                screening.run()
            except LimitReached:
                tick()
                raise

    def command(self, name: str, target: str) -> str:
        options = {key: each for key, each in self.subject.options.items() if key != "max_seconds"}
        if "python" in options and os.path.isabs(python := str(self.subject.python)):
            way = os.path.relpath(python, self.suite.root)  # the command runs there
            is_near = not way.startswith("../" * NEAREST_FOLDERS) and Path.home().name not in Path(way).parts
            options["python"] = way if is_near else options["python"]
        line = command_line(name, target, (), options, self.suite.options)
        folder = shareable(self.suite.root)
        return line if folder == "." else f"cd {shlex.quote(folder)} && {line}"

    def finished(self, finding: ScanFinding, files: Sequence[Path]) -> ScanFinding:
        is_known = not finding.causes.isdisjoint(self.options.known)
        return replace(
            finding,
            command=self.command("check", finding.test),
            location=self.location(finding, files),
            is_known=is_known,
            fails=finding.owner in self.options.failing and not is_known,
        )

    def location(self, finding: ScanFinding, files: Sequence[Path]) -> tuple[str, int]:
        """The user's line, or else the top of the test's file."""
        root, line = self.suite.root, finding.own_line
        around = shell_folder() if root.is_relative_to(shell_folder()) else root
        top = next((each for each in enclosing_folders(root) if (each / ".git").exists()), around)
        matching = (each for each in files if line and each.is_relative_to(top) and each.match(line.file))
        if line and (file := min(matching, key=lambda each: len(each.parts), default=None)):
            return file.relative_to(top).as_posix(), line.line
        return (root.relative_to(top) / file_of(finding.test)).as_posix(), 1
