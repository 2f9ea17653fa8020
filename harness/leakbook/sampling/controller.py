"""Measures the process that started this one, so that none of the analysis lands in the measured heap.

It reads a pickled `MeasureRequest`, prints the address of its channel, and last writes the pickled outcome.
The caller sends one more byte once its last step has ended.
"""

import linecache
import os
import pickle
import select
import signal
import sys
from functools import partial
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

import psutil

from leakbook.analysis.verdict.wording import KEYWORDS
from leakbook.errors import LeakbookError
from leakbook.model.contracts import Environment, silent
from leakbook.model.results import Result
from leakbook.model.run import MeasureRequest
from leakbook.process.supervisor import Process
from leakbook.runtimes.cpython import CPython
from leakbook.sampling.measurement import Measurement
from leakbook.workloads.scenario import ProbeDriven

INTERRUPT_SECONDS = 1.0


def memray_for(python: Path, abi: str) -> Path:
    if abi != EXTENSION_SUFFIXES[0]:
        from leakbook.environments.python_env import find_memray

        return find_memray(python, Path.cwd(), abi)
    spec = find_spec("memray")
    assert spec and spec.origin
    return Path(spec.origin).parents[1]


def measure_caller(request: MeasureRequest) -> Result:
    for file, lines in request.sources.items():
        linecache.cache[file] = (0, None, lines, file)
    environment = Environment(Path(request.python), Path.cwd())
    with Process(
        environment, CPython(environment, Path(), partial(memray_for, environment.executable))
    ) as process:
        process.caller = psutil.Process(request.pid)
        print(process.listener.getsockname(), flush=True)
        measurement = Measurement(process, ProbeDriven(), request.plan, silent, KEYWORDS)
        result = measurement.take("", None).result
        if measurement.limit_reached and request.interrupt:
            process.hang_up()  # its folder stays, as a snapshot may still be written there
            is_slow = not measurement.limit_reached.is_memory
            step_seconds = measurement.session.step_seconds if measurement.session else 0
            interrupt(request, 2 * step_seconds + INTERRUPT_SECONDS if is_slow else 0)
    return result


def interrupt(request: MeasureRequest, grace: float) -> None:
    """A step that is cut off may leave a lock held, so a slow one may finish. Clean-up may hang as well."""
    assert request.interrupt
    while not select.select([sys.stdin], [], [], grace)[0]:
        os.kill(request.pid, request.interrupt)
        grace = INTERRUPT_SECONDS


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    outcome: Result | LeakbookError
    try:
        outcome = measure_caller(pickle.load(sys.stdin.buffer))
    except LeakbookError as error:
        outcome = error
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # a caller that was killed wants no traceback
    pickle.dump(outcome, sys.stdout.buffer)
