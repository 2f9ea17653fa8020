"""Measures, side by side, the runs that the notebooks are about to ask for."""

from __future__ import annotations

from collections.abc import Callable, Set
from functools import partial
from typing import Any

from leakbook.investigation import Investigation
from leakbook.sampling.scheduler import Scheduler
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
    def task(index: int, case: Any) -> object:
        return jobs_for(case, phases)[index]()

    Scheduler(investigation).run_all([partial(task, n) for n in range(len(jobs_for(investigation, phases)))])
