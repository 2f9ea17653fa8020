"""The recorder as a program starts with it: asleep until a signal, its schedule or `leakbook watch` asks."""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from contextlib import suppress

from .readings import pause
from .session import POLL_SECONDS, in_background, make_request, record

DEFAULT_FOLDER, DEFAULT_SECONDS = "leakbook-recording", 300.0
STARTUP = ".startup"
SITE_CUSTOMIZE = '''"""Starts leakbook's recorder, and then the program's own sitecustomize."""
import os, sys
sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
if sys.version_info >= (3, 9):
    with open({file!r}, encoding="utf-8") as file:
        exec(compile(file.read(), file.name, "exec"), dict(__name__="leakbook_recorder", __file__=file.name))
ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = ours
'''
USAGE = "Give the program to run: a script, -m and a module, or a command such as gunicorn."

standing_by: list[str] = []


def setting(name: str) -> float | None:
    text = os.environ.get(name, "")
    try:
        return float(text) if text else None
    except ValueError:
        print(f"leakbook: {name} must be a number of seconds, so it is ignored.", file=sys.stderr)
        return None


def for_children(folder: str, file: str, env: dict[str, str]) -> dict[str, str]:
    """The variables that make each Python process run the recorder in `file`."""
    startup = os.path.join(folder, STARTUP)
    theirs = [each for each in env.get("PYTHONPATH", "").split(os.pathsep) if each]
    if startup in theirs:
        return {}
    os.makedirs(folder, 0o700, exist_ok=True)
    os.makedirs(startup, 0o700, exist_ok=True)
    draft = os.path.join(startup, str(os.getpid()))
    with open(draft, "w", encoding="utf-8") as script:
        script.write(SITE_CUSTOMIZE.format(file=os.path.abspath(file)))
    os.replace(draft, os.path.join(startup, "sitecustomize.py"))
    return {"LEAKBOOK_OUT": folder, "PYTHONPATH": os.pathsep.join([startup, *theirs])}


def stand_by(folder: str) -> None:
    """In this process and its forks. Only the first process of a program keeps the schedule."""
    seconds = setting("LEAKBOOK_SECONDS") or DEFAULT_SECONDS
    after, every = setting("LEAKBOOK_AFTER"), setting("LEAKBOOK_EVERY")
    is_first = os.environ.setdefault("LEAKBOOK_FIRST_PID", str(os.getpid())) == str(os.getpid())
    delay = every if after is None else after
    due = [time.monotonic() + delay] if is_first and delay is not None else []

    def ask(*_: object) -> None:
        with suppress(OSError):
            make_request(folder, seconds)

    def wait_for_requests(due: list[float]) -> None:
        while os.path.isdir(folder):
            pause(POLL_SECONDS)
            if due and time.monotonic() >= due[0]:
                due = [time.monotonic() + every] if every else []
                ask()
            with suppress(Exception):
                record(folder)

    if signal.getsignal(signal.SIGURG) == signal.SIG_DFL:
        with suppress(ValueError):  # not on the main thread
            signal.signal(signal.SIGURG, ask)
    in_background(lambda: wait_for_requests(due))
    os.register_at_fork(after_in_child=lambda: in_background(lambda: wait_for_requests([])))


def start(name: str, file: str) -> None:
    """As the file's own code. If it is run, it becomes the program that its arguments name."""
    folder = os.path.abspath(os.environ.get("LEAKBOOK_OUT") or DEFAULT_FOLDER)
    try:
        os.environ.update(for_children(folder, file, dict(os.environ)))
    except OSError as error:
        print(
            f"leakbook: cannot record into {folder} ({error.strerror}). Set LEAKBOOK_OUT.",
            file=sys.stderr,
        )
    if name == "__main__":
        if not (words := sys.argv[1:]):
            sys.exit(USAGE)
        command = [sys.executable, *words] if words[0].endswith(".py") or words[0].startswith("-") else words
        try:
            os.execvp(command[0], command)
        except OSError as error:
            sys.exit(f"leakbook: {json.dumps(command[0])} cannot be run ({error.strerror}). {USAGE}")
    if not standing_by:
        standing_by.append(folder)
        stand_by(folder)
