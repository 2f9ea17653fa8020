"""Finds the line that stores into a container, by checking its length after every line for a few steps.

Unlike a reallocation's stack, this needs no resize, and works on any container.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections import Counter
from functools import partial
from types import FrameType
from typing import Any

from ..heap import introspect as look
from ..stacks import Place, stack_of
from .holder import Holder

EXCEPTION_EVENT, RETURN_EVENT = 1, 3
MOST_TRACED = 16

TraceFunction = ctypes.PYFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.py_object, ctypes.c_int, ctypes.c_void_p
)


def trace_all_threads(callback: Any) -> None:
    def api(name: str, result: Any, *parameters: Any) -> Any:
        return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))

    pointer = ctypes.c_void_p
    if sys.version_info >= (3, 12):
        api("PyEval_SetTraceAllThreads", None, pointer, pointer)(callback, None)
    else:
        with look.undisturbed():
            thread = api("PyInterpreterState_ThreadHead", pointer, pointer)(
                api("PyInterpreterState_Get", pointer)()
            )
            while thread:
                api("_PyEval_SetTrace", ctypes.c_int, pointer, pointer, pointer)(thread, callback, None)
                thread = api("PyThreadState_Next", pointer, pointer)(thread)
    join_in = partial(api("PyEval_SetTrace", None, pointer, pointer), callback, None)
    threading.settrace((lambda *_: join_in()) if callback else None)


def lowest_free_descriptor() -> int:
    descriptor = os.open(os.devnull, os.O_RDONLY)
    os.close(descriptor)
    return descriptor


class StoreTracer:
    """Traces every thread, and notes each line after which a holder is longer or a descriptor is taken."""

    def __init__(self, holders: list[Holder], descriptors_wanted: bool) -> None:
        self.traced = [holder for holder in holders if holder.slots][:MOST_TRACED]
        self.descriptors_wanted = descriptors_wanted
        self.opened: dict[int, tuple[Place, ...]] = {}
        self.previous: dict[int, tuple[FrameType | None, int]] = {}
        self.callback: Any = TraceFunction(self.on_event)

    def start(self) -> None:
        self.states = [holder.state() for holder in self.traced]
        for holder in self.traced:
            holder.stores.review(holder.traced_containers())
        self.free = lowest_free_descriptor()
        self.others = sys.gettrace(), getattr(threading, "_trace_hook", None)
        trace_all_threads(self.callback)

    def on_event(self, _: object, frame: FrameType, event: int, detail: int) -> int:
        thread = threading.get_ident()
        states = [holder.state() for holder in self.traced]
        culprit, line = self.previous.get(thread, (None, 0))
        if states != self.states:
            before, self.states = self.states, states
            for holder, old, new in zip(self.traced, before, states):
                if culprit and (new > old or (new != old and not holder.containers)):
                    holder.record(culprit, line)
                elif new < old and holder.containers:
                    holder.stores.on_removal(holder.traced_containers())
        if event == EXCEPTION_EVENT:
            error = ctypes.cast(detail, ctypes.py_object).value[1]
            for holder in self.traced:
                if id(error) in holder.raised:
                    holder.record_exception(frame)
        if self.descriptors_wanted:
            taken, self.free = self.free, lowest_free_descriptor()
            if self.free > taken and culprit:
                self.opened[taken] = stack_of(culprit, line)
        running = frame.f_back if event == RETURN_EVENT else frame
        self.previous[thread] = running, running.f_lineno if running else 0
        return 0

    def still_open(self) -> Counter[tuple[Place, ...]]:
        opened = list(self.opened.items())
        return Counter(stack for descriptor, stack in opened if os.path.lexists(f"/dev/fd/{descriptor}"))

    def fewest_stores(self) -> int | None:
        """Of any one holder so far. None if there is nothing to wait for."""
        counts = [sum(list(holder.stores.counts.values())) for holder in self.traced]
        if self.descriptors_wanted:
            counts.append(sum(self.still_open().values()))
        return min(counts, default=None)

    def stop(self) -> None:
        trace_all_threads(None)
        sys.settrace(self.others[0])
        threading.settrace(self.others[1])
        self.previous.clear()
