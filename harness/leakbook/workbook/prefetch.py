"""Measures, side by side, the runs that the notebooks are about to ask for."""

from __future__ import annotations

import threading
from collections.abc import Callable, Set
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from functools import partial

import psutil

from leakbook.errors import SetupError, TargetError
from leakbook.history.bench import default_jobs
from leakbook.investigation import Investigation
from leakbook.process.job import KEEPER
from leakbook.views.stress import trials


def jobs_for(case: Investigation, phases: Set[str]) -> list[Callable[[], object]]:
    """The suspect comes first, since a scenario that fails does so there."""

    def regression_test(variant: str) -> None:
        case.fix().test.outcomes(case.run(variant))

    both = [case.case.default_variant, *filter(None, [case.fixed_variant])]
    jobs: list[Callable[[], object]] = []
    if phases & {"fix_design", "fix", "pull_request"}:
        jobs += [partial(case.run, variant) for variant in both]
    elif phases & {"baseline", "instrumentation", "root_cause"}:
        jobs.append(case.run)
    if "baseline" in phases:
        jobs.append(case.reference)
    if phases & {"stress", "pull_request"}:
        jobs += trials(case).values()
    if phases & {"fix", "pull_request"}:
        jobs += [partial(regression_test, variant) for variant in both]
    return jobs


def prefetch(investigation: Investigation, phases: Set[str]) -> None:
    try:
        side_by_side(investigation, phases)
    except (TargetError, SetupError):  # a program with a fixed port or file fails only in company
        for job in jobs_for(investigation, phases):
            job()


def side_by_side(investigation: Investigation, phases: Set[str]) -> None:
    """The first failure, or Ctrl-C, ends the other runs, even in mid-step."""
    stopping, spared = threading.Event(), psutil.Process().children(recursive=True)

    def progress(activity: str, steps: int) -> None:
        if stopping.is_set():
            raise CancelledError
        investigation.progress(activity, steps)

    with ThreadPoolExecutor(default_jobs()) as pool:
        try:
            jobs = jobs_for(replace(investigation, progress=progress), phases)
            for future in as_completed(map(pool.submit, jobs)):
                future.result()
        except BaseException:
            stopping.set()
            pool.shutdown(wait=False, cancel_futures=True)
            for process in {*psutil.Process().children(recursive=True)} - {*spared}:
                with suppress(psutil.Error):
                    if str(KEEPER) not in process.cmdline():  # a keeper sweeps up after its program
                        process.kill()
            raise
