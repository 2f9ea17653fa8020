"""A suite of vitest, jest or node:test. Each of its files gets a process of its own."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from leakbook.case.settings import Case, Settings
from leakbook.environments.test_runners import Runner, find_runner, imported_by, runner_of
from leakbook.errors import CaseError
from leakbook.model.contracts import Channel, Host
from leakbook.process.supervisor import Process
from leakbook.runtimes.v8.locations import PACKAGES, SUFFIXES
from leakbook.workloads.node_tests import find_worker, start_runner

NODE_TEST = re.compile(r"(^|/)(test/.*|__tests__/.*|test(-[^/]*)?|[^/]*[._-](test|spec))\.[cm]?[jt]sx?$")
PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests|conftest)\.py$")
BUILT = (PACKAGES, "dist", "build", "coverage", "venv")


@dataclass(frozen=True)
class NodeSuite:
    root: Path
    selection: str
    options: tuple[str, ...]
    runner: Runner
    file: Path | None = None
    """The one that `start` opens."""

    def case(self, test: str | None = None) -> Case:
        settings = Settings(pytest=test, runner_options=self.options) if test else Settings(command=("node",))
        return Case(self.root.name, self.root, settings, test or ".")

    def id_of(self, file: Path) -> str:
        """How the ids of its tests start. As a target, it names them all."""
        return f"{os.path.relpath(file, self.root)}::"

    def start(self, host: Host) -> Channel:
        assert self.file
        name = self.selection.partition("::")[2]
        start_runner(
            host, runner_of(self.file), self.file, self.options, name=name, scan=self.id_of(self.file)
        )
        return find_worker(host)[0]

    def files(self, process: Process) -> list[Path]:
        """Those that the runner's configuration selects. node:test has none, and goes by their names."""
        path = self.root / self.selection.partition("::")[0]
        if path.is_file():
            return [path]
        if self.runner.name == "node:test":
            found = [
                each for each in files_like(NODE_TEST, path, self.root) if imported_by(each) == "node:test"
            ]
        else:
            listing = process.scratch / "files.json"
            job = start_runner(process, self.runner, path, self.options, listing=listing)
            process.wait(lambda seconds: job.status(seconds) is not None and listing.exists())
            found = [Path(each) for each in json.loads(listing.read_bytes())]
            found = [
                path / each.relative_to(path.resolve()) for each in found if path.resolve() in each.parents
            ]
        if not found:
            raise CaseError(f"{self.runner.name} has no test files in {path.name}. Name another folder.")
        return sorted(set(found))


def files_like(pattern: re.Pattern[str], folder: Path, root: Path) -> Iterator[Path]:
    for parent, folders, names in folder.walk():
        folders[:] = sorted(each for each in folders if each not in BUILT and not each.startswith("."))
        files = (parent / name for name in sorted(names))
        yield from (file for file in files if pattern.search(file.relative_to(root).as_posix()))


def node_runner(path: Path, root: Path) -> Runner | None:
    """None if the tests there are pytest's, as they are taken to be where both kinds are."""
    if path.is_file():
        return runner_of(path) if path.suffix in SUFFIXES else None
    if not (root / "package.json").is_file() or any(files_like(PYTHON_TEST, path, root)):
        return None
    by_imports = (find_runner(file) for file in files_like(NODE_TEST, path, root))
    return find_runner(path) or next(filter(None, by_imports), None)
