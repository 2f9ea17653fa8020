"""`leakbook monitor`, its history and the documented workflow."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from leakbook.errors import StoreError
from leakbook.phases.monitoring import Health
from leakbook.store.monitoring import Record, append, damage_warning, read_history
from reports import SHOP, WHOLE_FIX, report, shop_case
from support import REPOSITORY, conda, leakbook, write

WORKFLOW = re.search(r"```yaml\n(.*?)```", (REPOSITORY / "docs/monitoring.md").read_text(), re.DOTALL)[1]


def record(day, verdict="no-leak"):
    measured = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=day)
    return Record(
        measured=measured, variant="bad", verdict=verdict, bytes_per_step=0, interval=(0, 0), steps=99
    )


def git(folder, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def committed(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "-m", "Change")
    return git(folder, "rev-parse", "HEAD")


def test_regression_fails_and_reaches_the_page(tmp_path):
    case = shop_case(tmp_path / "shop", source=SHOP + WHOLE_FIX)
    git(case, "init")
    good = committed(case)
    clean = leakbook("monitor", case, "--steps", 200, "--json")
    assert (clean.returncode, json.loads(clean.stdout)["commit"]) == (0, good)
    write(case / "shop.py", SHOP)
    bad = committed(case)
    assert leakbook("monitor", case, "--steps", 200).returncode == 1
    write(case / "shop.py", "raise ImportError")
    assert leakbook("monitor", case, "--steps", 200).returncode == 2
    assert [each.commit for each in read_history(case / "history.jsonl")] == [good, bad]
    page = report(case, tmp_path / "out", "--phase", "monitoring")["monitoring"]
    assert page["state"] == "regression" and "shop.listeners" in page["answer"]
    chart = (tmp_path / "out/charts/monitoring.svg").read_text()
    assert bad[:7] in chart


@pytest.mark.parametrize(
    ("history", "state"),
    [
        ([], "no history"),
        ([(0, "no-leak"), (6.9, "no-leak")], "watching"),
        ([(0, "leak"), (1, "no-leak"), (4, "no-leak"), (8, "no-leak")], "healthy"),
        ([(0, "no-leak"), (3, "leak"), (8, "no-leak")], "watching"),
        ([(0, "no-leak"), (3, "inconclusive"), (8, "no-leak")], "watching"),
        ([(0, "no-leak"), (9, "no-leak"), (10, "leak")], "regression"),
        ([(0, "leak"), (9, "leak")], "leaking"),
    ],
)
def test_health(history, state):
    assert Health("bad", [record(*each) for each in history]).state == state


def test_concurrent_writers_lose_nothing_after_a_torn_line(tmp_path):
    file = write(tmp_path / "history.jsonl", '{"format": 1, "meas')
    records = list(map(record, range(200)))
    with ProcessPoolExecutor(4) as pool:
        list(pool.map(append, [file] * 200, records))
    assert read_history(file) == records


def test_unreadable_lines_are_reported_by_number(tmp_path):
    scenario = write(tmp_path / "job.py", "def step(): pass")
    line = record(0).model_dump_json()
    file = write(tmp_path / "history.jsonl", f"<<<<<<< HEAD\n{line}\n\n[1]\n{line[:40]}")
    options = ["--history", file, "--summary", tmp_path / "summary.md", "--steps", 300, "--json"]
    done = leakbook("monitor", scenario, *options)
    assert json.loads(done.stdout)["unreadable_lines"] == [1, 4, 5]
    for text in (done.stderr, (tmp_path / "summary.md").read_text()):
        assert "Lines 1, 4, 5 of history.jsonl cannot be read" in text
    assert len(read_history(file)) == 2
    assert damage_warning(write(file, f"{line}\n\n")) is None


def test_full_disk_adds_no_half_line(tmp_path):
    append(file := tmp_path / "history.jsonl", record(0))
    before = file.read_bytes()
    script = (
        "import resource, sys, "
        "pathlib; from leakbook.store.monitoring import *; file = pathlib.Path(sys.argv[1]); "
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({len(before) + 20},) * 2); append(file, "
        "read_history(file)[0])"
    )
    done = subprocess.run([sys.executable, "-c", script, file], capture_output=True, text=True)
    assert "no room" in done.stderr and file.read_bytes() == before


def test_later_format_is_refused_by_name(tmp_path):
    with pytest.raises(StoreError, match="format 2"):
        read_history(write(tmp_path / "history.jsonl", '{"format": 2}\n'))


def test_workflow_passes_actionlint(tmp_path):
    def lint(text):
        return subprocess.run(
            [conda("actionlint") / "actionlint", "-"], input=text, capture_output=True, text=True
        )

    assert (done := lint(WORKFLOW)).returncode == 0, done.stdout
    assert lint(WORKFLOW.replace("runs-on", "run-on")).returncode == 1


def test_workflow_keeps_the_history_and_writes_the_summary(tmp_path):
    origin = shop_case(tmp_path / "origin/leaks/checkout", source=SHOP + WHOLE_FIX).parent.parent
    git(origin, "init")
    committed(origin)
    workflow = yaml.safe_load(WORKFLOW.replace('monitor "$CASE"', 'monitor "$CASE" --steps 300'))
    for job in (tmp_path / "first", tmp_path / "second"):
        git(tmp_path, "clone", origin, job / "checkout")
        env = (
            os.environ
            | workflow["env"]
            | {"RUNNER_TEMP": str(job), "GITHUB_STEP_SUMMARY": str(job / "summary")}
        )
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        for step in workflow["jobs"]["monitor"]["steps"][-3:]:
            subprocess.run(["bash", "-ec", step["run"]], cwd=job / "checkout", env=env, check=True)
    assert git(origin, "show", "leakbook-history:history.jsonl").count("no-leak") == 2
    assert "2 clean measurements" in (job / "summary").read_text()
