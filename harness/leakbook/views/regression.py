"""The regression test of a case: written from its runs, and run with pytest on each variant."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import jinja2

from leakbook.environments.cache import digest
from leakbook.environments.source_folders import project_root
from leakbook.environments.tools import LOG_LINES
from leakbook.errors import SetupError
from leakbook.model.results import RESOURCES
from leakbook.model.run import Run
from leakbook.regression import OPTIONS_VARIABLE, VARIANT_VARIABLE
from leakbook.render.attachments import Attachment
from leakbook.render.blocks import Block, Code, Folded, Paragraph, Table, View, frame
from leakbook.render.inline import code, listed
from leakbook.render.pages import TEMPLATES

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.investigation import Investigation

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


@dataclass(frozen=True, repr=False)
class RegressionTest(View):
    case: Investigation
    before: Run
    after: Run | None

    @property
    def name(self) -> str:
        return f"test_{re.sub(r'[^A-Za-z0-9]+', '_', self.case.case.name).strip('_').lower()}_no_leak.py"

    @property
    def runs(self) -> list[Run]:
        return [self.before, self.after] if self.after else [self.before]

    @cached_property
    def place(self) -> tuple[Path, str]:
        """The project's folder, and the target from there."""
        case = self.case.case
        path, test = self.case.target_path
        root = case.folder if test else project_root(case.folder)
        root = root if path.is_relative_to(root) and path != root else path.parent
        return root, f"{path.relative_to(root)}{test}"

    @cached_property
    def source(self) -> str:
        plan, before, after = self.case.plan, self.before.result, self.after and self.after.result
        slow = before.verdict == "leak" and before.steps < 2 * FEWEST_STEPS
        fixed_steps = max(plan.steps or 0, FEWEST_STEPS) if plan.steps or slow else None
        options = {"steps": fixed_steps} if fixed_steps else {"min_steps": FEWEST_STEPS}
        limits = {"max_seconds": plan.max_seconds, "max_memory": plan.max_memory}
        clean = next((each for each in (after, before) if each and each.verdict == "no-leak"), None)
        # What still rises in a clean run is an accepted leak, or a gauge that counts work done.
        rising = clean.resources_per_step | clean.gauges_per_step if clean else {}
        templates = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), trim_blocks=True)
        templates.filters["literal"] = partial(json.dumps, ensure_ascii=False)
        return templates.get_template("regression_test.py.j2").render(
            target=self.place[1],
            steps=0 if self.before.is_command else FEWEST_STEPS,
            options={}
            if self.before.is_command
            else {name: value for name, value in (options | limits).items() if value},
            resources=[name for name in RESOURCES if rising.get(name, 0) <= 0],
            gauges=[name for name in clean.gauges_per_step if rising[name] <= 0] if clean else [],
        )

    def outcomes(self, run: Run) -> dict[str, bool]:
        """Whether each test passed. They are kept with the saved run, and so go out of date with it."""
        assert run.folder
        saved = run.folder / f"regression-{digest(self.source)}.json"
        if not saved.exists():
            with tempfile.NamedTemporaryFile("w", dir=run.folder, delete=False) as draft:
                json.dump(self.run_pytest(run.variant), draft)
            os.replace(draft.name, saved)
        return dict(json.loads(saved.read_bytes()))

    def run_pytest(self, variant: str) -> dict[str, bool]:
        options = {"python": self.case.python, "requirements": self.case.requirements}
        chosen = {VARIANT_VARIABLE: variant, OPTIONS_VARIABLE: json.dumps(options)}
        with tempfile.TemporaryDirectory(prefix="leakbook-") as folder:
            test, report = Path(folder, self.name), Path(folder, "junit.xml")
            test.write_text(self.source, "utf-8")
            done = subprocess.run(
                [*PYTEST, "--rootdir", folder, "--junitxml", report, test],
                cwd=self.place[0],
                env={**os.environ, **chosen},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
            tests = (
                list(ElementTree.parse(report).iter("testcase"))
                if done.returncode in (0, 1) and report.exists()
                else []
            )
        if not tests or any(each.find("error") is not None for each in tests):
            log = (done.stdout + done.stderr).splitlines()[-LOG_LINES:]
            raise SetupError("\n".join([f"The regression test could not measure {variant}.", *log]))
        return {each.attrib["name"]: each.find("failure") is None for each in tests}

    def failures(self, run: Run) -> list[str]:
        return [name for name, passed in self.outcomes(run).items() if not passed]

    def summary(self) -> str:
        results = (
            f"{'fails' if self.failures(run) else 'passes'} on {code(run.variant)}" for run in self.runs
        )
        return f"The regression test {listed(results)}."

    def blocks(self) -> Iterable[Block]:
        outcomes = [self.outcomes(run) for run in self.runs]
        rows = [
            [code(name), *("passed" if each[name] else "FAILED" for each in outcomes)] for name in outcomes[0]
        ]
        return [
            Paragraph(f"{self.summary()} pytest ran it once for each column."),
            Table(["Test", *(code(run.variant) for run in self.runs)], rows),
            Attachment(self.name, self.source, "is ready to copy into your test suite."),
            Folded("Its source", Code(self.source, "python")),
        ]

    def to_frame(self) -> pd.DataFrame:
        return frame({run.variant: self.outcomes(run) for run in self.runs})
