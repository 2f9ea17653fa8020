"""Whole commands: three runs, and whether their memory levels off."""

import json
import random
from dataclasses import replace

import pytest

import leakbook as api
from leakbook.analysis.verdict.commands import judge_runs
from support import check, leakbook, write

JOB = """
    import sys, time

    print("run", file=open("runs", "a"))
    kept = []
    for _ in range(120):
        kept.append(bytearray(b"x" * 300_000))
        del kept[: -int(sys.argv[1])]
        time.sleep(0.01)
"""


def command_case(folder, *command):
    write(folder / "job.py", JOB)
    write(folder / "case.toml", f"command = {json.dumps(command)}")
    return folder


def runs_of(*shapes, seconds=10, importing=False, unseen=False):
    """Each shape gives megabytes for a share of the run."""
    noise = random.Random(0)
    rows = [
        (run, seconds * point / 200, 1e6 * (50 + shape(point / 200) + noise.random() / 5))
        for run, shape in enumerate(shapes, 1)
        for point in range(201)
    ]
    run, times, rss = map(list, zip(*rows, strict=True))
    rising = [each * 100 for each in times]
    columns = {
        "unseen rss": rss if unseen else [0] * len(rss),
        "imports": rising if importing else [0] * len(rss),
    }
    return {"run": run, "seconds": times, "quiet seconds": times, "rss": rss, "heap": rss, **columns}


def level(share):
    return min(share, 0.3) * 100


def rising(share):
    return share * 40


@pytest.mark.parametrize(
    ("shapes", "verdict"),
    [
        ([level] * 3, "no-leak"),
        ([lambda share: share * 400 % 10] * 3, "no-leak"),
        ([rising] * 3, "leak"),
        ([rising, level, rising], "inconclusive"),
        ([lambda share: 30 * (share > 0.7)] * 3, "inconclusive"),
        ([lambda share: 2 * share] * 3, "inconclusive"),
    ],
    ids=["warm-up", "sawtooth", "rising", "mixed", "one late jump", "slight"],
)
def test_shapes(shapes, verdict):
    result = judge_runs(runs_of(*shapes), {}, [])
    assert result.verdict == verdict
    assert "weaker evidence" in result.reason


def test_brief_runs_imports_and_a_rising_heap_settle_nothing():
    assert judge_runs(runs_of(level, seconds=0.2), {}, []).verdict == "inconclusive"
    assert "being imported" in judge_runs(runs_of(rising, importing=True), {}, []).reason
    assert judge_runs(runs_of(level), runs_of(rising), []).verdict == "inconclusive"


def test_where_loading_cannot_be_seen_only_a_long_rise_is_a_leak():
    assert "start-up" in judge_runs(runs_of(rising, seconds=3, unseen=True), {}, []).reason
    assert judge_runs(runs_of(rising, seconds=10, unseen=True), {}, []).verdict == "leak"


def test_forked_workers_that_keep_their_tasks_are_a_leak(tmp_path):
    job = """
        import multiprocessing, time
        kept = []
        def work(_):
            kept.append(b"x" * 2_000_000 + b"y")
            time.sleep(0.03)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(work, range(100), 1)
    """
    write(command_case(tmp_path, "python", "pool.py") / "pool.py", job)
    assert check(tmp_path)["verdict"] == "leak"


def test_a_rising_child_process_is_seen_with_its_allocating_line(tmp_path):
    result = check(command_case(tmp_path, "sh", "-c", "python job.py 999; true"))
    assert result["verdict"] == "leak"
    assert "does not level off" in result["reason"]
    assert result["findings"][0]["allocated_at"][0]["source"].startswith("kept.append")
    assert (tmp_path / "runs").read_text() == "run\n" * 3


def test_the_stress_command_levels_off_and_is_saved_with_its_heap(tmp_path):
    write(tmp_path / "job.py", JOB)
    write(tmp_path / "scenario.py", "def step(): pass")
    write(tmp_path / "case.toml", 'scenario = "scenario.py"\n[stress]\ncommand = "python job.py 10"')
    investigation = api.load(tmp_path)
    stress = replace(investigation, case=investigation.case.stress_case)
    run = stress.run()
    assert run.is_command
    assert run.result.verdict == "no-leak"
    assert set(run.samples["run"]) == set(run.curve["run"]) == {1, 2, 3}
    assert 3e6 < max(run.curve["heap"]) < 20e6
    assert (run.folder / "capture.bin").exists()
    assert stress.run().result == run.result
    assert (tmp_path / "runs").read_text() == "run\n" * 3


def test_a_failing_command_gives_its_output(tmp_path):
    done = leakbook("check", command_case(tmp_path, "sh", "-c", "echo 2 tests failed; exit 1"))
    assert done.returncode == 2
    assert "status 1 during run 1 of 3" in done.stderr
    assert "2 tests failed" in done.stderr


def test_a_command_that_hangs_is_inconclusive(tmp_path):
    assert check(command_case(tmp_path, "sleep", "999"), "--max-seconds", 0.5)["verdict"] == "inconclusive"
