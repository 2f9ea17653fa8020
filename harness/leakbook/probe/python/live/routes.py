"""Finds a holder again by its path. The recorder keeps no object of the program's between its turns."""

from __future__ import annotations

import sys
from collections import defaultdict
from types import CoroutineType, FrameType
from typing import Any
from weakref import ref

from ..heap import introspect as look
from ..heap.root_names import frames_outward, thread_name
from .references import ANY_ITEM, Shapes

Path = tuple[str, ...]

SAMPLE, SMALLEST_SAMPLE = 256, 4
"""The entries read of a container. Containers that lie in a sample share that number."""
MOST_RUNNING = 64
"""Of the threads or tasks that run one function, so many are read."""


def sample_size(siblings: int) -> int:
    return max(SAMPLE // siblings, SMALLEST_SAMPLE)


def is_running(path: Path) -> bool:
    """It stands for the threads or tasks of one function."""
    return len(path) == 1 and " " in path[0]


class Running:
    """The program's threads and tasks. It learns of the event loops from a census."""

    def __init__(self) -> None:
        self.known_loops: dict[int, ref[Any]] = {}

    def note_loop(self, loop: object) -> None:
        self.known_loops[id(loop)] = ref(loop)

    def loops(self) -> list[Any]:
        self.known_loops = {key: each for key, each in self.known_loops.items() if each() is not None}
        return [loop for each in self.known_loops.values() if (loop := each()) is not None]

    def tasks(self) -> list[Any]:
        return [task for loop in self.loops() for task in sys.modules["asyncio"].all_tasks(loop)]

    def frames(self) -> dict[str, list[list[FrameType]]]:
        """Under each root's name, the frames of each thread or task, innermost first."""
        found = defaultdict(list)
        threads = dict(getattr(sys.modules.get("threading"), "_active", {}))
        for ident, innermost in sys._current_frames().items():
            if frames := list(frames_outward(innermost)):
                found[f"thread {thread_name(threads.get(ident), frames)}"].append(frames)
        for task in self.tasks():
            found[f"task {look.function_name(task.get_coro())}"].append(awaiting(task.get_coro())[::-1])
        return found


def awaiting(coroutine: Any) -> list[FrameType]:
    frames: list[FrameType] = []
    while type(coroutine) is CoroutineType:
        frames += filter(None, [coroutine.cr_frame])
        coroutine = coroutine.cr_await
    return frames


class Finder:
    """For one turn."""

    def __init__(self, running: Running, shapes: Shapes) -> None:
        self.running, self.shapes = running, shapes
        self.found_frames: dict[str, list[list[FrameType]]] | None = None

    def stacks(self, name: str) -> list[list[FrameType]]:
        if self.found_frames is None:
            self.found_frames = self.running.frames()
        return self.found_frames.get(name, [])

    def levels(self, path: Path) -> list[list[Any]]:
        """The objects at each step of the path."""
        if is_running(path[:1]):
            levels: list[list[Any]] = [[each for own in self.stacks(path[0])[:MOST_RUNNING] for each in own]]
        else:
            levels = [[sys.modules.get(path[0])]]
        siblings = 1
        for label in path[1:]:
            found = [each for owner in levels[-1] for each in self.step(owner, label, sample_size(siblings))]
            levels.append(list({id(each): each for each in found}.values()))
            siblings = max(len(levels[-1]), 1)
        return levels

    def step(self, owner: Any, label: str, count: int) -> list[Any]:
        shape = self.shapes.of(owner)
        if label.startswith("['") and shape.container is dict:
            return [dict.get(owner, label[2:-2])]
        if label.startswith(".") and shape.has_namespace and label[1:] in look.namespace(owner):
            return [look.namespace(owner).get(label[1:])]
        references = shape.items(owner, count) if label == ANY_ITEM else shape.parts(owner)
        return [each for name, each in references if name == label]
