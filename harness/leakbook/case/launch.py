"""What `leakbook lab` and `leakbook report` tell the kernel that runs their notebooks."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

CASE_VARIABLE, FOLDER_VARIABLE, REPORT_VARIABLE = "LEAKBOOK_CASE", "LEAKBOOK_CASE_FROM", "LEAKBOOK_REPORT"
LAUNCH_VARIABLES = (CASE_VARIABLE, FOLDER_VARIABLE, REPORT_VARIABLE)
STORAGE_VARIABLES = ("LEAKBOOK_CACHE", "LEAKBOOK_RUNS")


@dataclass(frozen=True)
class ReportContext:
    """The report that a notebook is being run for."""

    started: float
    fresh: bool = False
    where: dict[str, str] = field(default_factory=dict)
    """The range that the commits page was asked to search."""
    origin: list[str] = field(default_factory=list)
    """The answers of the versions and commits pages that still hold, for the pull request to cite."""


def report_context() -> ReportContext | None:
    text = os.environ.get(REPORT_VARIABLE)
    return ReportContext(**json.loads(text)) if text else None


def shell_folder() -> Path:
    """Where the user typed the command. A kernel's own working folder is its notebook's."""
    return Path(os.environ.get(FOLDER_VARIABLE) or Path.cwd())


def kernel_variables(target: str) -> dict[str, str]:
    storage = {name: os.path.abspath(os.environ[name]) for name in STORAGE_VARIABLES if os.environ.get(name)}
    return {**storage, CASE_VARIABLE: target, FOLDER_VARIABLE: os.getcwd()}
