"""Saved runs: shared while nothing changes, and never trusted when damaged."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pytest
from filelock import FileLock
from memray import FileReader

import leakbook
from leakbook.environments import cache
from support import leakbook as command
from support import write


@pytest.fixture
def case(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAKBOOK_RUNS", str(tmp_path / "runs"))
    write(tmp_path / "app" / "sizes.py", "KEPT = 0")
    scenario = """
        import sizes
        open(__file__ + ".starts", "a").write("+")
        kept = []
        def step():
            kept.extend([None] * sizes.KEPT)
    """
    return leakbook.load(write(tmp_path / "app" / "jobs.py", scenario), steps=100)


def starts(case):
    """A saved run starts the program twice: to judge it, and to profile it."""
    return len((case.case.folder / "jobs.py.starts").read_text()) / 2


def test_a_saved_run_comes_back_whole_and_pandas_reads_it(case):
    first, again = case.run(), case.run()
    assert (again, starts(case)) == (first, 1)
    assert pd.read_csv(first.folder / "samples.csv").step.iloc[-1] == 100
    assert list(pd.read_csv(first.folder / "memory.csv")) == ["step", "seconds", "heap", "rss"]
    assert "dict" in set(pd.read_csv(first.folder / "census.csv").name)
    assert FileReader(first.folder / "capture.bin").metadata.pid
    assert first.provenance.command.endswith("jobs.py --steps 100")


def test_a_reused_run_says_so_and_fresh_measures_once(case):
    assert "Reused" not in repr(case.measure())
    assert re.search(r"Reused a saved run, (a second|\d+ seconds|a minute) old", repr(case.measure()))
    again = leakbook.load(case.case.target, steps=100, fresh=True)
    assert (again.run().age, again.run().age, starts(case)) == (None, None, 2)


def test_a_run_that_waits_for_another_says_so(case):
    lock, said = FileLock(case.run().folder.with_suffix(".lock")), []
    lock.acquire()
    replace(case, progress=lambda activity, _: (said.append(activity), lock.release())).run()
    assert said == ["current: waiting for another measurement of the same run"]


def test_a_change_to_an_imported_file_or_a_setting_measures_again(case):
    assert case.run().result.verdict == "no-leak"
    write(case.case.folder / "unrelated.py", "")
    case.run()
    assert starts(case) == 1
    write(case.case.folder / "sizes.py", "KEPT = 100")
    assert case.run().result.verdict == "leak"
    assert case.run(steps=120).result.steps == 120


def test_a_change_of_packages_measures_again(case, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "app" / ".venv"], check=True)
    case.run()
    next(tmp_path.glob("app/.venv/lib/*/site-packages")).joinpath("extra-1.0.dist-info").mkdir()
    case.run()
    assert starts(case) == 2


@pytest.mark.parametrize("name", ["run.json", "samples.csv", "after.npz"])
def test_a_damaged_run_is_measured_again(case, name):
    file = case.run().folder / name
    file.write_bytes(file.read_bytes()[:-40])
    assert (case.run().result.verdict, starts(case)) == ("no-leak", 2)


def test_a_later_format_is_refused_by_name(case):
    manifest = case.run().folder / "run.json"
    manifest.write_text(json.dumps({"format": 99}))
    with pytest.raises(leakbook.LeakbookError, match="format 99"):
        case.run()


def test_two_at_once_share_one_measurement(case):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: case.run(), range(2))
    assert (first, starts(case)) == (second, 1)


def test_a_failed_run_leaves_nothing_and_keeps_the_one_before(case):
    folder = case.run().folder
    before = (folder / "run.json").read_bytes()
    write(case.case.folder / "sizes.py", "KEPT = 1 / 0")
    with pytest.raises(leakbook.LeakbookError, match="ZeroDivisionError"):
        case.run()
    assert [each for each in folder.parent.iterdir() if each.is_dir()] == [folder]
    assert (folder / "run.json").read_bytes() == before


def test_runs_are_private_and_ignored_by_git(case, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    assert case.run().folder.stat().st_mode & 0o077 == 0
    status = subprocess.run(["git", "status", "--porcelain"], cwd=tmp_path, capture_output=True, text=True)
    assert status.stdout == "?? app/\n"


def test_the_least_recently_used_go_first_and_clean_takes_the_rest(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAKBOOK_CACHE", str(tmp_path))
    monkeypatch.delenv("LEAKBOOK_RUNS")
    made = [
        cache.built("things", age, lambda home: (home / "data").write_bytes(bytes(1000))) for age in range(3)
    ]
    theirs = write(tmp_path / "things" / "mine" / "notes.md", "keep")
    for age, folder in enumerate(made):
        os.utime(folder, (1000 - age, 1000 - age))
    assert cache.trim(2500) == 1000
    assert [folder.exists() for folder in made] == [True, True, False]
    assert json.loads(command("clean", "--json").stdout) == {"bytes_freed": 2000}
    assert theirs.exists()
