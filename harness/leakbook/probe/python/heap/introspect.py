"""Facts about objects, found without running any of the target's code.

No `repr`, property, `__getattr__`, `__eq__`, `__hash__`, `__len__` or `__sizeof__` written in Python is ever
called, on an object or on its class. So types are compared by address, and read through `type`'s own slots.
"""

from __future__ import annotations

import ctypes
import gc
import io
import os
import sys
from array import array
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import compress, repeat
from operator import is_
from types import (
    AsyncGeneratorType,
    BuiltinFunctionType,
    CoroutineType,
    FrameType,
    FunctionType,
    GeneratorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    TracebackType,
)
from typing import Any

STANDARD_LIBRARY = os.path.dirname(os.__file__)
HEAP_TYPE, HAS_GC = 1 << 9, 1 << 14
TP_NAME_OFFSET = object.__basicsize__ + ctypes.sizeof(ctypes.c_ssize_t)
"""A type starts with the object header and a length, and then points to its name."""

MANY_ATTRIBUTES = 100
"""An object with so many may be given new ones as the program runs."""
WRAPPER_MODULES = ("weakref", "_weakrefset", "collections", "queue", "asyncio.queues")

LruCache: Any = type(lru_cache(len))
cache_info = LruCache.cache_info
ENTRY_BYTES: dict[Any, int] = {dict: 40, set: 48, frozenset: 48, list: 8, tuple: 8, deque: 8}
"""A table's average cost for each entry. Its true size moves in jumps, which would swamp a short window."""
SUSPENDED: dict[Any, str] = {GeneratorType: "gi_", CoroutineType: "cr_", AsyncGeneratorType: "ag_"}

_instance_dict = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p)(
    ("PyObject_GenericGetDict", ctypes.pythonapi)
)
_utf8_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(("PyUnicode_AsUTF8", ctypes.pythonapi))


def of_type(cls: type, slot: str) -> Any:
    return type.__dict__[slot].__get__(cls)


def of_exact_type(objects: list[Any], cls: type) -> list[Any]:
    return list(compress(objects, map(is_, map(type, objects), repeat(cls))))


def lineage(cls: type) -> tuple[type, ...]:
    """A C type that was never made ready has no ancestors on record."""
    return of_type(cls, "__mro__") or (object,)


def is_a(cls: type, *bases: Any) -> bool:
    for ancestor in lineage(cls):  # `in` would call a metaclass's __eq__
        for base in bases:
            if ancestor is base:
                return True
    return False


def class_namespace(cls: type) -> dict[str, Any]:
    namespace: dict[str, Any] = gc.get_referents(of_type(cls, "__dict__"))[0]
    return namespace


def namespace(instance: object) -> dict[str, Any]:
    """Only for an instance whose type has a `__dictoffset__`."""
    found: dict[str, Any] = _instance_dict(id(instance), None)
    return found


def namespaces(instances: list[Any]) -> list[dict[str, Any]]:
    return list(map(_instance_dict, map(id, instances), repeat(None)))


def attribute_table(instance: object) -> dict[str, Any] | None:
    """Its namespace, if that is a container: it has many names, and more than the object has items."""
    cls, length = type(instance), length_of(type(instance))
    if is_a(cls, type):
        table = class_namespace(instance)  # type: ignore[arg-type]
    else:
        table = namespace(instance) if of_type(cls, "__dictoffset__") else {}
    return table if dict.__len__(table) >= max(MANY_ATTRIBUTES, length(instance) if length else 0) else None


def members(cls: type) -> Iterator[tuple[str, Any, bool]]:
    """Each slot's name and descriptor, and whether Python code declared it."""
    for ancestor in lineage(cls):
        names = class_namespace(ancestor)
        for name, value in list(names.items()):
            if type(value) is MemberDescriptorType and value.__objclass__ is ancestor:
                yield name, value, "__slots__" in names


def attributes(instance: object) -> dict[str, Any]:
    cls = type(instance)
    if is_a(cls, type):
        return class_namespace(instance)  # type: ignore[arg-type]
    found = dict(dict.items(namespace(instance))) if of_type(cls, "__dictoffset__") else {}
    for name, member, _ in members(cls):
        found[name] = slot_value(member, instance)
    return found


def slot_value(member: Any, instance: object) -> Any:
    try:
        return member.__get__(instance)
    except (AttributeError, ValueError):  # an unset slot, or an empty cell
        return None


def module_of(cls: type) -> str:
    name = of_type(cls, "__module__") if not of_type(cls, "__flags__") & HEAP_TYPE else None
    name = name or class_namespace(cls).get("__module__")
    return name if type(name) is str else ""


def file_of(module_name: str) -> str:
    module = sys.modules.get(module_name)
    file = namespace(module).get("__file__") if is_a(type(module), type(sys)) else None
    return file if type(file) is str else ""


def is_native_module(name: str) -> bool:
    """Not `builtins`, which is also the module of whatever `exec` defines."""
    return file_of(name).endswith(".so") or (name in sys.builtin_module_names and name != "builtins")


def is_named_in_python(cls: type) -> bool:
    """Only then is its C name the very text of its `__name__`. A type written in C has a copy."""
    if not of_type(cls, "__flags__") & HEAP_TYPE or is_native_module(module_of(cls)):
        return False
    c_name = ctypes.c_void_p.from_address(id(cls) + TP_NAME_OFFSET).value
    return bool(c_name == _utf8_address(id(of_type(cls, "__name__"))))


def is_standard_file(filename: str) -> bool:
    inside = filename.startswith(STANDARD_LIBRARY) and "-packages" not in filename
    return inside or filename.startswith("<frozen")


def is_standard(cls: type) -> bool:
    name = module_of(cls).partition(".")[0]
    return name in sys.builtin_module_names or is_standard_file(file_of(name))


def is_native(cls: type) -> bool:
    """Some ancestor is written in C, outside the standard library."""

    def in_c(ancestor: type) -> bool:
        names = class_namespace(ancestor)
        made_in_c = type(names.get("__new__")) is BuiltinFunctionType
        return made_in_c or not of_type(ancestor, "__flags__") & HEAP_TYPE

    return any(in_c(each) and not is_standard(each) for each in lineage(cls))


def native_sizeof(cls: type) -> Callable[[Any], int]:
    found = (class_namespace(ancestor).get("__sizeof__") for ancestor in lineage(cls))
    return next(method for method in found if type(method) is MethodDescriptorType)


def is_context_table(cls: type) -> bool:
    return of_type(cls, "__name__").startswith("hamt") and module_of(cls) == "builtins"


def context_table(context: object) -> list[object]:
    """The nodes of the trie in which a context keeps its variables."""
    nodes: list[object] = []
    level = [context]
    while level:
        level = [each for each in gc.get_referents(*level) if is_context_table(type(each))]
        nodes += level
    return nodes


def stream_length(base: Any, stream: object) -> int:
    try:
        return int(base.tell(stream))
    except ValueError:  # closed
        return 0


def length_of(cls: type) -> Callable[[Any], int] | None:
    """The `len` of the built-in container that `cls` is, or derives from."""
    if cls is LruCache:
        return lambda cache: int(cache_info(cache).currsize)
    for base in (*ENTRY_BYTES, bytearray, bytes, str, array):
        if is_a(cls, base):
            return base.__len__
    return next((partial(stream_length, base) for base in (io.BytesIO, io.StringIO) if is_a(cls, base)), None)


def role_of(cls: type) -> str:
    def loaded(module: str, *names: str) -> list[Any]:
        return [getattr(sys.modules.get(module), name, None) for name in names]

    roles: dict[str, list[Any]] = {
        "class": [type],
        "function": [FunctionType, MethodType, BuiltinFunctionType, partial],
        "frame": [FrameType, *SUSPENDED],
        "traceback": [TracebackType],
        "buffer": [bytearray, bytes, str, array, io.BytesIO, io.StringIO],
        "cache": [LruCache],
        "task": loaded("asyncio.tasks", "Task", "_PyTask") + loaded("greenlet", "greenlet"),
        "socket": loaded("_socket", "socket"),
        "timer": loaded("asyncio", "TimerHandle"),
        "thread": loaded("threading", "Thread"),
        "waiter": loaded("asyncio", "Future") + loaded("_thread", "LockType"),
    }
    for role, bases in roles.items():
        if is_a(cls, *bases):
            return role
    if module_of(cls) in WRAPPER_MODULES and of_type(cls, "__dictoffset__") and not length_of(cls):
        return "wrapper"
    if is_native(cls):
        return "opaque"
    if is_context_table(cls):
        return "table"
    return "builtin" if module_of(cls) in ("builtins", "collections", "weakref") else ""


def function_name(function: Any) -> str:
    while type(function) is MethodType or type(function) is partial:
        function = function.__func__ if type(function) is MethodType else function.func
    if type(function) is FunctionType or type(function) is BuiltinFunctionType:
        return function.__qualname__
    if is_a(type(function), *SUSPENDED):
        return str(function.__qualname__)
    return str(of_type(type(function), "__name__"))


@contextmanager
def undisturbed() -> Iterator[None]:
    """No collection, and other threads seldom get a turn."""
    interval, collecting = sys.getswitchinterval(), gc.isenabled()
    gc.disable()
    sys.setswitchinterval(1.0)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        if collecting:
            gc.enable()
