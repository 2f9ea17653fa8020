"""A new case."""

import json
from pathlib import Path

from leakbook.case.notes import NOTES_FILE
from leakbook.case.settings import CASE_FILE
from leakbook.errors import CaseError
from leakbook.workbook.notebooks import copy_missing

SETTINGS = """\
title = {title}
scenario = "scenario.py"

[variants.bad]                  # no keys: the code as it stands

# [variants.fixed]              # not needed with `leakbook report --against main`
# patch = "fix.patch"           # or ref = "my-branch", or with = ["library==1.2.3"]

# [stress]
# concurrency = 8
# memory_limit = "1GB"
# steps_per_second = 10
"""

SCENARIO = '''\
"""Replace step() with one unit of your own work. Any of these functions may be async."""

import json


def setup():
    """Optional: runs once. A function that takes a parameter gets what this returns."""
    return {"sessions": {}}


def step(app):
    """Say here what one step does. The pull request text quotes it."""
    # One unit of work that should leave nothing behind. Remove the last line to see a leak.
    session = object()
    app["sessions"][session] = json.loads('{"user": "ada", "cart": [1, 2, 3]}')
    del app["sessions"][session]


def gauges(app):
    """Optional: your own counters, read at every sample."""
    return {"sessions": len(app["sessions"])}
'''

NOTES = """\
<!--
Your notes appear in the report, and leakbook never changes this file.
Text under "## baseline", "## fix" or another phase's name goes on that page.
Text under a holder's name, such as "## shop.cart.listeners", is your decision on that finding.
All else goes on the index.
-->
"""


def make_case(folder: Path) -> list[str]:
    """The names of what was written."""
    if folder.exists() and not folder.is_dir():
        raise CaseError(f"{folder} is a file. Name a folder for the case, new or not.")
    folder.mkdir(parents=True, exist_ok=True)
    settings = SETTINGS.format(title=json.dumps(folder.resolve().name, ensure_ascii=False))
    starter = {} if (folder / CASE_FILE).exists() else {CASE_FILE: settings, "scenario.py": SCENARIO}
    missing = {
        name: text for name, text in {**starter, NOTES_FILE: NOTES}.items() if not (folder / name).exists()
    }
    for name, text in missing.items():
        (folder / name).write_text(text, "utf-8")
    return [*missing, *(f"notebooks/{name}" for name in copy_missing(folder / "notebooks"))]
