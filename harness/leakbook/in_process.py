"""Checks a function where it is: in a test, a script or a notebook cell.

The probe serves in the caller, and a controller process drives it as it would any other.
"""

import linecache
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from leakbook.case.options import plan_from
from leakbook.errors import CaseError, LeakbookError, TargetError
from leakbook.model.results import Frame, Result
from leakbook.model.run import MeasureRequest, Plan
from leakbook.probe.python.agent import Agent
from leakbook.probe.python.guest import GuestSteps
from leakbook.probe.python.stacks import Refusal
from leakbook.probe.python.steps import Steps
from leakbook.render.text import describe

CONTROLLER = ["-P", "-m", "leakbook.sampling.controller"]
OTHER_PYTHON = "LEAKBOOK_PYTHON"
"""One that has all of leakbook's dependencies, where the caller's cannot."""
COVERAGE_VARIABLES = ("COV_CORE_", "COVERAGE_PROCESS_")


class Checked(Result):
    """A result that shows as the command prints it."""

    def __repr__(self) -> str:
        return describe(self)


class Interrupted(BaseException):
    """Ends a step that has run past a limit."""


def check(
    step: Callable[..., Any],
    *,
    setup: Callable[[], Any] | None = None,
    teardown: Callable[..., Any] | None = None,
    gauges: Callable[..., Any] | None = None,
    **options: Any,
) -> Checked:
    """Calls `step` until it is clear whether it leaks. The functions are those of a scenario.

    The options are steps, max_seconds, max_memory, concurrency, accept and budget.
    """
    __tracebackhide__ = True
    if not callable(step):
        raise CaseError(f"step must be a function, not a {type(step).__name__}. Pass it without calling it.")
    plan, steps = plan_from(**options), GuestSteps()
    others = {name: function for name, function in [("teardown", teardown), ("gauges", gauges)] if function}
    with ExitStack() as stack:
        stack.callback(steps.close)
        stack.callback(steps.finish)
        try:
            steps.begin(setup, step=step, **others)
            with output_dropped_in_notebook():
                return measure(steps, plan)
        except Refusal as refusal:
            raise TargetError(str(refusal)) from None


def assert_no_leak(step: Callable[..., Any], **options: Any) -> Checked:
    """As `check`, but raises AssertionError unless the verdict is no-leak."""
    __tracebackhide__ = True
    result = check(step, **options)
    if result.verdict != "no-leak":
        raise AssertionError(describe(result))
    return result


def measure(steps: Steps, plan: Plan) -> Checked:
    """What a step raises is raised here."""
    __tracebackhide__ = True
    agent, cells = Agent(steps), unsaved_sources()
    with ExitStack() as stack:
        interrupt = stack.enter_context(interruptible(agent))
        controller = stack.enter_context(started_controller())
        assert controller.stdin and controller.stdout
        pickle.dump(MeasureRequest(os.getpid(), sys.executable, plan, cells, interrupt), controller.stdin)
        controller.stdin.flush()
        if not (address := os.fsdecode(controller.stdout.readline().rstrip(b"\n"))):
            raise LeakbookError("leakbook's controller did not start. Its error is on standard error.")
        with suppress(Interrupted, ConnectionError), warnings.catch_warnings(), agent.as_guest(address):
            agent.serve(address)
        with suppress(ConnectionError):
            os.write(controller.stdin.fileno(), b".")
        reply = controller.stdout.read()
    if agent.failure and not isinstance(agent.failure, Interrupted):
        raise agent.failure
    outcome = pickle.loads(reply) if reply else LeakbookError("leakbook's controller ended without a result.")
    if isinstance(outcome, LeakbookError):
        raise outcome
    return with_cell_names(Checked(**vars(outcome)), cells)


@contextmanager
def started_controller() -> Iterator[subprocess.Popen[bytes]]:
    """In a session of its own, so that Ctrl-C reaches only the caller. It ends when its channel closes."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(COVERAGE_VARIABLES)}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [os.environ.get(OTHER_PYTHON) or sys.executable, *CONTROLLER]
    with subprocess.Popen(command, env=env, start_new_session=True, **pipes) as controller:
        try:
            yield controller
        except BaseException:
            controller.terminate()
            controller.wait()
            raise


@contextmanager
def interruptible(agent: Agent) -> Iterator[int | None]:
    """Gives the signal that ends a step. Only the main thread can be interrupted."""

    def interrupt(*_: object) -> None:
        if agent.is_answering:
            agent.failure = agent.failure or Interrupted()  # whatever the step makes of it
            raise Interrupted

    if threading.current_thread() is not threading.main_thread():
        yield None
        return
    theirs = signal.signal(signal.SIGUSR2, interrupt)
    try:
        yield signal.SIGUSR2
    finally:
        signal.signal(signal.SIGUSR2, theirs or signal.SIG_DFL)


def ipython_shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


@contextmanager
def output_dropped_in_notebook() -> Iterator[None]:
    """IPython keeps all that a cell prints or displays, which would be a leak of the notebook's making."""
    with ExitStack() as stack:
        if shell := ipython_shell():
            from unittest.mock import patch

            for stream in (sys.stdout, sys.stderr):
                stack.enter_context(patch.object(stream, "write", len))
            stack.enter_context(patch.object(shell.display_pub, "publish", lambda *_, **__: None))
        yield


def unsaved_sources() -> dict[str, list[str]]:
    """Notebook cells are in no file."""
    entries = list(linecache.cache.items())
    return {file: entry[2] for file, entry in entries if len(entry) == 4 and entry[1] is None}


def with_cell_names(result: Checked, cells: dict[str, list[str]]) -> Checked:
    """`In[3]`, in place of the file name that IPython makes up."""
    if not (shell := ipython_shell()):
        return result
    names = {Path(file).name: name[1] for file in cells if (name := shell.compile.format_code_name(file))}

    def named(frame: Frame) -> Frame:
        return replace(frame, file=names.get(Path(frame.file).name, frame.file))

    findings = tuple(
        replace(
            each,
            stored_at=each.stored_at and named(each.stored_at),
            called_from=each.called_from and named(each.called_from),
            callers=tuple(map(named, each.callers)),
            allocated_at=tuple(map(named, each.allocated_at)),
        )
        for each in result.findings
    )
    return replace(result, findings=findings)
