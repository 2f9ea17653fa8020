"""When to record. A file in the recording's folder says so, to every process of the program at once."""

from __future__ import annotations

import _thread
import json
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .. import linux
from .readings import pause
from .recorder import Recorder

REQUEST = ".request"
POLL_SECONDS = 0.5
"""A process that ends sooner is never recorded."""
LARGEST_FOLDER = 50_000_000

recording_in: list[int] = []
"""The process that a recorder is at work in. A fork inherits the list, and not the recorder."""
begun: list[str] = []
"""The last recording, so that one that stopped short does not start again."""


def in_background(work: Callable[[], None]) -> None:
    """On a thread that `threading` does not list, and that takes none of the program's signals."""

    def run() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        with suppress(Exception):  # the recording says that it failed, and the program must not hear of it
            work()

    _thread.start_new(run, ())  # gevent replaces `start_new_thread`


def open_request(folder: str) -> dict[str, Any] | None:
    """None once it is withdrawn, its time is up, or whoever made it has died."""
    with suppress(OSError, ValueError):
        with open(os.path.join(folder, REQUEST), "rb") as file:
            request: dict[str, Any] = json.load(file)
        if owner := request["owner"]:
            os.kill(owner, 0)
        is_abandoned = owner and linux.stat_fields(owner)[:1] == ["Z"]
        return request if time.time() < request["until"] and not is_abandoned else None
    return None


def make_request(folder: str, seconds: float, owner: int | None = None, *, snapshots: bool = False) -> None:
    """Of the earlier recordings, the last one stays."""
    if open_request(folder):
        return
    os.makedirs(folder, 0o700, exist_ok=True)
    files = [name for name in os.listdir(folder) if session_of(name)]
    for name in files:
        if session_of(name) != max(map(session_of, files)):
            os.unlink(os.path.join(folder, name))
    draft = os.path.join(folder, f"{REQUEST}-{os.getpid()}")
    with open(draft, "w", encoding="ascii") as file:
        times = {"session": time.time_ns() // 1000, "until": time.time() + seconds}
        json.dump({**times, "owner": owner, "snapshots": snapshots}, file)
    os.replace(draft, os.path.join(folder, REQUEST))


def session_of(name: str) -> int:
    """0 for a file that is no recording."""
    parts = name.removesuffix(".jsonl").split("-")
    is_ours = name.endswith(".jsonl") and len(parts) == 3 and parts[0] == "leakbook" and parts[1].isdigit()
    return int(parts[1]) if is_ours else 0


def record(folder: str) -> None:
    """For as long as the open request lasts."""
    if not (request := open_request(folder)):
        return
    name = f"leakbook-{request['session']}-{os.getpid()}"

    def is_wanted() -> bool:
        return open_request(folder) == request

    while os.getpid() in recording_in and is_wanted():
        pause(POLL_SECONDS / 50)
    if name in begun or sum(each.stat().st_size for each in os.scandir(folder)) > LARGEST_FOLDER:
        return
    recording_in[:], begun[:] = [os.getpid()], [name]
    try:
        Recorder(os.path.join(folder, f"{name}.{time.monotonic_ns()}.jsonl"), is_wanted).run()
    finally:
        recording_in.clear()


def enter(folder: str) -> None:
    """From outside, for one recording. It leaves no hook, so leakbook enters each child in turn."""
    in_background(lambda: record(folder))
