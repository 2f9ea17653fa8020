"""`leakbook watch` on real servers and workers. Every process that is entered was started here."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest

from leakbook.case.settings import Variant, load_case
from leakbook.environments.variants import prepare
from leakbook.store.recordings import RecordingReader
from leakbook.workloads.live import RunningProgram
from support import COMMAND, conda, leakbook, long, need, write

PYTHON_SERVERS = ("celery[redis]==5.*", "gunicorn", "uvicorn", "uvloop")
APP = """
    class Visit:
        def __init__(self): self.page = bytes(2000)
    seen = []
    def note(): seen.append(Visit())
    def wsgi(_, start):
        note()
        start("200 OK", [])
        return [b"ok"]
    async def asgi(scope, receive, send):
        note()
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"ok"})
"""
TASKS = """
    import os, celery, app
    queue = celery.Celery(broker="redis+socket://" + os.path.abspath("redis.sock"))
    @queue.task
    def note(): app.note()
"""
EXPRESS = """
    const express = require("express");
    class Visit { page = Buffer.alloc(2000); }
    const seen = [];
    const note = () => seen.push(new Visit());
    express().get("/", (_, response) => response.send(String(note()))).listen(process.env.PORT, "127.0.0.1");
"""
SLEEPER = "import time\nprint(flush=True)\ntime.sleep(600)"


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as program:
        try:
            yield program
        finally:
            os.killpg(program.pid, signal.SIGKILL) if program.poll() is None else None


def until(is_done, seconds=60):
    deadline = time.monotonic() + seconds
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def environment(folder, requirements, name="scenario.py"):
    return prepare(load_case(write(folder / name, "")), Variant.model_validate({"with": requirements}))


def free_port():
    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        return listener.getsockname()[1]


@contextmanager
def traffic(port, pause=0.015):
    """Gives the requests that failed."""
    get, failures, stop = (
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open,
        [],
        threading.Event(),
    )

    def request():
        try:
            return get(f"http://127.0.0.1:{port}/", timeout=30).read()
        except OSError as error:
            failures.append(error)

    def send():
        while not stop.wait(pause):
            request()

    until(request)
    failures.clear()
    (sender := threading.Thread(target=send)).start()
    try:
        yield failures
    finally:
        stop.set()
        sender.join()


def watched(pid):
    """Interrupted as a user would, once the log shows that it has the answer."""
    command = [*COMMAND, "watch", str(pid), "--json", "--max-seconds", "150"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watch:
        for line in watch.stderr:
            if "so far leak" in line:
                watch.send_signal(signal.SIGINT)
        result = json.load(watch.stdout)
    assert (result.get("verdict"), watch.returncode) == ("leak", 1), result.get("reason") or result
    return result


def footprint(pid):
    process = psutil.Process(pid)
    return process.num_threads(), sorted(
        each.laddr for each in process.net_connections("tcp") if each.status == "LISTEN"
    )


@pytest.mark.parametrize(
    ("arguments", "processes"),
    [
        ("gunicorn app:wsgi --workers 2 --bind 127.0.0.1:{}", 3),
        long("uvicorn app:asgi --loop uvloop --lifespan off --port {}", 1),
    ],
    ids=["gunicorn", "uvicorn"],
)
def test_a_server_is_entered_with_its_workers_and_left(tmp_path, arguments, processes):
    python, port = environment(tmp_path, PYTHON_SERVERS).executable, free_port()
    write(tmp_path / "app.py", APP)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        running(python, "-m", *arguments.format(port).split(), cwd=tmp_path, **quiet) as server,
        traffic(port) as failures,
    ):
        worker = [psutil.Process(server.pid), *psutil.Process(server.pid).children()][-1].pid
        before, result = footprint(worker), watched(server.pid)
        until(lambda: footprint(worker) == before)
    (finding,) = result["findings"]
    assert (finding["holder"], finding["stored_at"]["line"], failures) == ("app.seen", 4, [])
    assert [each["runtime"].split()[0] for each in result["processes"]] == ["cpython"] * processes
    assert result["seconds_to_limit"] > 0 < result["bytes_per_second"]


@pytest.mark.long
def test_a_celery_worker_on_redis(tmp_path):
    python = environment(tmp_path, PYTHON_SERVERS).executable
    with tempfile.TemporaryDirectory() as short:  # a socket's path has at most 107 characters
        write(Path(short, "app.py"), APP)
        write(Path(short, "tasks.py"), TASKS)
        send = "import tasks, time\nwhile True: tasks.note.delay(); time.sleep(0.02)"
        options = {"cwd": short, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with running(
            need("redis-server"), "--port", 0, "--unixsocket", "redis.sock", "--save", "", **options
        ):
            until(Path(short, "redis.sock").exists)
            work = (
                "-m",
                "celery",
                "-A",
                "tasks",
                "worker",
                "--concurrency",
                1,
                "--without-mingle",
                "--without-gossip",
            )
            with running(python, *work, **options) as worker, running(python, "-c", send, **options):
                finding = watched(worker.pid)["findings"][0]
    assert (finding["holder"], finding["stored_at"]["line"]) == ("app.seen", 4)


def test_express_is_entered_and_its_inspector_closed(tmp_path):
    (packages, *_), port = environment(tmp_path, ["express@5"], "scenario.mjs").first_roots, free_port()
    env = os.environ | {"NODE_PATH": str(packages), "PORT": str(port)}
    command = need("node"), f"--inspect-port={free_port()}", write(tmp_path / "app.js", EXPRESS)
    with (
        running(*command, cwd=tmp_path, env=env, stderr=subprocess.DEVNULL) as server,
        traffic(port) as failures,
    ):
        before, result = footprint(server.pid)[1], watched(server.pid)
        assert footprint(server.pid)[1] == before
    (finding,) = result["findings"]
    assert (finding["holder"], finding["stored_at"]["line"], failures) == ("app.js → seen", 4, [])


@pytest.mark.parametrize(("records", "is_collected"), [long(1000, True), (1_500_000, False)])
def test_only_a_small_node_heap_is_collected_for_its_profile(tmp_path, records, is_collected):
    source = f"""
        const records = Array.from({{ length: {records} }}, (_, id) => ({{ id, lines: [id] }}));
        setInterval(() => records.length, 20);
        require("fs").writeFileSync("ready", "");
    """
    command = need("node"), "--trace-gc", f"--inspect-port={free_port()}", write(tmp_path / "app.js", source)
    with (tmp_path / "log").open("w") as log, running(*command, cwd=tmp_path, stdout=log) as program:
        until((tmp_path / "ready").exists)
        done = leakbook("watch", program.pid, "--max-seconds", 8)
    assert "app.js → records" in done.stdout or is_collected
    assert ("sampling profiler" in (tmp_path / "log").read_text()) == is_collected


@pytest.mark.long
def test_entering_and_leaving_200_times_fails_no_request(tmp_path):
    python, port = environment(tmp_path, PYTHON_SERVERS).executable, free_port()
    write(tmp_path / "app.py", APP)
    command = python, "-m", "uvicorn", "app:asgi", "--lifespan", "off", "--log-level", "error", "--port", port
    with running(*command, cwd=tmp_path) as server, traffic(port, pause=0.002) as failures:
        before = footprint(server.pid)
        for turn in range(200):
            (folder := tmp_path / str(turn)).mkdir()
            program = RunningProgram(server.pid, folder)
            until(RecordingReader(folder).read)
            program.leave()
        until(lambda: footprint(server.pid) == before)
    assert failures == []


SPINNER = """
    import sys, threading
    seen = []
    def report():
        for _ in sys.stdin: print([f for f in sys._current_frames().values() if f.f_trace], flush=True)
    threading.Thread(target=report, daemon=True).start()
    print(flush=True)
    while True:
        total = sum(each * 0.5 for each in range(20_000))
        assert total == 99_995_000
        seen.append(total)
"""


def test_a_process_that_never_waits_is_unharmed_when_leakbook_is_killed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running(sys.executable, write(tmp_path / "spin.py", SPINNER), **pipes) as program:
        program.stdout.readline()
        before = footprint(program.pid)
        with running(*COMMAND, "watch", program.pid, env=os.environ | {"TMPDIR": str(tmp_path)}):
            until(lambda: any('"is_exact": true' in file.read_text() for file in tmp_path.glob("*/*.jsonl")))
        until(lambda: footprint(program.pid) == before)
        print(file=program.stdin, flush=True)
        assert program.stdout.readline() == "[]\n"


@pytest.mark.parametrize(
    ("version", "waiting"),
    [("3.9", "time.sleep(600)"), ("3.14", "time.sleep(600)"), ("3.14", "while True: time.sleep(0.1)")],
)
def test_other_pythons_are_entered_and_an_idle_one_proves_nothing(version, waiting):
    source = f"import time\nkept = [bytes(1000) for _ in range(9000)]\nprint(flush=True)\n{waiting}"
    with running(conda(f"python={version}") / "python", "-c", source, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        done = leakbook("watch", program.pid, "--max-seconds", 4, "--json")
        assert program.poll() is None
    result = json.loads(done.stdout)
    assert (done.returncode, result["basis"]) == (3, "idle")
    (process,) = result["processes"]
    assert process["runtime"].startswith(f"cpython {version}.")


def test_what_cannot_be_entered_is_left_untouched():
    def refusal(pid):
        done = leakbook("watch", pid)
        assert done.returncode == 2
        return done.stderr

    with running("sleep", 600) as program:
        assert "is sleep, and neither it nor a child is CPython or Node.js" in refusal(program.pid)
    assert "There is no process" in refusal(program.pid)
    with running(sys.executable, "-c", SLEEPER, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        program.send_signal(signal.SIGSTOP)
        assert "is stopped" in refusal(program.pid)
        assert footprint(program.pid)[0] == 1
    if os.geteuid() == 0:
        with running("sleep", 600, user=65534) as program:
            assert "belongs to another user" in refusal(program.pid)


def test_a_command_gets_its_input_and_signals_and_keeps_its_output_off_the_json(tmp_path):
    source = """
        import signal, sys, time
        signal.signal(signal.SIGHUP, lambda *_: sys.exit(print("hung up")))
        print("got", input(), flush=True)
        while True: time.sleep(0.1)
    """
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = (
        *COMMAND,
        "watch",
        "--json",
        "--out",
        tmp_path / "out",
        "--",
        sys.executable,
        write(tmp_path / "bot.py", source),
    )
    with running(*command, text=True, **pipes) as watch:
        print("hello", file=watch.stdin, flush=True)
        assert watch.stderr.readline() == "got hello\n"
        watch.send_signal(signal.SIGHUP)
        output, errors = watch.communicate()
    assert (watch.returncode, "hung up" in errors) == (3, True)
    assert "exited with status 0" in json.loads(output)["remarks"][0]
    assert leakbook("heap", tmp_path / "out").returncode == 0


def test_a_command_that_cannot_run_says_so():
    assert "cannot be run" in leakbook("watch", "--", "no-such-program").stderr
    done = leakbook("watch", "--", sys.executable, "-c", "import no_such_module")
    assert (done.returncode, "exited with status 1 before" in done.stderr) == (2, True)


def test_snapshots_are_kept_on_request_without_their_strings(tmp_path):
    script = write(tmp_path / "app.js", "const kept = [process.env.TOKEN + 1]; setInterval(() => kept, 100);")
    command = "--snapshots", "--max-seconds", 6, "--out", tmp_path / "out", "--", need("node"), script
    done = leakbook("watch", *command, env=os.environ | {"TOKEN": "hunter2"})
    assert "stopped it for an estimated" in done.stdout
    (snapshot,) = (tmp_path / "out").glob("*.npz")
    assert "Biggest retainers" in leakbook("heap", snapshot).stdout
    assert [file for file in (tmp_path / "out").iterdir() if b"hunter2" in file.read_bytes()] == []
