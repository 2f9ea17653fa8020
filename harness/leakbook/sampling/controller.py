"""Measures the process that started this one, so that none of the analysis lands in the measured heap.

It reads a pickled `Appeal`, prints the address of its channel, and ends by writing the pickled outcome.
The caller sends one more byte once its last step has ended.
"""

from __future__ import annotations

import linecache
import os
import pickle
import select
import signal
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import psutil

from leakbook.errors import LeakbookError
from leakbook.model.contracts import Environment, silent
from leakbook.model.results import Result
from leakbook.model.run import Appeal
from leakbook.process.supervisor import Process
from leakbook.runtimes.cpython import CPython
from leakbook.sampling.measurement import Measurement
from leakbook.workloads.scenario import ProbeDriven

INTERRUPT_SECONDS = 1.0


def own_memray(abi: str) -> Path:
    spec = find_spec("memray")
    assert spec and spec.origin
    return Path(spec.origin).parents[1]


def measure_caller(appeal: Appeal) -> Result:
    for file, lines in appeal.sources.items():
        linecache.cache[file] = (0, None, lines, file)
    environment = Environment(Path(sys.executable), Path.cwd())
    with Process(environment, CPython(environment, Path(), own_memray)) as process:
        process.caller = psutil.Process(appeal.pid)
        print(process.listener.getsockname(), flush=True)
        measurement = Measurement(process, ProbeDriven(), appeal.plan, silent)
        result = measurement.take("", None).result
        if measurement.limit_reached and appeal.interrupt:
            process.hang_up()  # its folder stays, as a snapshot may still be written there
            is_slow = measurement.limit_reached.option == "--max-seconds"
            step_seconds = measurement.session.step_seconds if measurement.session else 0
            interrupt(appeal, (2 * step_seconds + INTERRUPT_SECONDS) * is_slow)
    return replace(result, try_next=result.try_next and as_keywords(result.try_next))


def interrupt(appeal: Appeal, grace: float) -> None:
    """A step that is cut off may leave a lock held, so a slow one may finish. Clean-up may hang as well."""
    assert appeal.interrupt
    while not select.select([sys.stdin], [], [], grace)[0]:
        os.kill(appeal.pid, appeal.interrupt)
        grace = INTERRUPT_SECONDS


def as_keywords(advice: str) -> str:
    return advice.replace("--steps ", "steps=").replace("--max-", "max_")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    outcome: Result | LeakbookError
    try:
        outcome = measure_caller(pickle.load(sys.stdin.buffer))
    except LeakbookError as error:
        outcome = error
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # a caller that was killed wants no traceback
    pickle.dump(outcome, sys.stdout.buffer)
