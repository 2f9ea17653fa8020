"""Where paths begin: modules, the scenario's state, event loops, and whatever is running or waiting."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any

from ..meters import Meters, pending_tasks, pending_timers
from ..stacks import is_ours
from ..steps import Steps
from .introspect import attributes, function_name, is_a, is_standard_file, namespace

Root = tuple[str, object]


def named_roots(steps: Steps, loops: list[Any]) -> Iterator[Root]:
    """Modules come in the order that their imports finished, so a name's home precedes its importers."""
    for name, module in list(sys.modules.items()):
        if is_a(type(module), ModuleType) and has_lasting_name(name, module):
            yield name, module
    yield "setup()", steps.state
    yield from steps.named_state()
    for loop in loops:
        yield "event loop", loop


def has_lasting_name(name: str, module: object) -> bool:
    """A module that was loaded under a made-up name is just an entry of `sys.modules`."""
    file = namespace(module).get("__file__")
    if type(file) is not str:
        return name == "__main__" or name in sys.builtin_module_names
    folder, stem = os.path.split(file)
    stem = os.path.basename(folder) if stem.startswith("__init__.") else stem.partition(".")[0]
    return not is_ours(file) and (name.rpartition(".")[2] == stem or name in ("__main__", "scenario"))


def tasks_and_timers(steps: Steps, meters: Meters) -> Iterator[Root]:
    for loop in meters.loops:
        for task in pending_tasks(loop, steps.own_tasks()):
            yield f"task {function_name(task.get_coro())}", task
        for timer in pending_timers(loop):
            yield f"timer {function_name(timer._callback)}", timer
    yield from ((name, greenlet) for name, greenlet, _ in waiting_greenlets(meters))


def waiting_greenlets(meters: Meters) -> Iterator[tuple[str, object, list[FrameType]]]:
    for greenlet in meters.greenlets.waiting():
        frames = list(frames_outward(meters.greenlets.frame_of(greenlet)))
        yield f"task {thread_name(greenlet, frames)}", greenlet, frames


def running_roots(steps: Steps, meters: Meters) -> Iterator[Root]:
    yield "step", steps.functions.get("step")
    yield from tasks_and_timers(steps, meters)
    for name, _, frames in waiting_greenlets(meters):  # the collector does not list them
        yield from ((name, frame) for frame in frames)
    threads = dict(getattr(sys.modules.get("threading"), "_active", {}))
    for ident, innermost in sys._current_frames().items():
        frames = list(frames_outward(innermost))
        name = f"thread {thread_name(threads.get(ident), frames)}"
        yield from ((name, held) for held in (threads.get(ident), *frames))


def frames_outward(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        if not is_ours(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def thread_name(thread: object, frames: list[FrameType]) -> str:
    """By what it runs. A thread's own name may hold a value."""
    for frame in reversed(frames):
        if not is_standard_file(frame.f_code.co_filename):
            return frame.f_code.co_name
    known = attributes(thread)
    work = next((known[name] for name in ("function", "_target") if known.get(name) is not None), thread)
    return function_name(work)
