"""Finds the functions that can hold no growth. With their code, they are half of what imports leave."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from .introspect import namespace

CLASS_CELLS = frozenset(("__class__", "__classdict__", "__conditional_annotations__"))
"""A method's closure may have these, which lead back to its class or module."""
CONSTANTS = frozenset(map(id, (type(None), bool, int, float, str, bytes, type)))


def is_constant(values: Any) -> bool:
    return not values or CONSTANTS.issuperset(map(id, map(type, values)))


def inert_functions(functions: list[FunctionType], young: list[Any]) -> Iterator[FunctionType]:
    """Old ones with a module's globals, and with no state: no closure, attribute or mutable default."""
    modules = {id(namespace(each)) for each in list(sys.modules.values()) if type(each) is ModuleType}
    new = set(map(id, young))
    for function in functions:
        if (
            id(function.__globals__) in modules
            and id(function) not in new
            and CLASS_CELLS.issuperset(function.__code__.co_freevars)
            and is_constant(function.__defaults__)
            and is_constant(function.__kwdefaults__ and function.__kwdefaults__.values())
            and not function.__dict__
        ):
            yield function
