"""However a run ends, no process, port or scratch folder outlives it."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from support import COMMAND, check, write

DAEMON = """
    import os, socket, sys, time

    def start_daemon():
        '''It forks twice, leaves its session, drops its environment and holds a port.'''
        if not os.fork():
            os.setsid()
            if not os.fork():
                server = socket.create_server(("127.0.0.1", 0))
                server.set_inheritable(True)
                note("daemon")
                os.execve("/bin/sleep", ["sleep", "999"], {})
            os._exit(0)
        while not os.path.exists("daemon"):
            time.sleep(0.01)

    def note(name):
        with open("draft", "w") as file:
            print(os.getpid(), file=file)
        os.rename("draft", name)

    def hang(*_):
        start_daemon()
        note("target")
        time.sleep(999)

    if sys.argv[1:] == ["serve"]:
        from http.server import BaseHTTPRequestHandler, HTTPServer

        BaseHTTPRequestHandler.do_GET = hang
        HTTPServer(("127.0.0.1", int(os.environ["PORT"])), BaseHTTPRequestHandler).serve_forever()
    elif __name__ == "__main__":
        hang()
"""
WORKLOADS = {
    "scenario": 'scenario = "daemon.py:hang"',
    "server": '[server]\ncommand = "python daemon.py serve"',
    "command": 'command = "python daemon.py"',
}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def pid_in(file):
    return int(file.read_text())


def ended_by(number, command, folder):
    """Signals the command's group once its target hangs, and waits for all that it started to end."""
    options = {"cwd": folder, "start_new_session": True, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, **options) as run:
        eventually((folder / "target").exists)
        started = run.children(recursive=True)
        channels = [each.laddr for process in (run, *started) for each in process.net_connections("unix")]
        os.killpg(run.pid, number)
        eventually(lambda: all(map(has_ended, started)))
        errors = run.communicate()[1]
    homes = {Path(channel).parent for channel in channels if "leakbook-" in channel}
    assert homes
    assert not any(home.exists() for home in homes)
    return started, run.returncode, errors


@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name
)
def test_a_signal_leaves_nothing(tmp_path, workload, number):
    write(tmp_path / "daemon.py", DAEMON)
    write(tmp_path / "case.toml", WORKLOADS[workload])
    started, status, errors = ended_by(number, [*COMMAND, "check", "."], tmp_path)
    assert {pid_in(tmp_path / "daemon"), pid_in(tmp_path / "target")} <= {each.pid for each in started}
    assert status in (-signal.SIGKILL, 128 + number)
    assert "Traceback" not in errors


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_the_controller_ends_with_its_caller(tmp_path, number):
    script = "import leakbook, time; leakbook.check(lambda: (open('target', 'w'), time.sleep(999)))"
    started, _, _ = ended_by(number, [sys.executable, "-c", script], tmp_path)
    assert len(started) == 1


def test_a_finished_run_leaves_no_daemon(tmp_path):
    write(tmp_path / "daemon.py", DAEMON)
    scenario = write(tmp_path / "scenario.py", "from daemon import start_daemon as setup\ndef step(): pass")
    assert check(scenario, "--steps", 100)["verdict"] == "no-leak"
    assert not psutil.pid_exists(pid_in(tmp_path / "daemon"))
