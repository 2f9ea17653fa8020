"""What a container and its surroundings say about a limit. leakbook sets these facts against the source."""

from __future__ import annotations

from collections import deque
from types import FunctionType
from typing import Any

from ..heap import introspect as look
from ..stacks import Place


def enforced_bound(container: Any) -> int | None:
    """The most entries that the container's own type lets it hold."""
    if type(container) is look.LruCache:
        return look.cache_info(container).maxsize or None
    if look.is_a(type(container), deque):
        return vars(deque)["maxlen"].__get__(container) or None
    return None


def cached_method(container: Any) -> Place | None:
    """Where the method is declared, if this is a cache that has its `self` in every key."""
    function = look.namespace(container).get("__wrapped__") if type(container) is look.LruCache else None
    if type(function) is not FunctionType:
        return None
    code = function.__code__
    takes_self = code.co_varnames[: code.co_argcount][:1] == ("self",)
    return (code.co_name, code.co_filename, code.co_firstlineno) if takes_self else None


def numbers_in(names: dict[Any, Any]) -> dict[str, float]:
    """None, False and infinity read as 0, which is no limit."""
    return {
        name: float(value) if value and abs(value) < 2**63 else 0.0
        for name, value in list(names.items())
        if type(name) is str and (value is None or is_number(value))
    }


def is_number(value: object) -> bool:
    return type(value) is int or type(value) is float or type(value) is bool


def fields_of(instance: object) -> dict[str, float]:
    """Its numbers, over those of its classes."""
    fields: dict[str, float] = {}
    for ancestor in reversed(look.lineage(type(instance))):
        fields.update(numbers_in(look.class_namespace(ancestor)))
    return {**fields, **numbers_in(look.attributes(instance))}


def class_names(instance: object) -> list[str]:
    cls: Any = instance if look.is_a(type(instance), type) else type(instance)
    return [look.of_type(ancestor, "__name__") for ancestor in look.lineage(cls)]
