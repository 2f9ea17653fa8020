"""Finds the line that stores into a container, by checking its length after every line for a few steps.

Unlike a reallocation's stack, this needs no resize, and works on any container.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from types import CellType, FrameType, FunctionType
from typing import Any

from .bounds import declared_bound, evicts_at
from .heap import introspect as look
from .stacks import Place, stack_of

EXCEPTION_EVENT, RETURN_EVENT = 1, 3
ENOUGH_STORES = 6
MOST_TRACED = 16
MOST_TRACED_EACH = 8

Getter = Callable[[], Any]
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


def getter(owner: Any, label: str | None) -> Getter | None:
    """Reads what `owner` holds as `label` now, for a holder that is replaced as it grows."""
    cls = type(owner)
    if label is None:
        return lambda: owner
    if label == ".__traceback__" and look.is_a(cls, BaseException):
        return partial(vars(BaseException)["__traceback__"].__get__, owner)
    if label.startswith("closure ") and cls is FunctionType:
        cell = owner.__closure__[owner.__code__.co_freevars.index(label.partition(" ")[2])]
        return partial(look.slot_value, vars(CellType)["cell_contents"], cell)
    if label.startswith("['") and look.is_a(cls, dict):
        return partial(dict.get, owner, label[2:-2])
    if label.startswith("."):
        for name, member, _ in look.members(cls):
            if name == label[1:]:
                return partial(look.slot_value, member, owner)
        if look.is_a(cls, type):
            return partial(look.class_namespace(owner).get, label[1:])
        if look.of_type(cls, "__dictoffset__"):
            return partial(dict.get, look.namespace(owner), label[1:])
    return None


def through_owner(owner: Any, get: Getter, attribute: str) -> Getter:
    """A container may be copied or rebuilt under the same name, and it is the name that leaks."""
    labels = [f".{name}" for name, value in look.attributes(owner).items() if value is get()]
    is_closed_over = type(owner) is FunctionType and attribute in owner.__code__.co_freevars
    found = (getter(owner, label) for label in (*labels, "closure " * is_closed_over + attribute))
    return next((each for each in found if each and each() is get()), get)


def length_meter(get: Getter) -> Callable[[], int] | None:
    cls = type(get())
    length = look.length_of(cls)
    if length is None:
        return None

    def read() -> int:
        container = get()
        return length(container) if type(container) is cls else 0

    return read


def lowest_free_descriptor() -> int:
    descriptor = os.open("/", os.O_PATH)
    os.close(descriptor)
    return descriptor


class Holder:
    def __init__(self, watch: dict[str, Any], objects: dict[int, Any]) -> None:
        self.name, self.attribute = watch["name"], watch["attribute"]
        found = (
            getter(objects[address], watch["label"]) for address in watch["addresses"] if address in objects
        )
        self.getters = [get for get in found if get]
        if len(self.getters) == 1 and watch["label"] is None and watch["owner"] in objects:
            self.getters = [through_owner(objects[watch["owner"]], self.getters[0], self.attribute)]
        self.meters = [meter for meter in map(length_meter, self.getters) if meter]
        self.bound = declared_bound(self.getters[0](), objects.get(watch["owner"])) if self.meters else None
        self.raised = set(watch["addresses"]) if watch["label"] == ".__traceback__" else set()
        """Exceptions, whose traceback grows where they are raised, but is set only where they are caught."""
        self.stores: Counter[tuple[Place, ...]] = Counter()
        self.scope: tuple[dict[str, Any], object] = ({}, None)

    def length(self) -> int:
        return sum(meter() for meter in self.meters)

    def state(self) -> int:
        """Rises when a container gains an entry, and merely changes when a link is replaced."""
        if self.meters:
            return sum([meter() for meter in self.meters[:MOST_TRACED_EACH]])
        return 0 if self.raised else sum([id(get()) for get in self.getters[:MOST_TRACED_EACH]])

    def record(self, frame: FrameType, line: int) -> None:
        if not self.stores:
            self.scope = frame.f_globals, frame.f_locals.get("self") if frame.f_code.co_argcount else None
        self.stores[stack_of(frame, line)] += 1

    def report(self) -> dict[str, Any]:
        # An exception is seen in every frame that it unwinds: the raise is the deepest.
        stack = max(self.stores, key=lambda stack: (self.stores[stack], len(stack)), default=())
        bound = self.bound
        if bound is None and stack and self.meters:
            bound = evicts_at(stack[0][1], self.attribute, *self.scope)
        self.scope = ({}, None)
        return {
            "stack": stack,
            "entries": self.length() if self.meters else None,
            "bound": bound and bound * len(self.meters),
            "bound_declared": self.bound is not None,
        }


class Watcher:
    def __init__(
        self, watches: list[dict[str, Any]], objects_at: Callable[[set[int]], dict[int, Any]]
    ) -> None:
        objects = objects_at({address for each in watches for address in (*each["addresses"], each["owner"])})
        self.holders = [Holder(watch, objects) for watch in watches if watch["addresses"]]
        self.traced = [holder for holder in self.holders if holder.getters][:MOST_TRACED]
        self.descriptors_wanted = any(watch["name"] == "fds" for watch in watches)
        self.opened: dict[int, tuple[Place, ...]] = {}
        self.previous: dict[int, tuple[FrameType | None, int]] = {}
        self.callback = TraceFunction(self.on_event)

    def start(self) -> None:
        self.states = [holder.state() for holder in self.traced]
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
                if culprit and (new > old or (new != old and not holder.meters)):
                    holder.record(culprit, line)
        if event == EXCEPTION_EVENT:
            error = ctypes.cast(detail, ctypes.py_object).value[1]
            for holder in self.traced:
                if id(error) in holder.raised:
                    holder.record(frame, frame.f_lineno)
        if self.descriptors_wanted:
            taken, self.free = self.free, lowest_free_descriptor()
            if self.free > taken and culprit:
                self.opened[taken] = stack_of(culprit, line)
        running = frame.f_back if event == RETURN_EVENT else frame
        self.previous[thread] = running, running.f_lineno if running else 0
        return 0

    def still_open(self) -> Counter[tuple[Place, ...]]:
        opened = list(self.opened.items())
        return Counter(
            stack for descriptor, stack in opened if os.path.lexists(f"/proc/self/fd/{descriptor}")
        )

    def seen_enough(self) -> bool:
        enough = all(sum(list(holder.stores.values())) >= ENOUGH_STORES for holder in self.traced)
        return enough and (not self.descriptors_wanted or sum(self.still_open().values()) >= ENOUGH_STORES)

    def stop(self) -> dict[str, Any]:
        trace_all_threads(None)
        sys.settrace(self.others[0])
        threading.settrace(self.others[1])
        self.previous.clear()
        reports = {holder.name: holder.report() for holder in self.holders}
        return {"holders": reports, "opened": self.still_open().most_common()}

    def lengths(self) -> dict[str, int]:
        return {f"holder:{holder.name}": holder.length() for holder in self.holders if holder.meters}
