"""A breadth-first walk over a sample of the heap. Its cost follows the program's structure, not its size."""

from __future__ import annotations

import sys
from array import array
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from heapq import nlargest
from typing import Any, NamedTuple

from ..heap import introspect as look
from ..heap.root_names import named_modules
from .references import ATOMS, Reference, Shape, Shapes
from .routes import MOST_RUNNING, Path, Running, sample_size

MOST_OBJECTS = 250_000
"""From the modules, and a fifth as many again from threads and tasks. Each costs about 100 B meanwhile."""
DEEPEST = 40
OBJECTS_IN_A_TURN = 100
SMALLEST_BUFFER = 4096
"""A shorter string is no container."""
SMALLEST_GAIN, MOST_NEW = 2, 8
OUR_REFERENCES = 4
"""To an object that is being counted: its holder's, the list's, the variable's and the argument."""

Route = tuple[Any, str]
"""The route to the owner, or None, and a label."""


class Gain(NamedTuple):
    path: Path
    type_name: str
    containers: float
    """How many stand at that path, in the whole heap."""


class Tally:
    """The lengths that a census read, packed, for the next one to compare with."""

    def __init__(self, totals: dict[int, list[Any]]) -> None:
        self.keys = array("q", totals)
        self.entries = array("d", (each[0] for each in totals.values()))
        self.containers = array("d", (each[1] for each in totals.values()))


def path_of(route: Route | None) -> Path:
    labels = []
    while route:
        route, label = route
        labels.append(label)
    return tuple(labels[::-1])


class Census:
    """Each object counts with a weight: the number that it stands for, in the containers that were sampled.

    `totals` has the entries of the containers at each path, and `holdings` the bytes beneath each outermost
    container. Both are by a hash of the path, which is the same in the next census.
    """

    def __init__(self, running: Running, rest: Callable[[], None]) -> None:
        self.running, self.rest, self.shapes = running, rest, Shapes()
        self.seen: set[int] = set()
        self.pending: deque[tuple[Any, Route, int, float, int, int, list[Any] | None]] = deque()
        self.totals: dict[int, list[Any]] = {}
        self.holdings: dict[int, list[Any]] = {}
        self.types: defaultdict[int, list[float]] = defaultdict(lambda: [0, 0])
        self.is_complete = True
        self.loop_class = getattr(sys.modules.get("asyncio"), "AbstractEventLoop", None)
        self.loop_types: dict[int, bool] = {}

    def run(self) -> None:
        modules = list(named_modules())
        for name, module in modules:
            self.add_root(name, module)
        self.drain(MOST_OBJECTS)
        for prefix in ("thread ", "task "):  # a thread's frames may be all that knows of its loop
            for name, stacks in self.running.frames().items():
                if name.startswith(prefix):
                    self.totals[hash(name)] = [len(stacks), 1, (None, name), prefix.strip()]
                    for frames in stacks[:MOST_RUNNING]:
                        for frame in frames:
                            self.add_root(name, frame, max(len(stacks) / MOST_RUNNING, 1))
            self.drain(MOST_OBJECTS // 10)

    def add_root(self, name: str, root: object, weight: float = 1) -> None:
        self.seen.add(id(root))
        self.pending.append((root, (None, name), hash(name), weight, 1, 0, None))

    def drain(self, most: int) -> None:
        for count in range(most):
            if not self.pending:
                return
            with suppress(RuntimeError):  # another thread changed it in mid-reading
                self.visit(*self.pending.popleft())
            if not count % OBJECTS_IN_A_TURN:
                self.rest()
        self.is_complete = False
        self.pending.clear()

    def visit(
        self, instance: Any, route: Route, key: int, weight: float, siblings: int, depth: int, holding: Any
    ) -> None:
        shape = self.shapes.of(instance)
        length = shape.length(instance) if shape.length else 0
        if shape.length and shape.container is not frozenset:
            total = self.totals.setdefault(key ^ id(shape.cls), [0, 0, route, shape.name])
            total[0] += length * weight
            total[1] += weight
        is_collection = length > SMALLEST_BUFFER or (shape.container and length > sample_size(siblings))
        if holding is None and (is_collection or shape.role in ("opaque", "cache") or route[1] == "[*]"):
            holding = self.holding_at(route if route[1] != "[*]" else route[0])
        self.count(shape, instance, weight, holding)
        if self.is_loop(shape):
            self.running.note_loop(instance)
        if depth >= DEEPEST or id(shape.cls) in ATOMS:
            return
        self.link(shape.parts(instance), route, key, weight, siblings, depth, holding)
        if length and (items := shape.items(instance, count := sample_size(siblings))):
            is_sampled = length > count and len(items) <= 2 * count
            weight *= length / count if is_sampled else 1
            self.link(items, route, key, weight, siblings * min(length, count), depth, holding)

    def link(
        self,
        references: list[Reference],
        route: Route,
        key: int,
        weight: float,
        siblings: int,
        depth: int,
        holding: Any,
    ) -> None:
        seen = self.seen
        for label, target in references:
            if id(target) in seen:
                continue
            # What many entries share exists once, however many of them the sample stands for.
            share = (
                weight
                if weight == 1
                else max(weight / max(sys.getrefcount(target) - OUR_REFERENCES + 1, 1), 1)
            )
            is_text = type(target) is str or type(target) is bytes
            if id(type(target)) in ATOMS and not (is_text and len(target) > SMALLEST_BUFFER):
                if is_text or weight > 1:
                    self.count(self.shapes.of(target), target, share, holding)
                continue
            seen.add(id(target))
            self.pending.append(
                (target, (route, label), hash((key, label)), share, siblings, depth + 1, holding)
            )

    def holding_at(self, route: Route) -> list[Any]:
        return self.holdings.setdefault(id(route), [0, route])

    def count(self, shape: Shape, instance: object, weight: float, holding: list[Any] | None) -> None:
        size, of_type = shape.size(instance) * weight, self.types[id(shape.cls)]
        of_type[0] += weight
        of_type[1] += size
        if holding:
            holding[0] += size

    def is_loop(self, shape: Shape) -> bool:
        if (known := self.loop_types.get(id(shape.cls))) is None:
            known = self.loop_types[id(shape.cls)] = look.is_a(shape.cls, self.loop_class)
        return known

    def gains(self, earlier: Tally) -> list[Gain]:
        """Beyond what more containers of the same lengths would bring. The largest of the new ones follow."""
        found, rows = [], zip(earlier.keys, earlier.entries, earlier.containers)
        for count, (key, entries, containers) in enumerate(rows):
            now = self.totals.pop(key, None)
            if now and (gain := now[0] - entries * max(now[1] / containers, 1)) >= SMALLEST_GAIN:
                found.append((now[1] > 1, -gain, count, now))
            if not count % (10 * OBJECTS_IN_A_TURN):
                self.rest()
        new = (each for each in self.totals.values() if each[1] == 1 and each[3] not in ("str", "tuple"))
        totals = [each[-1] for each in sorted(found)] + nlargest(MOST_NEW, new, key=lambda each: each[0])
        return [Gain(path_of(route), name, containers) for _, containers, route, name in totals]

    def largest(self, count: int) -> list[tuple[Path, float]]:
        first = sorted(self.holdings.values(), key=lambda holding: -holding[0])[:count]
        return [(path_of(route), size) for size, route in first]

    def release(self) -> None:
        """Bit by bit, since to free it all at once would be a pause."""
        self.pending.clear()
        for table in (self.totals, self.holdings):
            while table:
                table.popitem()
                if not len(table) % (100 * OBJECTS_IN_A_TURN):
                    self.rest()
        self.seen.clear()
