"""The regression test of a case: written from its runs, and run on each variant."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import jinja2

from leakbook.case.commands import option_words
from leakbook.case.launch import LAUNCH_VARIABLES
from leakbook.case.redaction import redacted
from leakbook.case.subject import Subject
from leakbook.environments.cache import digest
from leakbook.environments.source_folders import project_root
from leakbook.environments.toolchains import PythonToolchain, toolchain_for
from leakbook.environments.tools import LOG_LINES
from leakbook.errors import SetupError
from leakbook.model.results import RESOURCES
from leakbook.model.run import Run
from leakbook.phases.node_regression import NodeSuite
from leakbook.sampling.runner import run_variant
from leakbook.sampling.scheduler import Scheduler

VARIANT_VARIABLE, OPTIONS_VARIABLE = "LEAKBOOK_VARIANT", "LEAKBOOK_OPTIONS"
COMMAND_VARIABLE = "LEAKBOOK_COMMAND"
FEWEST_STEPS = 50
PYTEST = [
    sys.executable,
    "-P",
    "-m",
    "pytest",
    "-q",
    "-c",
    os.devnull,
    "--noconftest",
    "-p",
    "no:cacheprovider",
]


@dataclass(frozen=True)
class RegressionTest:
    name: str
    source: str
    passed: dict[str, dict[str, bool]]
    """By variant, and then by test."""
    runner: str = "pytest"

    def failures(self, run: Run) -> list[str]:
        return [name for name, passed in self.passed[run.variant].items() if not passed]


def tested_variants(subject: Subject) -> list[str]:
    return [subject.case.default_variant, *filter(None, [subject.fixed_variant])]


def suspect_and_fix(subject: Subject, jobs: int | None = None) -> tuple[Run, Run | None]:
    tasks = [partial(run_variant, variant=name) for name in tested_variants(subject)]
    before, *after = Scheduler(subject, jobs).run_all(tasks)
    return before, after[0] if after else None


def outcomes_on(subject: Subject, variant: str) -> dict[str, bool]:
    """One task for a scheduler. It waits for the runs that the test is written from."""
    (before, after), suite = suspect_and_fix(subject, jobs=1), NodeSuite.of(subject)
    run = after if after and after.variant == variant else before
    return outcomes(subject, source_of_test(subject, before, after, suite), run, suite)


def run_regression_test(subject: Subject, before: Run, after: Run | None) -> RegressionTest:
    suite = NodeSuite.of(subject)
    source = source_of_test(subject, before, after, suite)
    runs = {run.variant: run for run in (before, after) if run}
    tasks = [partial(outcomes, source=source, run=run, suite=suite) for run in runs.values()]
    passed = dict(zip(runs, Scheduler(subject).run_all(tasks), strict=True))
    if suite:
        return RegressionTest(suite.file_name(subject.case.name), source, passed, suite.runner.name)
    return RegressionTest(file_name(subject), source, passed)


def file_name(subject: Subject) -> str:
    return f"test_{re.sub(r'[^A-Za-z0-9]+', '_', subject.case.name).strip('_').lower()}_no_leak.py"


def place_of(subject: Subject) -> tuple[Path, str]:
    """The project's folder, and the target from there."""
    path, test = subject.target_path
    root = subject.case.folder if test else project_root(subject.case.folder)
    root = root if path.is_relative_to(root) and path != root else path.parent
    return root, f"{path.relative_to(root)}{test}"


def source_of_test(subject: Subject, before: Run, after: Run | None, suite: NodeSuite | None = None) -> str:
    plan = subject.plan
    slow = before.result.verdict == "leak" and before.result.steps < 2 * FEWEST_STEPS
    length = (
        {"steps": max(plan.steps or 0, FEWEST_STEPS)} if plan.steps or slow else {"min_steps": FEWEST_STEPS}
    )
    options = {**length, "max_seconds": plan.max_seconds, "max_memory": plan.max_memory}
    given = {name: value for name, value in options.items() if value}
    clean = next((run.result for run in (after, before) if run and run.result.verdict == "no-leak"), None)
    # What still rises in a clean run is an accepted leak, or a gauge that counts work done.
    rising = clean.resources_per_step | clean.gauges_per_step if clean else {}
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), trim_blocks=True)
    templates.filters["literal"] = partial(json.dumps, ensure_ascii=False)
    return templates.get_template(f"regression_test.{'ts' if suite else 'py'}.j2").render(
        **(suite.template_values() if suite else {}),
        target=place_of(subject)[1],
        steps=0 if before.is_command else FEWEST_STEPS,
        options=[] if before.is_command else option_words(given),
        own_python=runs_in_suites_python(subject),
        against=subject.case.against,
        resources=[name for name in RESOURCES if rising.get(name, 0) <= 0],
        gauges=[name for name in clean.gauges_per_step if rising[name] <= 0] if clean else [],
    )


def runs_in_suites_python(subject: Subject) -> bool:
    """The interpreter that runs pytest is the project's own, unless the case names another or is Node's."""
    case = subject.case
    return all(
        not each.python and isinstance(toolchain_for(case, each), PythonToolchain)
        for each in case.variants.values()
    )


def outcomes(subject: Subject, source: str, run: Run, suite: NodeSuite | None = None) -> dict[str, bool]:
    """Whether each test passed. They are kept with the saved run, and so go out of date with it."""
    assert run.folder
    saved = run.folder / f"regression-{digest(source)}.json"
    if not saved.exists():
        activity = f"{run.variant}: running the regression test"
        subject.progress(activity, 0)
        passed = (
            run_in_suite(subject, source, run.variant, suite)
            if suite
            else run_pytest(subject, source, run.variant)
        )
        subject.progress(activity, 0)  # raises if it was cancelled, and so may have been cut short
        with tempfile.NamedTemporaryFile("w", dir=run.folder, delete=False) as draft:
            json.dump(passed, draft)
        os.replace(draft.name, saved)
    return dict(json.loads(saved.read_bytes()))


def variables_for(subject: Subject, variant: str) -> dict[str, str]:
    """pytest is our own, so the test is told which interpreter the report measured."""
    python = subject.python
    if runs_in_suites_python(subject):
        python = str(toolchain_for(subject.case, subject.variant(variant)).executable())
    options = {"requirements": subject.requirements} | ({"python": python} if python else {})
    return {name: value for name, value in os.environ.items() if name not in LAUNCH_VARIABLES} | {
        COMMAND_VARIABLE: shlex.join([sys.executable, "-P", "-m", "leakbook"]),
        VARIANT_VARIABLE: variant,
        OPTIONS_VARIABLE: shlex.join(option_words(options)),
    }


def could_not_measure(variant: str, output: str) -> SetupError:
    log = redacted(output).splitlines()[-LOG_LINES:]
    return SetupError("\n".join([f"The regression test could not measure {variant}.", *log]))


def run_in_suite(subject: Subject, source: str, variant: str, suite: NodeSuite) -> dict[str, bool]:
    with tempfile.TemporaryDirectory(prefix="leakbook-") as folder:
        test = Path(folder, suite.file_name(subject.case.name)).resolve()
        test.write_text(source, "utf-8")
        passed, output = suite.run(test, place_of(subject)[0], variables_for(subject, variant))
    if not passed:
        raise could_not_measure(variant, output)
    return passed


def run_pytest(subject: Subject, source: str, variant: str) -> dict[str, bool]:
    with tempfile.TemporaryDirectory(prefix="leakbook-") as folder:
        test, report = Path(folder, file_name(subject)), Path(folder, "junit.xml")
        test.write_text(source, "utf-8")
        done = subprocess.run(
            [*PYTEST, "--rootdir", folder, "--junitxml", report, test],
            cwd=place_of(subject)[0],
            env=variables_for(subject, variant),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        ran = done.returncode in (0, 1) and report.exists()
        tests = list(ElementTree.parse(report).iter("testcase")) if ran else []
    if not tests or any(each.find("error") is not None for each in tests):
        raise could_not_measure(variant, done.stdout + done.stderr)
    return {each.attrib["name"]: each.find("failure") is None for each in tests}
