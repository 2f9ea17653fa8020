"""Records the heap of a whole program with memray, from start-up to exit."""

from __future__ import annotations

import atexit
import json
import os
import sys
import threading
from contextlib import suppress
from time import time

from .agent import Agent

IMPORT_TIMES = "imports"
MOST_PROCESSES = 16
"""A test suite may start thousands, and each would pay for the profiler."""


class ImportLog:
    """A finder that finds nothing. It notes when each import starts, in this process and in its forks."""

    def __init__(self, folder: str) -> None:
        self.path = os.path.join(folder, IMPORT_TIMES)

    def find_spec(self, *_: object) -> None:
        with suppress(OSError), open(self.path, "a") as times:
            times.write(f"{time()}\n")


def record(folder: str, memray_home: str) -> None:
    if not os.path.isdir(folder):
        return
    sys.meta_path.insert(0, ImportLog(folder))
    if sum(name.endswith(".bin") for name in os.listdir(folder)) >= MOST_PROCESSES:
        return
    agent, pid = Agent(), os.getpid()
    try:
        agent.tracer.load(memray_home)
    except ImportError:  # some other Python than the variant's
        return
    # memray cuts as many frames from each stack of the thread that starts it as that thread has then.
    options = {"path": os.path.join(folder, f"{pid}.bin"), "every_block": False, "native": False}
    starter = threading.Thread(target=agent.tracer.start, kwargs=options)
    starter.start()
    starter.join()

    @atexit.register
    def finish() -> None:
        if os.getpid() == pid:
            agent.tracer.tracker.__exit__(None, None, None)
            with open(os.path.join(folder, f"{pid}.json"), "w") as facts:
                json.dump({"interpreter": agent.on_interpreter(), "describe": agent.on_describe()}, facts)
