"""The regression test of a Node.js case, for the project's own runner: its name, and how it is run."""

import json
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leakbook.case.subject import Subject
from leakbook.environments import node_env, variants
from leakbook.environments.checkouts import workload_file
from leakbook.environments.test_runners import Runner, find_runner
from leakbook.environments.typescript import nearest, with_loader
from leakbook.model.contracts import Environment
from leakbook.runtimes.v8.locations import PACKAGES, TYPESCRIPT_SUFFIXES

MEASURES = "leakbook can measure the case"
"""The first test. If it fails, the others say nothing about the code."""
JEST_COMPILERS = ("ts-jest", "@swc/jest")
TAP_RESULT = re.compile(r"^(not )?ok \d+ - (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class NodeSuite:
    runner: Runner
    environment: Environment
    file: Path
    """The workload's, or one that stands for the case's folder."""

    @classmethod
    def of(cls, subject: Subject) -> NodeSuite | None:
        """A project with no runner installed has Node's own."""
        case, variant = subject.case, subject.variant(subject.case.default_variant)
        if not node_env.is_node(case, variant):
            return None
        environment, file = variants.prepare(case, variant), workload_file(case)
        runner = find_runner(file or case.folder)
        if not runner or not node_env.find_installed(f"{runner.name}/package.json", environment, runner.root):
            runner = Runner("node:test", case.folder)
        return cls(runner, environment, file or case.folder / "case.toml")

    def has(self, package: str) -> bool:
        return bool(node_env.find_installed(f"{package}/package.json", self.environment, self.runner.root))

    @property
    def is_typed(self) -> bool:
        if self.runner.name == "jest":
            has_babel = self.has("@babel/preset-typescript") and any(self.runner.root.glob("babel.config.*"))
            return has_babel or any(map(self.has, JEST_COMPILERS))
        return self.file.suffix in TYPESCRIPT_SUFFIXES or bool(nearest("tsconfig.json", self.file.parent))

    def file_name(self, case_name: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "-", case_name).strip("-").lower()
        suffix = "ts" if self.is_typed else "js" if self.runner.name == "jest" else "mjs"
        return f"{stem}.no-leak.{'spec' if '.spec.' in self.file.name else 'test'}.{suffix}"

    def template_values(self) -> dict[str, Any]:
        name = self.runner.name
        imported = name if name != "jest" else None if self.has("@types/jest") else "@jest/globals"
        return {"runner": name, "typed": self.is_typed, "imported": imported, "measures": MEASURES}

    def run(self, test: Path, cwd: Path, env: Mapping[str, str]) -> tuple[dict[str, bool], str]:
        """Whether each test passed, and the runner's output. The test is in an empty folder of ours."""
        report = test.with_name("report.json")
        env = {name: value for name, value in env.items() if name != "NODE_TEST_CONTEXT"}
        done = self.node(self.arguments(test, report), cwd, env)
        if self.runner.name == "node:test":
            passed = {re.sub(r"\\(.)", r"\1", name): not no for no, name in TAP_RESULT.findall(done.stdout)}
        else:
            files = json.loads(report.read_bytes())["testResults"] if report.exists() else []
            tests = [each for file in files for each in file["assertionResults"]]
            passed = {each["title"]: each["status"] == "passed" for each in tests}
            done.stderr += "".join(tests[0]["failureMessages"]) if tests else ""
        return passed if passed.pop(MEASURES, False) else {}, done.stdout + done.stderr

    def node(
        self, arguments: list[str], cwd: Path, env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        command, nothing = [str(self.environment.executable), *arguments], subprocess.DEVNULL
        return subprocess.run(
            command, cwd=cwd, env=env, stdin=nothing, capture_output=True, text=True, errors="replace"
        )

    def arguments(self, test: Path, report: Path) -> list[str]:
        folder = test.parent
        if not (package := self.runner.package(self.environment)):
            loaders = with_loader(self.environment, self.file).loaders if self.is_typed else ()
            options = (f"--{'import' if each.suffix == '.mjs' else 'require'}={each}" for each in loaders)
            return [*options, "--test-reporter=tap", str(test)]
        (folder / PACKAGES).mkdir()
        (folder / PACKAGES / package.name).symlink_to(package)
        if self.runner.name == "vitest":
            (folder / "vitest.config.mjs").write_text("export default {};\n")
            output = ["--reporter=json", f"--outputFile={report}"]
            return [str(package / "vitest.mjs"), "run", f"--root={folder}", *output]
        jest = str(package / "bin" / "jest.js")
        config = json.dumps(self.jest_config(jest, folder))
        return [
            jest,
            f"--config={config}",
            "--runInBand",
            "--watchman=false",
            "--json",
            f"--outputFile={report}",
        ]

    def jest_config(self, jest: str, folder: Path) -> dict[str, Any]:
        """With the project's transforms. They cannot check types in a file that lies outside it."""
        transforms = {}
        if self.is_typed:
            shown = self.node([jest, *self.runner.options, "--showConfig"], self.runner.root)
            configs = json.loads(shown.stdout)["configs"] if shown.stdout.startswith("{") else []
            for pattern, path, options in (each for config in configs for each in config["transform"]):
                transforms[pattern] = [path, options | ({"diagnostics": False} if "ts-jest" in path else {})]
        places = {"rootDir": self.runner.root, "cacheDirectory": folder / PACKAGES / ".cache"}
        return {name: str(path) for name, path in places.items()} | {
            "roots": [str(folder)],
            "transform": transforms,
        }
