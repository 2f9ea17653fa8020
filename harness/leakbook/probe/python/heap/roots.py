"""Where paths begin: modules, the scenario's state, event loops, and whatever is running or waiting."""

from __future__ import annotations

import sys
from collections.abc import Container, Iterator
from types import FrameType
from typing import Any

from ..meters import Meters, pending_tasks, pending_timers
from ..steps import Steps
from .introspect import function_name
from .root_names import frames_outward, named_modules, thread_name

Root = tuple[str, object]


def named_roots(steps: Steps, loops: list[Any]) -> Iterator[Root]:
    yield from named_modules()
    yield "setup()", steps.state
    yield from steps.named_state()
    for loop in loops:
        yield "event loop", loop


def tasks_and_timers(steps: Steps, meters: Meters, known: Container[int] = ()) -> Iterator[Root]:
    """Less those at the `known` addresses."""
    for loop in meters.loops:
        for task in pending_tasks(loop, steps.own_tasks()):
            if id(task) not in known:
                yield f"task {function_name(task.get_coro())}", task
        for timer in pending_timers(loop):
            if id(timer) not in known:
                yield f"timer {function_name(timer._callback)}", timer
    yield from ((name, each) for name, each, _ in waiting_greenlets(meters) if id(each) not in known)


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
