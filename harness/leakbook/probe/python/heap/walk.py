"""Walks the heap in waves, a type at a time, so that most of the work is done in bulk.

It runs in the measured process itself. A forked child would run the target's fork hooks, and lose the frames
of every other thread.
"""

from __future__ import annotations

import contextvars
import gc
import sys
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, compress, filterfalse
from operator import attrgetter, not_
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from ..meters import Meters
from ..steps import Steps
from . import columns
from .builder import GraphBuilder
from .bulk import Bulk
from .columns import NAMED, STACK, flatten
from .inert import inert_functions
from .introspect import is_named_in_python, namespaces, of_exact_type, of_type, undisturbed
from .literals import Literals
from .readers import Reader
from .roots import named_roots, running_roots

ROOT_ADDRESS = 0
MOST_WAVES = 200
"""A wave goes one link down a chain. Past this depth, it is quicker to take what is left all at once."""


class Walk:
    """One snapshot: a breadth-first search from the roots, and then from whatever they did not reach.

    `run` reads the heap, and `write` saves it. The walk keeps every object alive until `release`.
    """

    def __init__(self, bulk: Bulk | None, literals: Literals) -> None:
        self.graph, self.literals = GraphBuilder(bulk), literals
        self.by_type: defaultdict[int, list[Any]] = defaultdict(list)
        self.readers: dict[int, Reader] = {}
        self.inert: list[FunctionType] = []

    def run(self, steps: Steps, meters: Meters, young: list[Any]) -> None:
        """`young` is what was made since the heap was last frozen."""
        self.literals.add_modules()  # it interns strings, which after the walk would pass for growth
        with undisturbed():
            self.leave_out_own_objects(young)
            graph, bulk = self.graph, self.graph.bulk
            graph.left_out = bool(bulk and bulk.hides_rest)
            everything = [] if graph.left_out else gc.get_objects()
            if bulk:
                self.leave_out_inert_functions(bulk, everything, young)
            dormant = bulk.dormant if bulk else []
            graph.seen.update(map(id, (dormant, *dormant, *namespaces(dormant))))
            self.link_roots(steps, meters)
            self.drain(MOST_WAVES)
            if dormant:
                graph.left_out = True
                self.readers[id(ModuleType)].read_known_globals(dormant)
            if bulk:
                bulk.hides_rest = graph.left_out
            if not graph.left_out:
                self.read_unreached(everything)
            elif bulk and not bulk.is_first:  # at first, all that has leaked is young, and mostly skipped
                self.read_unreached(young)

    def leave_out_own_objects(self, young: list[Any]) -> None:
        tables = [vars(self), vars(self.graph), vars(self.graph.columns), self.graph.columns.arrays]
        tables.append(vars(self.literals))
        ours = [young, tables, *tables, *flatten(table.values() for table in tables)]
        self.graph.seen.update(map(id, ours))

    def leave_out_inert_functions(self, bulk: Bulk, everything: list[Any], young: list[Any]) -> None:
        """The same ones in both snapshots."""
        if bulk.is_first:
            bulk.note_size(len(everything))
            bulk.inert = list(inert_functions(of_exact_type(everything, FunctionType), young))
            self.literals.inert_generated = self.literals.add_code(
                list(map(attrgetter("__code__"), bulk.inert))
            )
        self.inert, bulk.inert = bulk.inert, bulk.inert if bulk.is_first else []
        self.graph.seen.update(map(id, (bulk.skipped, self.inert, self.literals.inert_generated)))
        closures = list(filter(None, map(attrgetter("__closure__"), self.inert)))
        parts = filterfalse(len, map(vars, self.inert)), closures, flatten(closures)
        self.graph.ignore(self.inert)
        self.graph.seen.update(map(id, chain(*parts)))

    def link_roots(self, steps: Steps, meters: Meters) -> None:
        graph = self.graph
        for rank, roots in ((NAMED, named_roots(steps, meters.loops)), (STACK, running_roots(steps, meters))):
            for label, root in roots:
                graph.link(ROOT_ADDRESS, [root], graph.columns.text(label), rank)
        for context in (contextvars.copy_context(), *flatten(map(gc.get_referents, steps.own_tasks()))):
            if type(context) is contextvars.Context:
                graph.link_context(ROOT_ADDRESS, context)

    def read_unreached(self, objects: list[Any]) -> None:
        """They lie deep in a chain, or are held by native code."""
        rest = list(compress(objects, map(not_, map(self.graph.seen.__contains__, map(id, objects)))))
        # Owners go first, to claim their dicts and cells.
        owners = (each for each in rest if type(each) is not dict and type(each) is not CellType)
        for group in (owners, rest):
            self.graph.enqueue(group)
            self.drain(MOST_WAVES if self.graph.left_out else sys.maxsize)

    def drain(self, most_waves: int) -> None:
        graph = self.graph
        while graph.pending and (most_waves := most_waves - 1):
            wave, graph.pending = graph.pending, defaultdict(list)
            for type_address, objects in wave.items():
                if type_address not in self.readers:
                    self.readers[type_address] = Reader(type(objects[0]), graph)
                self.by_type[type_address].extend(objects)
                self.readers[type_address].read(objects)

    def release(self) -> None:
        """A cycle of ours would be frozen with the rest, and keep the whole heap alive.

        A time limit may interrupt this anywhere, and it is then called again.
        """
        for part in (*self.readers.values(), self.graph):
            vars(part).clear()
        self.readers.clear()
        self.by_type.clear()
        self.inert = []

    def objects_at(self, addresses: set[int]) -> dict[int, Any]:
        everything = flatten(self.by_type.values())
        return {
            id(each): each for each in compress(everything, map(addresses.__contains__, map(id, everything)))
        }

    def write(self, path: str, *, every_type: bool) -> None:
        """A key is named only if it is a literal. Other names that may be made up are listed as doubtful.

        A type with no object in the graph is needed only to tell what a traced block is.
        """
        graph, literals = self.graph, self.literals
        generated = literals.add_code(self.by_type[id(CodeType)]) | literals.inert_generated
        literals.add_interactive(chain(self.by_type[id(FunctionType)], self.inert))
        keys = filter(literals.strings.__contains__, of_exact_type(graph.keys, str))
        shown = {id(key): f"[{key!r}]" for key in keys}
        certain = literals.strings | graph.native_names
        plausible = certain | graph.declared | generated
        doubtful = {name for text in graph.columns.texts for name in columns.code_names(text)}
        for label, name in graph.names.items():
            if type(name) is str and name in plausible:
                shown[label] = f".{name}" if label & 7 == columns.ATTRIBUTE else f"context variable {name}"
                doubtful.add(name)
        classes = all_types() if every_type else [reader.cls for reader in self.readers.values()]
        doubtful.update(of_type(cls, "__name__") for cls in classes if is_named_in_python(cls))
        graph.columns.write(
            path,
            shown=shown,
            types={id(cls): of_type(cls, "__name__") for cls in classes},
            doubtful=list(doubtful - certain),
            files=list(literals.files),
            left_out=graph.left_out,
            left_out_packages=bool(graph.bulk and graph.bulk.dormant),
        )


def all_types() -> Iterable[type]:
    found: dict[int, type] = {}
    pending = [object]
    while pending:
        cls = pending.pop()
        if id(cls) not in found:
            found[id(cls)] = cls
            pending.extend(type.__subclasses__(cls))
    return found.values()
