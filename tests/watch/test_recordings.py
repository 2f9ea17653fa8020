"""The single-file recorder on programs of each kind, all at once, and what reads its recordings."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from kinds import JANITOR, JAVASCRIPT, NODE_KINDS, PYTHON, PYTHON_KINDS

import leakbook as api
from support import leakbook, need, write

SECONDS = 36
TOKEN = "hunter2-8675309"
KINDS = PYTHON_KINDS | NODE_KINDS
pytestmark = pytest.mark.xdist_group("recordings")


def has_answer(kind, recording):
    """Right or wrong, but more than a call for more time."""
    result = api.open_recording(recording).result
    is_expected = kind.verdict == "inconclusive" and kind.basis in ("", result.basis)
    return result.verdict != "inconclusive" or is_expected


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The programs' sources are gone by the time that the recordings are read, as on another machine."""
    folder, outs = tmp_path_factory.mktemp("programs"), tmp_path_factory.mktemp("recordings")
    for name in ("leakbook_recorder.py", "leakbook_recorder.cjs"):
        assert leakbook("recorder", name, cwd=folder).returncode == 0
    write(folder / "janitor.py", JANITOR)
    programs = {}
    with ExitStack() as stack:
        for name, kind in KINDS.items():
            env = os.environ | {"TOKEN": TOKEN, "LEAKBOOK_OUT": str(outs / name), "LEAKBOOK_AFTER": "0"}
            if name in NODE_KINDS:
                write(folder / name, JAVASCRIPT.format(source=kind.source))
                command = [need("node"), "--require", "./leakbook_recorder.cjs", name]
            else:
                write(folder / f"a_{name}.py", PYTHON.format(source=kind.source))
                command = [sys._base_executable, "leakbook_recorder.py", f"a_{name}.py"]
            programs[name] = stack.enter_context(subprocess.Popen(command, cwd=folder, env=env))
            stack.callback(programs[name].kill)
        deadline = time.monotonic() + 5 * SECONDS
        time.sleep(SECONDS)
        while programs and time.monotonic() < deadline:  # a busy machine has given them less traffic
            for name in list(programs):
                if has_answer(KINDS[name], outs / name):
                    programs.pop(name).kill()
            time.sleep(2)
    shutil.rmtree(folder)
    return outs


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_gets_its_verdict_and_line(recorded, name):
    kind, result = KINDS[name], api.open_recording(recorded / name).result
    assert (result.verdict, result.basis) == (kind.verdict, kind.basis or result.basis), result.reason
    assert bool(result.try_next) == (kind.verdict == "inconclusive")
    if kind.holder:
        (finding,) = result.findings
        assert finding.holder == kind.holder
        assert finding.own_line.source.endswith("here")
        assert finding.bytes_per_second > 0


def test_no_recording_holds_a_value(recorded):
    files = list(recorded.glob("*/*.jsonl"))
    assert len(files) == len(KINDS)
    assert [file for file in files if TOKEN in file.read_text()] == []


def test_the_rate_is_the_true_one(recorded):
    (finding,) = api.open_recording(recorded / "list").findings
    assert (finding.kept, finding.evidence) == ("Visit", "seen")
    assert finding.bytes_per_second / finding.entries_per_step == pytest.approx(2300, rel=0.2)


def test_report_and_heap_read_a_recording(recorded, tmp_path):
    done = leakbook("report", recorded / "list", "--out", tmp_path, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["verdict"] == "leak"
    page = (tmp_path / "index.html").read_text()
    assert "a_list.py:5" in page
    assert str(recorded) not in page + (tmp_path / "watch.ipynb").read_text()
    assert (tmp_path / "charts" / "watch.png").is_file()
    heap = json.loads(leakbook("heap", recorded / "list", "--json").stdout)
    assert heap["retainers"][0]["holder"] == heap["findings"][0]["holder"] == "__main__.seen"
    assert "Visit" in [row["name"] for row in heap["census"]]


def test_a_recording_that_is_cut_short_opens_and_a_damaged_or_later_one_is_refused(recorded, tmp_path):
    (file,) = (recorded / "list").glob("*.jsonl")
    copy, content = tmp_path / file.name, file.read_bytes()
    copy.write_bytes(content[:-20].replace(b"\n", b"\r\n"))
    assert api.open_recording(tmp_path).verdict == "leak"
    for changed, cause in (
        (b"nonsense\n" + content, "damaged"),
        (content.replace(b'"format": 1', b'"format": 2'), "Upgrade"),
    ):
        copy.write_bytes(changed)
        done = leakbook("heap", tmp_path)
        assert (done.returncode, cause in done.stderr) == (2, True)


def test_an_imported_recorder_sleeps_until_its_signal_and_then_covers_children(tmp_path):
    leakbook("recorder", cwd=tmp_path)
    source = """
        import leakbook_recorder, os, subprocess, sys
        if os.fork():
            child = subprocess.Popen([sys.executable, "-c", "print(flush=True); input()"])
        sys.stdin.read()
    """
    command, out = [sys._base_executable, write(tmp_path / "app.py", source)], tmp_path / "leakbook-recording"
    with subprocess.Popen(
        command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as program:
        program.stdout.readline()
        assert "has no recording" in leakbook("heap", out).stderr
        program.send_signal(signal.SIGURG)
        for _ in range(300):
            if len(list(out.glob("*.jsonl"))) == 3:
                break
            time.sleep(0.1)
        assert len(list(out.glob("*.jsonl"))) == 3
    assert program.returncode == 0
