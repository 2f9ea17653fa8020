"""Measures, side by side, the runs that the notebooks are about to ask for."""

from collections.abc import Callable, Mapping, Set
from functools import partial

from leakbook.case.subject import Subject
from leakbook.phases.regression import outcomes_on, tested_variants
from leakbook.phases.stress import stress_tasks
from leakbook.sampling.runner import run_variant
from leakbook.sampling.scheduler import Scheduler, Task

VARIANT_PHASES = frozenset({"baseline", "instrumentation", "root_cause", "fix_design"})
"""These need nothing but the variants' own runs."""


def variants_for(subject: Subject, phases: Set[str]) -> list[str]:
    """The suspect comes first, since a scenario that fails does so there."""
    variants = []
    if phases & {*VARIANT_PHASES, "fix", "pull_request"}:
        variants.append(subject.case.default_variant)
    if phases & {"fix_design", "fix", "pull_request"} and subject.fixed_variant:
        variants.append(subject.fixed_variant)
    if "baseline" in phases and subject.good_variant:
        variants.append(subject.good_variant)
    return variants


def measure(subject: Subject, phases: Set[str], meanwhile: Callable[[], None] | None) -> None:
    variants = variants_for(subject, phases)
    tasks: list[Task[object]] = [partial(run_variant, variant=name) for name in variants]
    if phases & {"stress", "pull_request"}:
        tasks += stress_tasks(subject).values()
    if phases & {"fix", "pull_request"}:
        tasks += [partial(outcomes_on, variant=name) for name in tested_variants(subject)]

    def on_idle(finished: int) -> None:
        if meanwhile and finished >= len(variants):
            meanwhile()

    Scheduler(subject).run_all(tasks, on_idle)


def prefetch(subjects: Mapping[str, Subject], meanwhile: Callable[[], None]) -> None:
    """By phase. They differ where a notebook has options of its own.

    `meanwhile` is called now and then, once a core is free and the `VARIANT_PHASES` have their runs.
    """
    distinct: list[Subject] = []
    for subject in subjects.values():
        if subject not in distinct:
            distinct.append(subject)
    for subject in distinct:
        phases = {phase for phase, each in subjects.items() if each == subject}
        measure(subject, phases, meanwhile if subject is distinct[-1] else None)
