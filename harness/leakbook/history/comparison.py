"""Any number of variants, under one plan."""

from collections.abc import Sequence
from dataclasses import replace

from leakbook.case.redaction import redacted
from leakbook.case.subject import Subject
from leakbook.history.following import matches
from leakbook.model.comparison import Comparison, VariantCounts
from leakbook.model.results import Finding
from leakbook.model.run import Run
from leakbook.sampling.scheduler import RunSpec, Scheduler

CENSUS_STEPS = 100


def compare(
    subject: Subject, names: Sequence[str] = (), *, jobs: int | None = None, fresh: bool = False
) -> Comparison:
    """A variant that cannot run is reported beside the rest, unless none can."""
    scheduler, plan = Scheduler(subject, jobs, fresh), replace(subject.plan, profile=True)
    specs = [
        RunSpec(name, subject.variant(name), plan) for name in dict.fromkeys(names or subject.case.variants)
    ]
    outcomes = dict(zip((spec.name for spec in specs), scheduler.measure(specs), strict=True))
    runs = {name: each for name, each in outcomes.items() if isinstance(each, Run)}
    failures = {name: each for name, each in outcomes.items() if not isinstance(each, Run)}
    if not runs:
        raise next(iter(failures.values()))

    # Adaptive runs end at different steps, and counts compare only at the same one.
    steps = plan.steps or max(
        1, min(CENSUS_STEPS, *(run.result.steps or CENSUS_STEPS for run in runs.values()))
    )
    is_partial = any(run.is_heap_partial for run in runs.values())
    census_plan = replace(plan, steps=steps, whole_heap=is_partial or not plan.steps)
    counting = [replace(spec, plan=census_plan) for spec in specs if spec.name in runs]
    counted = list(runs.values()) if census_plan == plan else scheduler.measure(counting)
    censuses = {run.variant: run for run in counted if isinstance(run, Run) and run.census}
    reasons = {name: redacted(str(why)) for name, why in failures.items()}
    return Comparison(runs, reasons, steps, type_rows(censuses), leak_rows(runs))


def leak_rows(runs: dict[str, Run]) -> tuple[dict[str, Finding], ...]:
    rows: list[dict[str, Finding]] = []
    for name, run in runs.items():
        latest = [list(row.values())[-1] for row in rows]
        for index, (was, now) in enumerate(matches(latest, run.result.findings)):
            if was and now:
                rows[index][name] = now
            elif now:
                rows.append({name: now})
    return tuple(rows)


def type_rows(runs: dict[str, Run]) -> tuple[VariantCounts, ...]:
    """The type whose count differs most comes first."""
    counts = {name: {row.name: row.before for row in run.census} for name, run in runs.items()}
    own = {name for run in runs.values() for name in own_types(run)}
    rows = [
        VariantCounts(kind, kind in own, {name: each.get(kind, 0) for name, each in counts.items()})
        for kind in {kind for each in counts.values() for kind, count in each.items() if count}
    ]
    return tuple(sorted(rows, key=lambda row: (-row.spread, -max(row.counts.values()), row.name)))


def own_types(run: Run) -> set[str]:
    from leakbook.model.graph import HeapGraph

    assert run.folder
    return {kind.name for kind in HeapGraph.load(run.folder / "before.npz").kinds if kind.own}
