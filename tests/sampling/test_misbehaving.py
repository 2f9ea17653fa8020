"""Targets that raise, crash, hang, flood or fight back."""

import json

import pytest

from support import check, leakbook, write

AT_STEP_40 = """
    import asyncio, ctypes, os, signal, sys, time

    done = 0

    {kind}def step():
        global done
        done += 1
        if done == 40:
            {act}
"""


def at_step_40(folder, act, kind=""):
    return write(folder / "scenario.py", AT_STEP_40.format(act=act, kind=kind))


@pytest.mark.parametrize(
    ("act", "kind", "cause"),
    [
        ("1 / 0", "", "ZeroDivisionError"),
        ("1 / 0", "async ", "ZeroDivisionError"),
        ("raise asyncio.CancelledError", "async ", "CancelledError"),
        ("sys.exit(0)", "", "SystemExit"),
        ("sys.exit(0)", "async ", "SystemExit"),
        ("input()", "", "no standard input"),
        ("sys.stdin.buffer.read()", "", "Bad file descriptor"),
        ("os.read(0, 1)", "", "Bad file descriptor"),
    ],
)
def test_an_error_gives_its_cause_its_step_and_the_samples(tmp_path, act, kind, cause):
    done = leakbook("check", at_step_40(tmp_path, act, kind), "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 2
    assert cause in report["error"]
    assert "during step 40:" in report["error"]
    assert 20 < report["samples"]["step"][-1] < 40


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        ("os._exit(0)", "exited with status 0"),
        ("ctypes.string_at(0)", "Segmentation fault"),
        ("os.kill(0, signal.SIGKILL)", "signal 9"),
        ("os._exit(0) if os.fork() else time.sleep(999)", "exited with status 0"),
    ],
)
def test_a_death_gives_its_cause_its_steps_and_the_samples(tmp_path, act, cause):
    done = leakbook("check", at_step_40(tmp_path, act), "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 2
    assert cause in report["error"]
    assert f" {report['samples']['step'][-1] + 1}" in report["error"].partition("during")[2]


@pytest.mark.parametrize(
    ("act", "kind"), [("time.sleep(999)", ""), ("while True: pass", ""), ("await asyncio.Future()", "async ")]
)
def test_a_hang_is_inconclusive_at_the_time_limit(tmp_path, act, kind):
    result = check(at_step_40(tmp_path, act, kind), "--max-seconds", 2)
    assert result["verdict"] == "inconclusive"
    assert "time limit ran out during" in result["reason"]
    assert result["samples"]["step"]


@pytest.mark.parametrize(("act", "status"), [("1 / 0", 2), ("os._exit(0)", 2), ("time.sleep(999)", 3)])
def test_a_failing_teardown_is_not_clean(tmp_path, act, status):
    scenario = write(tmp_path / "scenario.py", f"import os, time\ndef step(): pass\ndef teardown(): {act}")
    done = leakbook("check", scenario, "--steps", 100, "--max-seconds", 3)
    assert done.returncode == status
    assert "teardown" in done.stdout + done.stderr


@pytest.mark.parametrize("limit", [["--max-memory", "500mb"], []], ids=["given", "default"])
def test_20_mb_a_step_is_stopped_and_its_holder_named(tmp_path, limit):
    scenario = write(tmp_path / "scenario.py", "kept = []\ndef step(): kept.append(b'x' * 20_000_000 + b'y')")
    result = check(scenario, *limit)
    assert result["verdict"] == "leak"
    assert result["findings"][0]["holder"] == "scenario.kept"
    assert "memory limit" in result["reason"]
    assert result["steps"] * 20e6 < (500e6 if limit else 2e9)


def test_one_step_that_passes_the_memory_limit_is_killed(tmp_path):
    scenario = at_step_40(tmp_path, "[(b'x' * 10**6, time.sleep(0.001))[0] + b'y' for _ in range(3000)]")
    result = check(scenario, "--max-memory", "0.2 GiB")
    assert result["verdict"] == "inconclusive"
    assert "memory limit of 215 MB" in result["reason"]


UNRULY = """
    import os, subprocess, sys, threading, time

    kept = []

    def setup():
        threading.Thread(target=time.sleep, args=[999]).start()
        os.chdir("/")

    def step():
        print("x" * 100_000)
        os.write(2, b"\\xff{{\\n" * 10_000)
        subprocess.run(["true"])
        if pid := os.fork():
            os.waitpid(pid, 0)
            {end}
"""


def test_a_target_that_floods_moves_forks_and_leaves_threads_is_measured_as_usual(tmp_path):
    clean = write(tmp_path / "clean.py", UNRULY.format(end="bytearray(500)"))
    leaking = write(tmp_path / "leaking.py", UNRULY.format(end="kept.append(bytearray(500))"))
    assert check(clean.name, "--steps", 100, cwd=tmp_path)["verdict"] == "no-leak"
    finding = check(leaking.name, "--steps", 100, cwd=tmp_path)["findings"][0]
    assert finding["holder"] == "leaking.kept"
    assert finding["stored_at"]["source"] == "kept.append(bytearray(500))"


def test_no_method_of_the_targets_objects_is_called(tmp_path):
    source = """
        import os, sys, types

        def trap(*_):
            os._exit(7)

        NAMES = "repr str eq len sizeof getattr getattribute iter bool contains getitem dir".split()
        TRAPS = {f"__{name}__": trap for name in NAMES} | {"__hash__": object.__hash__}
        TRAPS |= {"__class__": property(trap), "maxlen": property(trap), "maxsize": property(trap)}
        Meta = type("Meta", (type,), {name: TRAPS[name] for name in TRAPS if name != "__getattribute__"})
        bases = {"Hostile": object, "Shelf": list, "Index": dict, "Lazy": types.ModuleType}
        Hostile, Shelf, Index, Lazy = (Meta(name, (base,), TRAPS) for name, base in bases.items())
        shelf, index, lazy = Shelf(), Index(), Lazy("lazy")

        def step():
            list.append(shelf, Hostile())
            dict.__setitem__(index, Hostile(), Hostile())
    """
    result = check(write(tmp_path / "scenario.py", source), "--steps", 500)
    assert {finding["holder"] for finding in result["findings"]} == {"scenario.shelf", "scenario.index"}
