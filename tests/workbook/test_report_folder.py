"""What a report does to its folder when things go wrong."""

import errno
import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import nbformat
import psutil
import pytest

from leakbook.errors import StoreError
from leakbook.workbook.folder import MANIFEST, Manifest, ReportFolder, checksum
from leakbook.workbook.notebooks import SHIPPED
from reports import contents, report, text_of
from support import COMMAND, leakbook, write

QUICK = ("--phase", "monitoring")
"""The one phase that measures nothing."""


@pytest.fixture
def case(tmp_path):
    write(tmp_path / "case/scenario.py", "def step():\n    pass\n")
    return write(tmp_path / "case/case.toml", 'scenario = "scenario.py"\n').parent


def publish(folder, **files):
    listed = {name: ("baseline", checksum(content)) for name, content in files.items()}
    ReportFolder(folder).publish(Manifest(files=listed), files)


def with_cell(case, source):
    notebook = nbformat.read(SHIPPED / "07_monitoring.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell(source))
    write(case / "notebooks/07_monitoring.ipynb", nbformat.writes(notebook))


def test_failing_scenario_gives_its_traceback_and_no_page(case, tmp_path):
    write(case / "scenario.py", "def step():\n    raise KeyError('no such order')\n")
    done = leakbook("report", case, "--out", tmp_path / "out", "--json")
    assert done.returncode == 2
    assert 'scenario.py", line 2, in step' in done.stderr and "papermill" not in done.stderr
    assert "no such order" in json.loads(done.stdout)["error"]
    assert not (tmp_path / "out").exists()


def test_own_notebook_is_used_and_its_failure_changes_nothing(case, tmp_path):
    out = tmp_path / "out"
    with_cell(case, "import pathlib\nprint('<mine>', pathlib.Path.home() / 'x')")
    report(case, out, *QUICK)
    assert "<mine> ~/x" in text_of(out / "07_monitoring.html")
    before = contents(out)
    with_cell(case, "1 / 0")
    done = leakbook("report", case, "--out", out, *QUICK)
    assert done.returncode == 2 and "07_monitoring.ipynb failed" in done.stderr
    assert "ZeroDivisionError" in done.stderr
    assert contents(out) == before


@pytest.mark.parametrize(
    ("number", "where"), [(signal.SIGINT, "step"), (signal.SIGINT, "cell"), (signal.SIGKILL, "cell")]
)
def test_interruption_leaves_the_folder_and_no_process(case, tmp_path, number, where):
    out, reached = tmp_path / "out", tmp_path / "reached"
    publish(out, **{"index.html": b"earlier"})
    before = contents(out)
    hang = f"open({str(reached)!r}, 'w').close(); __import__('time').sleep(600)"
    write(case / "scenario.py", f"def step():\n    {hang}\n")
    with_cell(case, hang)
    phase = "baseline" if where == "step" else "monitoring"
    with psutil.Popen([*COMMAND, "report", case, "--out", out, "--phase", phase]) as running:
        while not reached.exists():
            assert running.poll() is None
            time.sleep(0.05)
        started = running.children(recursive=True)
        running.send_signal(number)
        assert running.wait(60) in (130, -signal.SIGKILL)
    deadline = time.monotonic() + 60
    while any(map(is_alive, started)):
        assert time.monotonic() < deadline, [each.cmdline() for each in started if is_alive(each)]
        time.sleep(0.1)
    assert contents(out) == before


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_two_reports_at_once_keep_both_pages(case, tmp_path):
    out = tmp_path / "out"
    command = [*COMMAND, "report", case, "--out", out, "--steps", "100", "--phase"]
    both = [subprocess.Popen([*command, phase], stdout=subprocess.DEVNULL) for phase in ("7", "root-cause")]
    assert [each.wait() for each in both] == [0, 0]
    index = (out / "index.html").read_text()
    assert 'href="07_monitoring.html"' in index and 'href="02_root_cause.html"' in index
    assert 'href="04_fix.html"' not in index and "--phase fix" in index


def test_scenario_that_cannot_run_in_company_is_measured_alone(case, tmp_path):
    source = """
        import fcntl, time
        lock = open(__file__)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.5)
        def step():
            pass
    """
    write(case / "scenario.py", source)
    write(case / "case.toml", 'scenario = "scenario.py"\n[variants.bad]\n[variants.good]\n')
    assert report(case, tmp_path / "out", "--phase", "0", "--steps", 100)["baseline"]["state"] == "no leak"


def test_foreign_file_is_refused_before_measuring(case, tmp_path):
    write(tmp_path / "site/index.html", "mine")
    done = leakbook("report", case, "--out", tmp_path / "site")
    assert done.returncode == 2 and "index.html, which leakbook did not write" in done.stderr
    assert contents(tmp_path / "site") == {"index.html": b"mine"}


def test_unknown_phase_names_the_nearest(case):
    done = leakbook("report", case, "--phase", "stres")
    assert done.returncode == 2 and "Did you mean stress?" in done.stderr


def test_only_unedited_files_of_ours_are_removed(tmp_path):
    out = tmp_path / "out"
    publish(out, stale=b"1", edited=b"2", replaced=b"3")
    for name in ("edited", "replaced", "foreign"):
        write(out / name, "mine")
    outside = write(tmp_path / "outside", "mine")
    manifest = json.loads((out / MANIFEST).read_text())
    manifest["files"]["../outside"] = ["baseline", checksum(b"mine")]
    write(out / MANIFEST, json.dumps(manifest))
    publish(out, replaced=b"4")
    left = {name.partition("-")[0]: content for name, content in contents(out).items() if name != MANIFEST}
    assert left == {"edited": b"mine", "foreign": b"mine", "replaced": b"4", "replaced.edited": b"mine"}
    assert outside.exists()


def test_full_disk_leaves_the_earlier_report(tmp_path, monkeypatch):
    publish(tmp_path, first=b"old", second=b"old")
    before, write_bytes = contents(tmp_path), Path.write_bytes

    def filling(path, content):
        if len(content) > 10:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", filling)
    with pytest.raises(OSError, match="No space"):
        publish(tmp_path, first=b"new", second=b"too long to fit")
    assert contents(tmp_path) == before


def test_later_format_is_refused_by_name(tmp_path):
    write(tmp_path / MANIFEST, '{"format": 9}')
    with pytest.raises(StoreError, match="format 9"):
        publish(tmp_path, page=b"")


def test_another_case_does_not_inherit_pages(case, tmp_path):
    out = tmp_path / "out"
    report(case, out, "--phase", "root_cause", "--steps", 100)
    assert list(report(shutil.copytree(case, tmp_path / "other"), out, *QUICK)) == ["monitoring"]
    assert not (out / "02_root_cause.html").exists()
