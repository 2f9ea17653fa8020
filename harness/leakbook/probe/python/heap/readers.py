"""How to read the size and the references of each type of object, and what the source calls them."""

from __future__ import annotations

import _thread
import ctypes
import gc
import weakref
from array import array
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from itertools import compress, count, islice, repeat
from operator import attrgetter, not_
from types import CellType, CodeType, FrameType, FunctionType, ModuleType, TracebackType
from typing import Any

from ..stacks import PACKAGE, is_ours
from . import introspect as look
from .builder import GraphBuilder
from .bulk import ENTRIES_READ
from .columns import (
    ANY_ITEM,
    ATTRIBUTE,
    GUESSED,
    KEY_OF_VALUE,
    STACK,
    UNNAMED,
    WEAK_REFERENCE,
    addresses,
    flatten,
)
from .introspect import ENTRY_BYTES, SUSPENDED, is_a, namespace, of_type, slot_value

CO_OPTIMIZED = 1
GC_HEADER = 16
PROBE_TYPE = "(leakbook probe)"
"""For all of our own classes, whose names the program may well use too."""
ATOMS = (str, bytes, int, float, complex, bool, CodeType)
COMPUTED_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    BaseException: ("__traceback__", "__context__", "__cause__", "args"),
    TracebackType: ("tb_next", "tb_frame"),
    FunctionType: ("__defaults__", "__kwdefaults__"),
}


def is_native_module(names: dict[Any, Any]) -> bool:
    return type(name := names.get("__name__")) is str and look.is_native_module(name)


class Reader:
    """Reads the objects of one type, many at a time.

    What the type is like is worked out once. `read` then reports the references that have a name (items,
    attributes, slots, closure variables), and after them whatever else the collector lists, unnamed.
    """

    def __init__(self, cls: type, graph: GraphBuilder) -> None:
        self.cls, self.graph, self.text = cls, graph, graph.columns.text
        self.role = look.role_of(cls)
        module = look.module_of(cls)
        self.is_ours = module.startswith(PACKAGE)
        self.name = PROBE_TYPE if self.is_ours else of_type(cls, "__name__")
        is_programs = not (look.is_standard(cls) or self.is_ours or module.startswith("memray."))
        self.kind = graph.columns.kind(self.name, self.role, is_programs, look.file_of(module))
        self.container: Any = next((base for base in ENTRY_BYTES if is_a(cls, base)), None)
        self.length = look.length_of(cls)
        self.sizeof = look.native_sizeof(cls)
        self.collected = bool(of_type(cls, "__flags__") & look.HAS_GC)
        self.base_size = of_type(cls, "__basicsize__") + (GC_HEADER if self.collected else 0)
        self.is_class = is_a(cls, type) and not self.is_ours
        self.has_namespace = bool(of_type(cls, "__dictoffset__")) and not is_a(cls, type)
        self.slots = list(look.members(cls))
        for base, names in COMPUTED_ATTRIBUTES.items():
            if is_a(cls, base):
                self.slots += [(name, vars(base)[name], True) for name in names]
        self.is_plain = self.container is cls or any(cls is atom for atom in ATOMS)
        self.parts = [] if self.is_plain or self.is_ours else self.choose_parts()

    def choose_parts(self) -> list[Callable[[Any], None]]:
        special: list[tuple[Any, Callable[[Any], None]]] = [
            (FrameType, self.link_frame),
            (look.LruCache, self.link_lru_cache),
            (weakref.ref, self.link_weak_reference),
            (_thread._local, self.link_thread_local),
            (Context, lambda context: self.graph.link_context(id(context), context)),
            *((suspended, self.link_suspended) for suspended in SUSPENDED),
        ]
        parts = [part for base, part in special if is_a(self.cls, base)]
        hides_memory = self.role == "opaque" or (self.role != "builtin" and not self.collected)
        if (hides_memory or self.role == "buffer") and not is_a(self.cls, type, *ATOMS):
            parts.append(self.link_words)
        exporters = [look.class_namespace(each).get("__buffer__") for each in look.lineage(self.cls)]
        if self.role == "opaque" and not any(type(each) is FunctionType for each in exporters):
            parts.append(self.link_object_buffer)
        return parts

    def read(self, objects: list[Any]) -> None:
        entries = list(map(self.length, objects)) if self.length else None
        if self.container:
            self.link_items(objects, entries or [])
        if self.is_class:
            self.link_classes(objects)
        elif self.cls is FunctionType:
            self.link_closures(objects)
        for part in self.parts:
            for each in objects:
                part(each)
        if self.has_namespace:
            tables = look.namespaces(objects)
            self.graph.absorb_all(tables, objects)
            if entries is None and self.role != "opaque":
                entries = list(map(dict.__len__, tables))
            elif entries and max(map(dict.__len__, tables)) >= look.MANY_ATTRIBUTES:
                entries = list(map(max, entries, map(dict.__len__, tables)))
        if not self.is_plain and not self.is_ours:
            if is_a(self.cls, ModuleType):
                self.link_declared(objects, tables, list(map(is_native_module, tables)))
            elif self.has_namespace:
                self.graph.link_namespaces(objects, tables)
            for slot in self.slots:
                self.link_slot(objects, *slot)
            if self.collected:
                self.link_the_rest(objects)
        kinds = map(self.frame_kind, objects) if self.role == "frame" else self.kind
        sizes = self.sizes(objects, entries)
        if self.is_class:
            entries = [len(look.class_namespace(each)) if of_type(each, "__mro__") else 0 for each in objects]
        self.graph.columns.add_nodes(objects, kinds, sizes, entries)

    def read_known_globals(self, modules: list[Any]) -> None:
        """Only those that the walk has reached in another way, which then keep their usual names."""
        seen, tables = self.graph.seen, look.namespaces(modules)
        rows = map(tuple, map(dict.items, tables))
        known = [
            {name: value for name, value in row if type(name) is str and id(value) in seen} for row in rows
        ]
        self.link_declared(modules, known, list(map(is_native_module, tables)))
        entries = list(map(len, tables))
        self.graph.columns.add_nodes(modules, self.kind, self.sizes(modules, entries), entries)

    def sizes(self, objects: list[Any], entries: list[int] | None) -> list[int]:
        if entries and not is_a(self.cls, str, array):
            each = 1 if self.role == "buffer" else ENTRY_BYTES.get(self.container, 8)
            each = ENTRY_BYTES[dict] if self.role == "cache" else each
            return [self.base_size + each * length for length in entries]
        try:
            return list(map(self.sizeof, objects))
        except Exception:  # an extension's __sizeof__ may refuse a closed or half-built object
            return [self.base_size] * len(objects)

    def frame_kind(self, running: Any) -> int:
        code = running.f_code if self.cls is FrameType else getattr(running, SUSPENDED[self.cls] + "code")
        file = "" if is_ours(code.co_filename) else code.co_filename
        return self.graph.columns.kind(self.name, self.role, False, file, code.co_firstlineno)

    def link_items(self, containers: list[Any], lengths: list[int]) -> None:
        view = dict.items if self.container is dict else self.container.__iter__
        bulk, skipped = self.graph.bulk, [0] * len(containers)
        if bulk and max(lengths) > ENTRIES_READ:
            for index in compress(count(), map(ENTRIES_READ.__lt__, lengths)):
                skipped[index] = bulk.entries_to_skip(containers[index], lengths[index])
        views = map(view, containers)
        if any(skipped):
            self.graph.left_out, views = True, map(islice, views, skipped, repeat(None))
        rows = list(map(tuple, views))  # in one call, which no other thread can interrupt
        if self.container is dict:
            self.link_entries(containers, rows)
        else:
            self.graph.link_rows(addresses(containers), list(map(len, rows)), flatten(rows), ANY_ITEM)

    def link_entries(self, owners: list[Any], rows: list[Any]) -> None:
        lengths, pairs = list(map(len, rows)), flatten(flatten(rows))
        keys, values = pairs[::2], pairs[1::2]
        self.graph.keys += keys
        self.graph.link_rows(addresses(owners), lengths, values, addresses(keys))
        self.graph.link_rows(addresses(owners), lengths, keys, map(KEY_OF_VALUE.__or__, map(id, values)))

    def link_the_rest(self, objects: list[Any]) -> None:
        rows = list(map(gc.get_referents, objects))
        self.graph.link_rows(addresses(objects), list(map(len, rows)), flatten(rows), UNNAMED)

    def link_attributes(self, owner: object, names: dict[Any, Any]) -> None:
        self.graph.absorb(names, owner)
        self.graph.link_named(id(owner), list(dict.items(names)))

    def link_slot(self, instances: list[Any], name: str, slot: Any, holds_object: bool) -> None:
        try:
            values = list(map(slot.__get__, instances))
        except AttributeError:
            values = list(map(slot_value, repeat(slot), instances))
        # A C struct's numbers and text become objects only as they are read.
        unwanted = {id(type(None))} if holds_object else set(map(id, (type(None), *ATOMS)))
        wanted = list(map(not_, map(unwanted.__contains__, map(id, map(type, values)))))
        values = list(compress(values, wanted))
        if values:
            (self.graph.declared if holds_object else self.graph.native_names).add(name)
            self.graph.names[id(name) | ATTRIBUTE] = name
            sources = addresses(compress(instances, wanted))
            self.graph.link_rows(sources, [1] * len(values), values, id(name) | ATTRIBUTE)

    def link_declared(self, owners: list[Any], tables: list[Any], is_native: list[bool]) -> None:
        graph = self.graph
        for declared, chosen in (
            (graph.native_names, is_native),
            (graph.declared, list(map(not_, is_native))),
        ):
            names = graph.link_namespaces(list(compress(owners, chosen)), list(compress(tables, chosen)))
            declared.update(look.of_exact_type(names, str))

    def link_classes(self, classes: list[Any]) -> None:
        ready = list(compress(classes, map(vars(type)["__mro__"].__get__, classes)))
        tables = list(map(look.class_namespace, ready))
        self.graph.absorb_all(tables, ready)
        self.link_declared(ready, tables, [not look.is_named_in_python(each) for each in ready])

    def link_closures(self, functions: list[FunctionType]) -> None:
        graph, closures = self.graph, list(map(attrgetter("__closure__"), functions))
        functions, closures = list(compress(functions, closures)), list(filter(None, closures))
        cells = flatten(closures)
        values = list(map(slot_value, repeat(vars(CellType)["cell_contents"]), cells))
        graph.absorb_all([*closures, *cells], [*functions, *values])
        names = flatten(map(attrgetter("__code__.co_freevars"), functions))
        labels = {name: self.text(f"closure {name}") for name in set(names)}
        graph.link_rows(
            addresses(functions), list(map(len, closures)), values, map(labels.__getitem__, names)
        )

    def link_locals(self, owner: object, frame: FrameType) -> None:
        if frame.f_code.co_flags & CO_OPTIMIZED:
            variables = frame.f_locals
            self.graph.absorb(variables, owner)
            pairs = list(variables.items())
            labels = [self.text(f"local {name}") for name, _ in pairs]
            self.graph.link(id(owner), [value for _, value in pairs], labels)

    def link_frame(self, frame: FrameType) -> None:
        if not is_ours(frame.f_code.co_filename):
            self.link_locals(frame, frame)
            self.graph.link(id(frame), [frame.f_back], self.text(".f_back"), STACK)

    def link_suspended(self, running: Any) -> None:
        frame = getattr(running, SUSPENDED[self.cls] + "frame")
        if frame is not None:
            self.graph.absorb(frame, running)
            self.link_locals(running, frame)

    def link_lru_cache(self, cache: Any) -> None:
        """The wrapper stands for its table, which it lists last, after the contents of a bounded cache."""
        own = namespace(cache)
        held = [each for each in gc.get_referents(cache) if each is not own]
        table = max(index for index, each in enumerate(held) if type(each) is dict)
        self.graph.absorb(held[table], cache)
        self.link_entries([cache], [tuple(held[table].items())])
        self.graph.link(id(cache), held[:table], ANY_ITEM)

    def link_weak_reference(self, reference: Any) -> None:
        """Backwards: a live weak reference lasts as long as its referent, so that is where it is counted."""
        referent = weakref.ref.__call__(reference)
        if referent is not None:
            self.graph.enqueue([referent])
            self.graph.link(id(referent), [reference], WEAK_REFERENCE, STACK)

    def link_thread_local(self, local: object) -> None:
        for table in gc.get_referents(local):
            if type(table) is dict:
                for names in list(table.values()):
                    if type(names) is dict:
                        self.link_attributes(local, names)

    def link_words(self, instance: object) -> None:
        """Any word of a C struct may be a pointer. Those that lead to no object are dropped later."""
        fields = (of_type(self.cls, "__basicsize__") - object.__basicsize__) // 8
        if fields > 0:
            words = array("Q", ctypes.string_at(id(instance) + object.__basicsize__, fields * 8))
            pointers = [word for word in words if word > 0xFFFF and not word & 7]
            self.graph.columns.add_edges([id(instance)], [len(pointers)], pointers, UNNAMED, GUESSED)

    def link_object_buffer(self, instance: Any) -> None:
        """An array of objects tells the collector nothing, but exports its pointers as a buffer."""
        with suppress(TypeError, ValueError, BufferError, RuntimeError), memoryview(instance) as view:
            if view.format == "O":
                pointers = filter(None, array("Q", view.tobytes()))
                items = [ctypes.cast(address, ctypes.py_object).value for address in pointers]
                self.graph.link(id(instance), items, ANY_ITEM)
