"""Moves the program's clock forward, to show what expires. Only for a process that is then thrown away.

The built-in functions are changed in place, so the program runs on the real ones until now, and every name
that it has imported them under follows.
"""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable
from ctypes import c_ssize_t, c_void_p, py_object
from datetime import datetime, timedelta
from typing import Any

CLOCKS = ("time", "monotonic", "perf_counter")
METH_FASTCALL, METH_KEYWORDS = 0x80, 0x2


class MethodDefinition(ctypes.Structure):
    """CPython's PyMethodDef."""

    _fields_ = (("name", c_void_p), ("function", c_void_p), ("flags", ctypes.c_int))


def postpone_later_timers(loop: Any, seconds: float) -> None:
    """Those that a jump of so many seconds does not reach come no nearer. Their order stays the same."""
    reached = loop.time() + seconds
    for timer in list(getattr(loop, "_scheduled", ())):
        if timer._when > reached:
            timer._when += seconds


class Clock:
    def __init__(self) -> None:
        self.offset = 0.0
        self.callbacks: list[Any] = []
        for name in CLOCKS:
            self.shift(getattr(time, name), lambda now: now + self.offset)
            self.shift(getattr(time, f"{name}_ns"), lambda now: now + int(self.offset * 1e9))
        for function in (datetime.now, datetime.utcnow):
            self.shift(function, lambda now: now + timedelta(seconds=self.offset))

    def shift(self, function: Any, later: Callable[[Any], Any]) -> None:
        if type(function) is not type(len):  # the program has put a clock of its own there
            return
        after_header = id(function) + object.__basicsize__
        definition = ctypes.POINTER(MethodDefinition).from_address(after_header).contents
        parameters: list[Any] = [c_void_p, c_void_p]
        if definition.flags & METH_FASTCALL:
            parameters.append(c_ssize_t)
        if definition.flags & METH_KEYWORDS:
            parameters.append(c_void_p)
        signature = ctypes.PYFUNCTYPE(py_object, *parameters)
        original = signature(definition.function)
        self.callbacks.append(signature(lambda *arguments: later(original(*arguments))))
        definition.function = ctypes.cast(self.callbacks[-1], c_void_p).value
