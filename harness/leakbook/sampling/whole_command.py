"""Runs a whole command a few times, and follows the memory of its process tree."""

from __future__ import annotations

import math
import shutil
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from leakbook.analysis.verdict.commands import judge_runs
from leakbook.environments.source_folders import source_files
from leakbook.errors import LimitReached, TargetError
from leakbook.model.contracts import Progress
from leakbook.model.results import Result
from leakbook.model.run import Plan, Run, Table
from leakbook.process.supervisor import Process
from leakbook.runtimes.cpython import CPython
from leakbook.sampling.measurement import CAPTURE, UNDESCRIBED, UNKNOWN_PROVENANCE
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
        self.samples: Table = {"run": [], "seconds": [], "rss": []}
        self.curve: Table = {}
        self.largest: Recording | None = None
        self.description = UNDESCRIBED

    def take(self, name: str, folder: Path | None) -> Run:
        self.process.deadline = time.monotonic() + (self.plan.max_seconds or math.inf)
        self.process.memory_limit = self.plan.max_memory or psutil.virtual_memory().available * 0.8
        try:
            for number in range(1, RUNS + 1):
                self.run_once(number)
            result = judge_runs(self.samples, self.curve, self.largest.at_peak() if self.largest else [])
            self.describe()
        except LimitReached as limit:
            advice = f"If it only needs more, raise {limit.option}."
            result = Result("inconclusive", str(limit), number - 1, 0.0, (0.0, 0.0), try_next=advice)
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
        began, seconds = time.time(), 0.0
        with closing(process.spawn(self.command, env)) as job:
            while job.status(max(FIRST_INTERVAL_SECONDS, seconds * INTERVAL_SHARE)) is None:
                self.progress(process.activity(), number - 1)
                process.check_limits(time.monotonic())
                for unwanted in process.arrivals():
                    unwanted.close()
                seconds = time.time() - began
                extend(self.samples, number, {"seconds": [seconds], "rss": [process.rss()]})
        if job.status():
            raise process.ended()
        if not seconds:
            extend(self.samples, number, {"seconds": [time.time() - began], "rss": [0]})
        if any(recordings.iterdir()):
            self.read_heap(number, recordings, began)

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
    for name, values in {"run": [float(run)] * len(rows["seconds"]), **rows}.items():
        table.setdefault(name, []).extend(values)
