"""Finds the line that stores into a container, by tracing every thread for a moment at a time.

The tracer is an ordinary Python one, so that an exception from a signal handler still reaches the program.
"""

from __future__ import annotations

import ctypes
import gc
import sys
from collections import deque
from contextlib import suppress
from itertools import chain, repeat, takewhile
from time import monotonic
from types import CodeType, FrameType, MethodType
from typing import Any

from ..heap.root_names import frames_outward
from ..stacks import stack_of
from .holders import Holder
from .references import drop_copied_variables

WRITES_VARIABLES_BACK = sys.version_info < (3, 13)
"""After each event, from a copy. That would undo what another thread did to a shared variable meanwhile."""
THREAD_STATE_WORDS = 32
BURST_SECONDS = 0.08


def all_frames() -> list[FrameType]:
    return [frame for innermost in sys._current_frames().values() for frame in frames_outward(innermost)]


def is_burst(tracer: object) -> bool:
    return type(tracer) is MethodType and type(tracer.__self__) is Burst


def is_traced_by_another() -> bool:
    """A debugger or a coverage tool would lose its tracer."""
    hook = getattr(sys.modules.get("threading"), "_trace_hook", None)
    return hook is not None or any(frame.f_trace and not is_burst(frame.f_trace) for frame in all_frames())


def trace_all_threads(tracer: Any) -> None:
    if threading := sys.modules.get("threading"):
        threading.settrace(tracer)
    if sys.version_info >= (3, 12):
        sys._settraceallthreads(tracer)  # type: ignore[attr-defined]
    else:
        copy_tracer_to_all_threads(tracer)
    sys.settrace(None)


def copy_tracer_to_all_threads(tracer: Any) -> None:
    def api(name: str, result: Any, *parameters: Any) -> Any:
        return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))

    pointer, function, argument = ctypes.c_void_p, None, None
    if tracer:
        # The C function that calls a Python tracer is not exported. A thread keeps it two words earlier.
        sys.settrace(tracer)
        state = list((pointer * THREAD_STATE_WORDS).from_address(api("PyThreadState_Get", pointer)()))
        sys.settrace(None)
        function, argument = state[state.index(id(tracer)) - 2], id(tracer)
    threads: list[int] = []
    first = map(
        api("PyInterpreterState_ThreadHead", pointer, pointer), [api("PyInterpreterState_Get", pointer)()]
    )
    listing = map(
        threads.append,
        takewhile(bool, chain(first, map(api("PyThreadState_Next", pointer, pointer), threads))),
    )
    setting = map(
        api("_PyEval_SetTrace", ctypes.c_int, pointer, pointer, pointer),
        threads,
        repeat(function),
        repeat(argument),
    )
    # One call that runs no bytecode and no finalizer, so no thread can end between its listing and its use.
    pausing = [map(type(gc.disable).__call__, [each] * gc.isenabled()) for each in (gc.disable, gc.enable)]
    deque(chain(pausing[0], listing, setting, pausing[1]), maxlen=0)


class Burst:
    """Reads the containers' lengths at every call and return, and at every line of the suspected functions.

    A function is suspected if it names a holder, or once a store has been seen in it.
    """

    def __init__(self, traced: dict[Holder, list[Any]], suspected: set[CodeType]) -> None:
        self.traced, self.suspected = traced, suspected
        self.names = {label[1:] for each in traced for label in each.path[-2:] if label.startswith(".")}
        self.owners = [holder for holder, containers in traced.items() for _ in containers]
        self.containers = [each for containers in traced.values() for each in containers]
        self.lengths = list(map(len, self.containers))
        self.total = sum(self.lengths)
        self.lines: dict[int, int] = {}
        self.is_over, self.deadline = False, monotonic() + BURST_SECONDS
        self.tracer: Any = self.on_event

    def start(self) -> None:
        for frame in all_frames():
            frame.f_trace_lines, frame.f_trace = self.is_suspected(frame.f_code), self.tracer
        trace_all_threads(self.tracer)

    def is_suspected(self, code: CodeType) -> bool:
        return not self.names.isdisjoint(code.co_names) or (bool(self.suspected) and code in self.suspected)

    def on_event(self, frame: FrameType, event: str, _: object) -> Any:
        code = frame.f_code
        if sum(map(len, self.containers)) != self.total:
            with suppress(Exception):  # another thread may be here too, and the program must not hear of it
                self.on_change(frame, event)
        if monotonic() > self.deadline:  # also in a fork, which has no recorder to stop it
            self.is_over, self.tracer = True, None
            sys.settrace(None)
        if event == "call":
            frame.f_trace_lines = self.is_suspected(code)
        if frame.f_trace_lines:
            self.lines[id(frame)] = frame.f_lineno
        # From here on there is no call, so no other thread gets a turn.
        if event == "return" or self.is_over:
            frame.f_trace_lines, frame.f_trace = True, None
        if WRITES_VARIABLES_BACK and (self.is_over or code.co_cellvars or code.co_freevars):
            frame.f_locals  # noqa: B018  (it renews the copy)
        return None if event == "return" else self.tracer

    def on_change(self, frame: FrameType, event: str) -> None:
        before, self.lengths = self.lengths, list(map(len, self.containers))
        self.total = sum(self.lengths)
        if not (culprit := frame.f_back if event == "call" else frame):
            return
        line = self.lines.get(id(frame), 0) if event == "line" else culprit.f_lineno
        for holder, was, now in zip(self.owners, before, self.lengths):
            containers = self.traced.get(holder, [])
            if now < was:
                holder.stores.on_removal(containers)
            elif now > was and line and (stack := stack_of(culprit, line)):
                holder.note_store(
                    culprit, stack, culprit.f_trace_lines and culprit.f_trace is not None, containers
                )
                self.suspected.add(culprit.f_code)

    def stop(self) -> None:
        self.is_over, self.deadline, self.tracer = True, 0, None
        self.traced, self.containers, self.lengths, self.total = {}, [], [], 0
        trace_all_threads(None)
        for frame in all_frames():
            if is_burst(frame.f_trace):
                frame.f_trace_lines, frame.f_trace = True, None
                drop_copied_variables(frame)
