"""One measurement of one variant, from its environment to its result."""

import time
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from leakbook.case.commands import check_arguments, command_line, run_options
from leakbook.case.options import with_options
from leakbook.case.settings import Case, Variant
from leakbook.case.subject import Reuse, Subject
from leakbook.environments import variants
from leakbook.environments.cache import cache_root, runs_root
from leakbook.environments.toolchains import toolchain_for
from leakbook.model.contracts import Description, Environment, Progress, silent
from leakbook.model.run import Plan, Provenance, Run
from leakbook.process.supervisor import Process
from leakbook.sampling.measurement import UNDESCRIBED, Measurement
from leakbook.sampling.whole_command import WholeCommand
from leakbook.version import __version__
from leakbook.workloads.choice import workload_for
from leakbook.workloads.server import Server


def run_variant(subject: Subject, variant: str | None = None, **options: Any) -> Run:
    """A saved run with its capture and snapshots. By default, of the suspect."""
    name, plan = subject.named(variant), with_options(subject.plan, profile=True, **options)
    return saved_run(subject.case, name, subject.variant(name), plan, subject.progress, subject.reuse)


def saved_run(case: Case, name: str, variant: Variant, plan: Plan, progress: Progress, reuse: Reuse) -> Run:
    """The saved run, unless something that it depends on has changed."""
    from leakbook.store.runs import saved_or_measured

    def named_progress(activity: str, steps: int) -> None:
        progress(f"{name}: {activity}", steps)

    key = [
        __version__,
        case.folder,
        workload_of(case),
        name,
        variants.identity(case, variant),
        asdict(plan),
    ]
    run = saved_or_measured(
        key, lambda folder: measure(case, name, variant, plan, named_progress, folder), reuse, named_progress
    )
    # The saved command may be from another folder, or from a release that did not redact it.
    return replace(run, provenance=replace(run.provenance, command=check_command(case, name, variant, plan)))


def workload_of(case: Case) -> dict[str, Any]:
    return case.settings.model_dump(include={"scenario", "pytest", "command", "server", "runner_options"})


def measure(
    case: Case,
    name: str,
    variant: Variant,
    plan: Plan,
    progress: Progress = silent,
    folder: Path | None = None,
) -> Run:
    """A profiled run writes its capture and snapshots into `folder`."""
    progress("preparing the environment", 0)
    environment = variants.prepare(case, with_test_runner(case, variant))
    runtime = toolchain_for(case, variant).runtime(environment)
    started = time.time()
    command = case.settings.command
    with Process(environment, runtime, stock=plan.stress or bool(command)) as process:
        measurement = (
            WholeCommand(process, command, plan, progress)
            if command
            else Measurement(process, workload_for(case), plan, progress)
        )
        run = measurement.take(name, folder)
    described = measurement.description
    if isinstance(measurement, Measurement) and isinstance(server := measurement.workload, Server):
        described = with_files(described, server.load.files)
    variants.require_own_code(case, environment, described)
    provenance = Provenance(
        command=check_command(case, name, variant, plan),
        started=datetime.fromtimestamp(started, UTC).isoformat(timespec="seconds"),
        seconds=time.time() - started,
        runtime=described.runtime,
        versions=described.versions,
    )
    return replace(
        run, provenance=provenance, inputs=inputs_of(environment, described, started) if folder else {}
    )


def with_files(description: Description, files: tuple[Path, ...]) -> Description:
    if description is UNDESCRIBED:
        return description
    return replace(description, data_files=(*description.data_files, *files))


def with_test_runner(case: Case, variant: Variant) -> Variant:
    """An environment of the variant's own has only what it lists."""
    if case.has_node_tests or not (case.settings.pytest and variant.requirements):
        return variant
    return variant.model_copy(update={"requirements": (*variant.requirements, "pytest")})


def inputs_of(environment: Environment, description: Description, started: float) -> dict[str, str]:
    from leakbook.store.inputs import signatures

    def original(path: Path) -> Path:
        copies = environment.copies.items()
        return next(
            (base / path.relative_to(copy) for base, copy in copies if path.is_relative_to(copy)), path
        )

    if description is UNDESCRIBED:
        return {str(environment.executable): "unfinished"}
    ours = (cache_root(), runs_root())
    data = (path for path in map(original, description.data_files) if not any(map(path.is_relative_to, ours)))
    code = map(original, (*description.files, *description.package_folders))
    return signatures((*code, *data), description.variables, started)


def check_command(case: Case, name: str, variant: Variant, plan: Plan) -> str:
    declared = case.variants.get(name, Variant())
    python = variant.python if variant.python != declared.python else None
    added = [each for each in variant.requirements if each not in declared.requirements]
    options = run_options(plan, python, added)
    return command_line("check", case.target, check_arguments(case, name, plan), options, case.given_options)
