"""Runs a script in a Python process: by `sys.remote_exec` where there is one, and otherwise by injection."""

import socket
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from leakbook.probe.python import linux
from leakbook.process.entering.checks import CannotEnter

REMOTE_EXEC_SINCE = (3, 14)
REMOTE_EXEC = "import sys; sys.remote_exec(int(sys.argv[1]), sys.argv[2])"
WAKING_SECONDS, LOADING_SECONDS = 2.0, 30.0
INJECTION = Path(__file__).with_name("injection.py")
ON_A_THREAD = (
    "import _thread\n_thread.start_new(exec, ({script!r}, {{}}))\n__import__('os').unlink({file!r})\n"
)
ENTER = """
try:
    with open({recorder!r}, "rb") as file:
        text = file.read()
    open({claim!r}, "x").close()
except OSError:  # leakbook has left and its folder is gone, or both ways in have got through
    pass
else:
    exec(compile(text, "/<leakbook>/recorder.py", "exec"), dict(ENTER={folder!r}))
"""


def enter_python(pid: int, version: tuple[int, ...], recorder: Path, folder: Path) -> None:
    claim = folder / f"entered-{pid}-{time.monotonic_ns()}"
    script = ENTER.format(recorder=str(recorder), folder=str(folder), claim=str(claim))
    if version < REMOTE_EXEC_SINCE or not ran_by_remote_exec(pid, script):
        run_by_injection(pid, script)


def ran_by_remote_exec(pid: int, script: str) -> bool:
    """It runs when the main thread next wakes, which may be never. So the file is the target's to delete."""
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", prefix="leakbook-", suffix=".py", delete=False
    ) as file:
        file.write(ON_A_THREAD.format(script=script, file=file.name))
    same_python = [linux.executable_of(pid), "-I", "-S", "-B", "-c", REMOTE_EXEC, str(pid), file.name]
    if subprocess.run(same_python, capture_output=True, start_new_session=True).returncode:
        Path(file.name).unlink()
        return False
    deadline = time.monotonic() + WAKING_SECONDS
    while Path(file.name).exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    return not Path(file.name).exists()


def run_by_injection(pid: int, script: str) -> None:
    memray = find_spec("memray")
    if not find_spec("pyinjector") or not memray or not memray.origin:
        raise CannotEnter(pid, "cannot be entered on this processor, as the injector is for x86-64")
    library = Path(memray.origin).with_name("_inject.abi3.so")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [
            sys.executable,
            "-P",
            str(INJECTION),
            str(pid),
            str(library),
            str(listener.getsockname()[1]),
        ]
        done = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
        if done.returncode:
            why = done.stderr.strip().rpartition("\n")[2].rstrip(".")
            raise CannotEnter(
                pid,
                f"could not be entered: {why}",
            )
        listener.settimeout(LOADING_SECONDS)
        try:
            with listener.accept()[0] as line:
                line.settimeout(LOADING_SECONDS)
                line.sendall(script.encode())
                line.shutdown(socket.SHUT_WR)
                failure = line.recv(1000).decode(errors="replace")
        except TimeoutError:
            failure = "no other thread gets a turn"
    if failure:
        raise CannotEnter(pid, f"could not load the recorder: {failure}")
