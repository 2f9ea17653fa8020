"""One object's size and references. Of a large container, only a sample of the entries is read."""

from __future__ import annotations

import _thread
import gc
import sys
from array import array
from collections import deque
from contextlib import suppress
from itertools import islice
from types import CellType, CodeType, FrameType, FunctionType, ModuleType, TracebackType
from typing import Any

from ..heap import introspect as look
from ..stacks import PACKAGE, is_ours

Reference = tuple[str, Any]
"""A label as the source would write it, and the object. A label may hold a value until it is checked."""

ANY_ITEM = "[*]"
MOST_NAMED_KEYS = 32
"""A larger dictionary is a collection, and not a record."""
LONGEST_KEY = 64
MOST_ATTRIBUTES = 5000
MOST_UNNAMED = 256
LARGEST_LISTED_CACHE = 50_000
"""A bounded `lru_cache` lists all of its entries at once, or none."""
CO_OPTIMIZED, GC_HEADER = 1, 16
ATOMS = frozenset(map(id, (str, bytes, int, float, complex, bool, type(None), CodeType)))
"""Types, by address, whose objects refer to nothing."""


def local_variables(frame: FrameType) -> list[Reference]:
    if not frame.f_code.co_flags & CO_OPTIMIZED:
        return []
    found = [(f"local {name}", value) for name, value in list(frame.f_locals.items())]
    drop_copied_variables(frame)
    return found


def drop_copied_variables(frame: FrameType) -> None:
    """Before 3.13, `f_locals` leaves a copy on the frame, which would keep what the program lets go of."""
    code = frame.f_code
    if sys.version_info < (3, 13) and code.co_flags & CO_OPTIMIZED and frame.f_trace is None:
        copy = frame.f_locals
        if sys.getrefcount(copy) <= 3:  # the frame's, ours and the argument: the program has no `locals()`
            for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
                copy.pop(name, None)


def both_ends(entries: Any, base: Any, count: int) -> list[Any]:
    """The oldest and the newest. Each end is read in one call, which no other thread can interrupt."""
    if base.__len__(entries) <= count or not hasattr(base, "__reversed__"):
        return list(islice(base.__iter__(entries), count))
    oldest, newest = (list(islice(end(entries), count // 2)) for end in (base.__iter__, base.__reversed__))
    return oldest + newest[::-1]


def cache_table(cache: Any) -> dict[Any, Any] | None:
    usage = look.cache_info(cache)
    if usage.maxsize and usage.currsize > LARGEST_LISTED_CACHE:
        return None
    own = look.namespace(cache)
    return [each for each in gc.get_referents(cache) if type(each) is dict and each is not own][-1]


class Shape:
    """How to read the objects of one type."""

    def __init__(self, cls: type) -> None:
        self.cls, self.name, self.role = cls, look.of_type(cls, "__name__"), look.role_of(cls)
        self.module = look.module_of(cls)
        self.is_ours = self.module.startswith(PACKAGE)
        self.is_programs = not (look.is_standard(cls) or self.is_ours)
        self.container: Any = next((base for base in look.ENTRY_BYTES if look.is_a(cls, base)), None)
        self.length, self.sizeof = look.length_of(cls), look.native_sizeof(cls)
        self.is_collected = bool(look.of_type(cls, "__flags__") & look.HAS_GC)
        self.has_namespace = bool(look.of_type(cls, "__dictoffset__")) and self.role != "class"
        self.is_module = look.is_a(cls, ModuleType)
        self.is_thread_local = look.is_a(cls, _thread._local)
        self.slots = [(f".{name}", slot) for name, slot, is_declared in look.members(cls) if is_declared]
        if look.is_a(cls, BaseException):
            self.slots.append((".__traceback__", vars(BaseException)["__traceback__"]))
        if cls is TracebackType:
            self.slots += [(f".{name}", vars(cls)[name]) for name in ("tb_next", "tb_frame")]
        native = (each for each in look.lineage(cls) if not look.is_named_in_python(each))
        self.has_unnamed = self.is_collected and not self.container and next(native) is not object

    def size(self, instance: Any) -> int:
        header = GC_HEADER if self.is_collected else 0
        if self.container and self.length:
            entries = look.ENTRY_BYTES[self.container] * self.length(instance)
            return int(header + look.of_type(self.cls, "__basicsize__") + entries)
        with suppress(Exception):  # an extension's __sizeof__ may refuse a closed or half-built object
            return header + self.sizeof(instance)
        return header

    def items(self, instance: Any, count: int) -> list[Reference]:
        """Of about so many entries."""
        if self.role == "cache":
            return dict_items(table, count) if (table := cache_table(instance)) else []
        if self.container is dict:
            return dict_items(instance, count)
        return (
            [(ANY_ITEM, each) for each in both_ends(instance, self.container, count)]
            if self.container
            else []
        )

    def parts(self, instance: Any) -> list[Reference]:
        """All references but the items. Those that have a name come first."""
        if self.is_ours or self.container is self.cls:
            return []
        if self.cls is FunctionType:
            return closure_of(instance)
        if self.role == "class":
            return attributes(look.class_namespace(instance)) if look.of_type(instance, "__mro__") else []
        if self.role == "frame":
            return self.frame_parts(instance)
        found = [(label, look.slot_value(slot, instance)) for label, slot in self.slots]
        names = look.namespace(instance) if self.has_namespace else {}
        if self.is_module and is_ours(str(names.get("__file__"))):
            return []
        found += attributes(names)
        if self.is_thread_local:
            tables = (each for each in gc.get_referents(instance) if type(each) is dict)
            found += [each for table in tables for own in list(table.values()) for each in attributes(own)]
        elif self.has_unnamed and self.role != "cache":
            rest = gc.get_referents(instance)[:MOST_UNNAMED]
            found += [("", each) for each in rest if each is not names and each is not self.cls]
        return found

    def frame_parts(self, running: Any) -> list[Reference]:
        frame = running if self.cls is FrameType else getattr(running, look.SUSPENDED[self.cls] + "frame")
        return local_variables(frame) if frame and not is_ours(frame.f_code.co_filename) else []


def dict_items(table: dict[Any, Any], count: int) -> list[Reference]:
    if dict.__len__(table) > MOST_NAMED_KEYS:
        views = dict.values(table), dict.keys(table)
        return [(ANY_ITEM, each) for view in views for each in both_ends(view, type(view), count)]
    found = []
    for key, value in list(dict.items(table)):
        if type(key) is str and len(key) <= LONGEST_KEY:
            found.append((f"['{key}']", value))
        else:
            found += [(ANY_ITEM, value), (ANY_ITEM, key)]
    return found


def attributes(names: object) -> list[Reference]:
    if type(names) is not dict:
        return []
    if len(names) > MOST_ATTRIBUTES:
        return [("", names)]
    return [("." + name, value) for name, value in list(names.items()) if type(name) is str]


def closure_of(function: FunctionType) -> list[Reference]:
    found: list[Reference] = [(".__defaults__", function.__defaults__)] if function.__defaults__ else []
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        found.append((f"closure {name}", look.slot_value(vars(CellType)["cell_contents"], cell)))
    # To ask for its namespace would make one for every function.
    for names in gc.get_referents(function):
        if type(names) is dict and names is not function.__globals__ and "__import__" not in names:
            found += attributes(names)
    return found


class Shapes(dict[int, Shape]):
    """By the address of the type, so that no metaclass is asked for a hash."""

    def of(self, instance: object) -> Shape:
        cls = type(instance)
        return self.get(id(cls)) or self.setdefault(id(cls), Shape(cls))


def has_native_length(container: object) -> bool:
    """Whether `len` would run none of the program's code."""
    methods = (look.class_namespace(each).get("__len__") for each in look.lineage(type(container)))
    method = next((each for each in methods if each is not None), None)
    return any(method is base.__len__ for base in (dict, list, set, deque, bytearray, array))
