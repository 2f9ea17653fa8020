"""What `leakbook check` prints, and which code it measures."""

import json
import subprocess
import sys

import pytest

from support import REPOSITORY, check, leakbook, write

LISTENER = REPOSITORY / "tests" / "leaks" / "listener.py"


def test_the_text_gives_the_verdict_first_and_then_each_finding():
    done = leakbook("check", LISTENER, "--steps", 1000)
    first, _, title, *rows = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 1
    assert first.startswith("LEAK 6")
    assert "still growing after 1,000 steps" in first
    assert title.startswith("1. listener.py:6 bus._listeners['abort'] +1 Cart per step")
    assert rows[-4] == "held by listener → .bus → ._listeners → ['abort'] → [*] → closure self → Cart"
    assert rows[0].startswith("stored at listener.py:6 self._listeners[event].append(callback)")
    assert rows[-1].startswith("remedy remove the listener")


def test_variants_keep_their_roles_in_capitals_and_the_measured_one_is_named(tmp_path):
    write(tmp_path / "job.py", "import os\nkept = []\ndef step(): kept.extend(os.getenv('KEEP', '') * 50)")
    variants = '[variants.Good]\n[variants.Bad]\nenv = { KEEP = "x" }'
    done = leakbook(
        "check", write(tmp_path / "case.toml", f'scenario = "job.py"\n{variants}'), "--steps", 300
    )
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1] == "Measured variant Bad. For Good, use --variant."


def test_json_stays_one_document_when_the_program_prints(tmp_path):
    result = check(write(tmp_path / "noisy.py", "def step(): print('{')"), "--steps", 100)
    assert result["verdict"] == "no-leak"
    assert result["resources_per_step"] == dict.fromkeys(
        ["fds", "threads", "tasks", "timers", "processes", "zombies", "segments"], 0
    )


@pytest.mark.parametrize(
    "arguments", [["missing.py"], [LISTENER, "--steps", "0"], [LISTENER, "--variant", "x"]]
)
def test_bad_input_is_status_2_and_one_json_document(arguments):
    done = leakbook("check", *arguments, "--json")
    assert done.returncode == 2
    assert json.loads(done.stdout)["error"] in done.stderr


def imports_of(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "leakbook", *map(str, arguments)]
    return {
        line.split()[-1]
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }


def test_a_diagnosis_loads_scipy_without_pytest():
    imported = imports_of("check", LISTENER, "--steps", 300)
    assert "scipy.sparse.csgraph" in imported and "pytest" not in imported


def test_help_loads_nothing_heavy():
    imported = imports_of("--help")
    assert "click" in imported
    assert imported.isdisjoint({"numpy", "pydantic", "pandas", "psutil", "papermill", "tqdm"})


def test_the_projects_environment_is_used_and_left_unchanged(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / ".venv"], check=True)
    write(next(tmp_path.glob(".venv/lib/*/site-packages")) / "only_here.py", "kept = []")
    scenario = write(tmp_path / "jobs.py", "import only_here\ndef step(): only_here.kept.append(bytes(99))")
    before = sorted(tmp_path.rglob("*"))
    assert check(scenario, "--steps", 200)["findings"][0]["holder"] == "only_here.kept"
    assert sorted(tmp_path.rglob("*")) == before


def test_a_key_is_shown_only_if_it_stands_in_the_source(tmp_path, monkeypatch):
    monkeypatch.setenv("TENANT", "hunter2")
    scenario = """
        import os
        queues = {os.environ["TENANT"]: [], "shared": []}
        def step():
            for queue in queues.values():
                queue.append(os.environ["TENANT"] * 20)
    """
    result = check(write(tmp_path / "jobs.py", scenario), "--steps", 200)
    (finding,) = result["findings"]
    holders = {each["holder"] for each in (finding, *finding["parts"])}
    assert holders == {"jobs.queues[*]", "jobs.queues['shared']"}
    assert "hunter2" not in json.dumps(result)


def test_a_leak_inside_the_skipped_part_of_a_large_heap_is_found(tmp_path):
    scenario = """
        class Visit: pass
        accounts = [[] for _ in range(50_000)]
        def step():
            accounts[7].append(Visit())
    """
    (finding,) = check(write(tmp_path / "bank.py", scenario), "--steps", 500)["findings"]
    assert (finding["holder"], finding["stored_at"]["line"]) == ("bank.accounts[*]", 4)


def test_a_long_leaking_container_is_measured_from_its_end():
    (finding,) = check(LISTENER, "--steps", 40_000)["findings"]
    assert finding["objects_per_step"]["Cart"] == pytest.approx(1, rel=0.02)
    assert finding["share"] > 0.9
