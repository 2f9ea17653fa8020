"""Runs a whole command a few times, and follows the memory of its process tree."""

import math
import shutil
import time
from bisect import bisect
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from leakbook.analysis.verdict.commands import IMPORTS, RUN, UNSEEN_RSS, judge_runs
from leakbook.environments.source_folders import source_files
from leakbook.errors import LimitReached, TargetError
from leakbook.model.contracts import Progress
from leakbook.model.results import Result
from leakbook.model.run import Plan, Run
from leakbook.model.samples import QUIET_SECONDS, RSS, SECONDS, Table
from leakbook.probe.python.recording import IMPORT_TIMES
from leakbook.process.machine import memory_room
from leakbook.process.reads import READS, with_reads
from leakbook.process.scheduling import QuietClock
from leakbook.process.supervisor import Process
from leakbook.runtimes.cpython import CPython
from leakbook.sampling.measurement import FREE_MEMORY_SHARE, UNDESCRIBED, UNKNOWN_PROVENANCE
from leakbook.sampling.profile import CAPTURE
from leakbook.workloads.commands import resolved, search_path

if TYPE_CHECKING:
    from leakbook.runtimes.cpython.recordings import Recording

RUNS = 3
FIRST_INTERVAL_SECONDS, INTERVAL_SHARE = 0.015, 0.004
"""Samples thin out as a run goes on, so that an hour takes some two thousand."""
SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh")


class WholeCommand:
    """It stands in for a `Measurement`, where there are no steps to advance by."""

    def __init__(self, process: Process, command: Sequence[str], plan: Plan, progress: Progress) -> None:
        self.process, self.plan, self.progress = process, plan, progress
        self.command = resolved(command, process.environment)
        self.samples: Table = {}
        self.curve: Table = {}
        self.largest: Recording | None = None
        self.description = UNDESCRIBED

    def take(self, name: str, folder: Path | None) -> Run:
        self.process.deadline = time.monotonic() + (self.plan.max_seconds or math.inf)
        self.process.memory_limit = self.plan.max_memory or memory_room().free * FREE_MEMORY_SHARE
        began, self.process.reads = time.time(), self.process.scratch / READS if folder else None
        try:
            for number in range(1, RUNS + 1):
                self.run_once(number)
            result = judge_runs(self.samples, self.curve, self.largest.at_peak() if self.largest else [])
            self.describe()
            self.description = with_reads(self.description, self.process.scratch / READS, began)
        except LimitReached as limit:
            advice = f"If it only needs more, raise {limit.option}."
            result = Result(
                "inconclusive", str(limit), number - 1, 0.0, (0.0, 0.0), basis="limit", try_next=advice
            )
        except TargetError as error:
            error.samples = self.samples
            raise
        if folder and self.largest:
            shutil.copy(self.largest.capture, folder / CAPTURE)
        return Run(name, self.plan, result, UNKNOWN_PROVENANCE, self.samples, self.curve, is_command=True)

    def run_once(self, number: int) -> None:
        process, runtime = self.process, self.process.runtime
        process.activity = lambda: f"run {number} of {RUNS}"
        (recordings := process.scratch / f"run-{number}").mkdir()
        env = search_path(process.environment) | runtime.attach_env()
        env |= runtime.recording_env(recordings) if isinstance(runtime, CPython) else {}
        rows: Table = {SECONDS: [], QUIET_SECONDS: [], RSS: [], UNSEEN_RSS: []}
        began, seconds = time.time(), 0.0
        with closing(process.spawn(self.command, env)) as job:
            quiet_clock = QuietClock(lambda: [each.pid for each in process.processes()])
            while True:
                readings = (seconds, quiet_clock(), process.rss(), process.total(self.unseen_rss))
                for values, reading in zip(rows.values(), readings, strict=True):
                    values.append(reading)
                if job.status(max(FIRST_INTERVAL_SECONDS, seconds * INTERVAL_SHARE)) is not None:
                    break
                self.progress(process.activity(), number - 1)
                process.check_limits(time.monotonic())
                for unwanted in process.arrivals():
                    unwanted.close()
                seconds = time.time() - began
        imports = recordings / IMPORT_TIMES
        times = (
            sorted(float(each) - began for each in imports.read_text().split()) if imports.exists() else []
        )
        extend(self.samples, number, rows | {IMPORTS: [bisect(times, each) for each in rows[SECONDS]]})
        if job.status():
            raise process.ended()
        if any(recordings.glob("*.json")):
            self.read_heap(number, recordings, began)

    def unseen_rss(self, process: psutil.Process) -> int:
        """Only Python says when it imports."""
        is_python = isinstance(self.process.runtime, CPython) and Path(process.exe()).name.startswith(
            "python"
        )
        return 0 if is_python else process.memory_info().rss

    def read_heap(self, number: int, folder: Path, began: float) -> None:
        from leakbook.runtimes.cpython.recordings import read_recordings, total_curve

        if recordings := read_recordings(folder):
            extend(self.curve, number, total_curve(recordings, began))
            self.largest = recordings[0]

    def describe(self) -> None:
        """A saved run is out of date once a script beside the case changes, imported or not."""
        known = (
            self.largest.describe()
            if self.largest
            else replace(UNDESCRIBED, runtime=Path(self.command[0]).name)
        )
        scripts = (
            file for file in source_files(self.process.environment.cwd) if file.suffix in SCRIPT_SUFFIXES
        )
        self.description = replace(known, files=(*known.files, *scripts))


def extend(table: Table, run: int, rows: Table) -> None:
    for name, values in {RUN: [float(run)] * len(rows[SECONDS]), **rows}.items():
        table.setdefault(name, []).extend(values)
