"""Runs two commands in turn, as whole processes, and gives the median ratio of their costs."""

import os
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import median

import psutil

POLL_SECONDS = 0.05
WITH_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}
"""leakbook keeps its own cache of it, so a peer must not compile its imports again in every round."""


@dataclass
class Side:
    command: list
    expected: str = ""
    """Its output must hold this, or it did not do the work."""
    env: dict = field(default_factory=dict)
    cwd: object = None
    before: object = None
    """Called before each run, off the clock."""


def cost(side):
    """CPU seconds, wall seconds, and the peak RSS of its processes together."""
    if side.before:
        side.before()
    peak, done = 0, threading.Event()

    def watch_memory():
        nonlocal peak
        while not done.wait(POLL_SECONDS):
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(True))))

    with tempfile.TemporaryFile("w+") as output:
        command, env = list(map(str, side.command)), os.environ | WITH_BYTECODE | side.env
        began = time.perf_counter()
        process = psutil.Popen(command, cwd=side.cwd, env=env, stdout=output, stderr=subprocess.STDOUT)
        threading.Thread(target=watch_memory).start()
        usage = os.wait4(process.pid, 0)[2]
        wall = time.perf_counter() - began
        done.set()
        output.seek(0)
        if side.expected not in (text := output.read()):
            raise SystemExit(f"{' '.join(command)} did not print {side.expected!r}:\n{text[-2000:]}")
    return usage.ru_utime + usage.ru_stime, wall, max(peak, usage.ru_maxrss * 1024)


def beyond(spent, base):
    """Memory is left as it is."""
    return spent[0] - base[0], spent[1] - base[1], spent[2]


def compare(title, ours, theirs, target, rounds=3, common=None):
    """One row of the table. The first round only fills caches. What `common` takes is left out of both."""
    pairs = [(cost(ours), cost(theirs)) for _ in range(rounds + 1)][1:]
    if common:
        base = cost(common)
        pairs = [(beyond(one, base), beyond(other, base)) for one, other in pairs]
    ratios = [f"{median(a[part] / b[part] for a, b in pairs):.2f}" for part in range(3)]
    walls = [f"{median(pair[side][1] for pair in pairs):.2f} s" for side in range(2)]
    print("| " + " | ".join([title, *ratios, *walls, target]) + " |", flush=True)
