"""A new case."""

import json
from pathlib import Path

from leakbook.case.notes import NOTES_FILE
from leakbook.case.settings import CASE_FILE
from leakbook.environments.source_folders import enclosing_folders
from leakbook.errors import CaseError
from leakbook.workbook.notebooks import copy_missing

SETTINGS = """\
title = {title}
scenario = "{scenario}"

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

TYPESCRIPT_SCENARIO = """\
// Replace step() with one unit of your own work. Any of these functions may be async.

interface App {
  sessions: Map<object, unknown>;
}

/** Optional: runs once. A function that takes a parameter gets what this returns. */
export function setup(): App {
  return { sessions: new Map() };
}

/** Say here what one step does. The pull request text quotes it. */
export function step(app: App): void {
  // One unit of work that should leave nothing behind. Remove the last line to see a leak.
  const session = {};
  app.sessions.set(session, JSON.parse('{"user": "ada", "cart": [1, 2, 3]}'));
  app.sessions.delete(session);
}

/** Optional: your own counters, read at every sample. */
export function gauges(app: App): Record<string, number> {
  return { sessions: app.sessions.size };
}
"""

NOTES = """\
<!--
Your notes appear in the report, and leakbook never changes this file.
Text under "## baseline", "## fix" or another phase's name goes on that page.
Text under a holder's name, such as "## shop.cart.listeners", is your decision on that finding.
All else goes on the index.
-->
"""


def starter_scenario(folder: Path) -> tuple[str, str]:
    """In the language of the nearest project, or of a scenario that is already there."""
    for each in () if (folder / "scenario.py").exists() else enclosing_folders(folder):
        if any(each.glob("tsconfig*.json")) or (folder / "scenario.ts").exists():
            return "scenario.ts", TYPESCRIPT_SCENARIO
        if (each / "pyproject.toml").exists() or (each / "setup.py").exists():
            break
    return "scenario.py", SCENARIO


def make_case(folder: Path) -> list[str]:
    """The names of what was written."""
    if folder.exists() and not folder.is_dir():
        raise CaseError(f"{folder} is a file. Name a folder for the case, new or not.")
    folder.mkdir(parents=True, exist_ok=True)
    name, scenario = starter_scenario(folder.resolve())
    settings = SETTINGS.format(title=json.dumps(folder.resolve().name, ensure_ascii=False), scenario=name)
    starter = {} if (folder / CASE_FILE).exists() else {CASE_FILE: settings, name: scenario}
    missing = {
        name: text for name, text in {**starter, NOTES_FILE: NOTES}.items() if not (folder / name).exists()
    }
    for name, text in missing.items():
        (folder / name).write_text(text, "utf-8")
    return [*missing, *(f"notebooks/{name}" for name in copy_missing(folder / "notebooks"))]
