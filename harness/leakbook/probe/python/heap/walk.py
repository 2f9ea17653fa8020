"""Walks the heap in waves, a type at a time, so that most of the work is done in bulk.

It runs in the measured process itself. A forked child would run the target's fork hooks, and lose the frames
of every other thread.
"""

from __future__ import annotations

import contextvars
import gc
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import compress
from operator import not_
from types import CellType, CodeType
from typing import Any

from ..steps import Steps
from . import columns
from .bulk import Bulk
from .columns import NAMED, STACK, Columns, flatten
from .introspect import context_table, of_type, undisturbed
from .literals import source_strings
from .readers import Reader
from .roots import named_roots, running_roots

ROOT_ADDRESS = 0
MOST_WAVES = 200
MANY_VARIABLES = 32


class Walk:
    def __init__(self, bulk: Bulk | None) -> None:
        self.bulk = bulk
        self.left_out = False
        self.columns = Columns()
        self.seen: set[int] = {id(None)}
        self.pending: defaultdict[int, list[Any]] = defaultdict(list)
        self.by_type: defaultdict[int, list[Any]] = defaultdict(list)
        self.readers: dict[int, Reader] = {}
        self.absorbed: list[Any] = []
        self.names: dict[int, Any] = {}
        """Attribute and context variable names, by tagged address."""
        self.declared: set[str] = set()

    def run(self, steps: Steps, loops: list[Any], young: list[Any]) -> None:
        with undisturbed():
            ours = [young, *vars(self).values(), *vars(self.columns).values(), *self.columns.arrays.values()]
            self.seen.update(map(id, (ours, vars(self), vars(self.columns), *ours)))
            everything = gc.get_objects()
            if self.bulk:
                self.bulk.begin(len(everything))
                self.seen.add(id(self.bulk.skipped))
            for rank, roots in ((NAMED, named_roots(steps, loops)), (STACK, running_roots(steps, loops))):
                for label, root in roots:
                    self.link(ROOT_ADDRESS, [root], self.columns.text(label), rank)
            for context in (contextvars.copy_context(), *flatten(map(gc.get_referents, steps.own_tasks()))):
                if type(context) is contextvars.Context:
                    self.link_context(ROOT_ADDRESS, context)
            self.drain(MOST_WAVES)
            # What is left lies deep in a chain, or is held by native code.
            rest = young if self.left_out else everything
            if self.left_out and self.bulk and self.bulk.is_first:
                rest = []  # all that has leaked so far is young, and mostly in what was skipped
            rest = list(compress(rest, map(not_, map(self.seen.__contains__, map(id, rest)))))
            # Owners go first, to claim their dicts and cells.
            owners = (each for each in rest if type(each) is not dict and type(each) is not CellType)
            for objects in (owners, rest):
                self.enqueue(objects)
                self.drain(MOST_WAVES if self.left_out else sys.maxsize)

    def release(self) -> None:
        """A cycle of ours would be frozen with the rest, and keep the whole heap alive."""
        for part in (*self.readers.values(), self):
            vars(part).clear()

    def enqueue(self, objects: Iterable[Any]) -> None:
        seen, pending = self.seen, self.pending
        for each in objects:
            if id(each) not in seen:
                seen.add(id(each))
                pending[id(type(each))].append(each)

    def drain(self, most_waves: int) -> None:
        while self.pending and (most_waves := most_waves - 1):
            wave, self.pending = self.pending, defaultdict(list)
            for type_address, objects in wave.items():
                if type_address not in self.readers:
                    self.readers[type_address] = Reader(type(objects[0]), self)
                self.by_type[type_address].extend(objects)
                self.readers[type_address].read(objects)

    def link(self, source: int, targets: list[Any], labels: Iterable[int] | int, rank: int = NAMED) -> None:
        if targets:
            self.link_rows([source], [len(targets)], targets, labels, rank)

    def link_rows(
        self,
        sources: Iterable[int],
        lengths: list[int],
        targets: list[Any],
        labels: Iterable[int] | int,
        rank: int = NAMED,
    ) -> None:
        self.columns.add_edges(sources, lengths, map(id, targets), labels, rank)
        self.enqueue(targets)

    def link_named(self, source: int, pairs: list[tuple[Any, Any]], tag: int = columns.ATTRIBUTE) -> None:
        labels = [id(name) | tag for name, _ in pairs]
        self.names.update(zip(labels, [name for name, _ in pairs]))
        self.link(source, [value for _, value in pairs], labels)

    def link_context(self, source: int, context: contextvars.Context) -> None:
        pairs = [(variable.name, value) for variable, value in context.items()]
        if len(pairs) >= MANY_VARIABLES:  # the variables themselves pile up, and so does their table
            names = {id(name): name for name, _ in pairs}
            commonest = names[Counter(id(name) for name, _ in pairs).most_common(1)[0][0]]
            pairs += [(variable.name, variable) for variable in context]
            pairs += [(commonest, part) for part in context_table(context)]
        self.link_named(source, pairs, columns.CONTEXT_VARIABLE)

    def absorb(self, part: object, into: object) -> None:
        """Counts an object's dict, frame or cell as no object of its own."""
        if id(part) not in self.seen:
            self.seen.add(id(part))
            self.absorbed.append(part)  # or its address could be used again during the walk
            self.columns.arrays["alias"].append(id(part))
            self.columns.arrays["alias_of"].append(id(into))

    def absorb_all(self, parts: list[Any], owners: list[Any]) -> None:
        unseen = list(map(not_, map(self.seen.__contains__, map(id, parts))))
        parts = list(compress(parts, unseen))
        self.seen.update(map(id, parts))
        self.absorbed += parts
        self.columns.arrays["alias"].extend(map(id, parts))
        self.columns.arrays["alias_of"].extend(map(id, compress(owners, unseen)))

    def objects_at(self, addresses: set[int]) -> dict[int, Any]:
        everything = flatten(self.by_type.values())
        return {
            id(each): each for each in compress(everything, map(addresses.__contains__, map(id, everything)))
        }

    def write(self, path: str) -> None:
        literals = source_strings(self.by_type[id(CodeType)])
        shown = {id(key): f"[{key!r}]" for key in filter(literals.__contains__, self.by_type[id(str)])}
        literals |= self.declared
        for label, name in self.names.items():
            if type(name) is str and name in literals:
                shown[label] = f".{name}" if label & 7 == columns.ATTRIBUTE else f"context variable {name}"
        types = {id(cls): of_type(cls, "__name__") for cls in all_types()}
        self.columns.write(path, shown=shown, types=types, left_out=self.left_out)


def all_types() -> Iterable[type]:
    found: dict[int, type] = {}
    pending = [object]
    while pending:
        cls = pending.pop()
        if id(cls) not in found:
            found[id(cls)] = cls
            pending.extend(type.__subclasses__(cls))
    return found.values()
