"""A test suite: where it is, how its runner starts, and how one of its tests is checked."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from leakbook.case.settings import Case, Settings
from leakbook.environments.source_folders import PROJECT_MARKS, enclosing_folders
from leakbook.errors import CaseError
from leakbook.model.contracts import Channel, Host
from leakbook.scanning.node_suite import NodeSuite, node_runner
from leakbook.workloads.scenario import import_roots

SUITE_MARKS = (*PROJECT_MARKS, "pytest.ini", "pytest.toml", "tox.ini", "setup.cfg")


class Suite(Protocol):
    """A probe in its runner answers `list_tests`, `run_test`, `end_pass` and `read_briefly`."""

    @property
    def root(self) -> Path:
        """The runner's working folder. Test ids start there."""

    @property
    def selection(self) -> str:
        """A path from the root. Empty for whatever the project's configuration selects."""

    @property
    def options(self) -> tuple[str, ...]:
        """The user's, for the runner."""

    def case(self, test: str | None = None) -> Case:
        """One that loops this test. With none, it serves to find the environment."""

    def start(self, host: Host) -> Channel: ...


@dataclass(frozen=True)
class PytestSuite:
    root: Path
    selection: str
    options: tuple[str, ...]

    def case(self, test: str | None = None) -> Case:
        settings = Settings(pytest=test or ".", runner_options=self.options)
        return Case(self.root.name, self.root, settings, test or ".")

    def start(self, host: Host) -> Channel:
        arguments = {
            "node_id": None,
            "options": [*filter(None, [self.selection]), *self.options],
            **import_roots(host),
        }
        # With every object in malloc, counting its free chunks would take longer than most tests.
        host.spawn([*host.runtime.probe_command(), json.dumps(arguments)], {"PYTHONMALLOC": "default"})
        return host.accept()


def root_of(path: Path, here: Path) -> Path:
    """The project around it. With none, the working folder if that holds it."""
    folder = path if path.is_dir() else path.parent
    marked = (each for each in enclosing_folders(folder) if any((each / m).exists() for m in SUITE_MARKS))
    return next(marked, here if path.is_relative_to(here) else folder)


def find_suite(target: str, options: Sequence[str], here: Path) -> Suite:
    file, colons, names = target.partition("::")
    path = Path(os.path.abspath(here / Path(file).expanduser()))
    if not path.exists():
        raise CaseError(f"There is no {file}. Name a project, a folder of tests or a test file.")
    root = root_of(path, here)
    selection = "" if path == root else str(path.relative_to(root)) + colons + names
    if runner := node_runner(path, root):
        return NodeSuite(root, selection, tuple(options), runner)
    return PytestSuite(root, selection, tuple(options))
