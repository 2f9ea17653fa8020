"""Reads and writes what an object holds under a label, without running any of its code."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import CellType, FunctionType
from typing import Any, NamedTuple

from ..heap import introspect as look


class Slot(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], object] | None = None


def slot_of(owner: Any, label: str | None) -> Slot | None:
    """Where `owner` keeps `label`, for a holder that is replaced as it grows. With no label, the owner."""
    cls = type(owner)
    if label is None:
        return Slot(lambda: owner)
    if label == ".__traceback__" and look.is_a(cls, BaseException):
        return described(vars(BaseException)["__traceback__"], owner)
    if label.startswith("closure ") and cls is FunctionType:
        cell = owner.__closure__[owner.__code__.co_freevars.index(label.partition(" ")[2])]
        return described(vars(CellType)["cell_contents"], cell)
    if label.startswith("['") and look.is_a(cls, dict):
        return keyed(owner, label[2:-2])
    if label.startswith("."):
        for name, member, _ in look.members(cls):
            if name == label[1:]:
                return described(member, owner)
        if look.is_a(cls, type):
            in_class = keyed(look.class_namespace(owner), label[1:])
            return Slot(in_class.get, partial(type.__setattr__, owner, label[1:]))
        if look.of_type(cls, "__dictoffset__"):
            return keyed(look.namespace(owner), label[1:])
    return None


def described(descriptor: Any, owner: object) -> Slot:
    return Slot(partial(look.slot_value, descriptor, owner), partial(descriptor.__set__, owner))


def keyed(table: dict[str, Any], key: str) -> Slot:
    return Slot(partial(dict.get, table, key), partial(dict.__setitem__, table, key))


def slot_holding(owner: Any, held: object, attribute: str) -> Slot | None:
    """A container may be copied or rebuilt under the same name, and it is the name that leaks."""
    labels = [f".{name}" for name, value in look.attributes(owner).items() if value is held]
    is_closed_over = type(owner) is FunctionType and attribute in owner.__code__.co_freevars
    labels.append(f"closure {attribute}" if is_closed_over else attribute)
    found = (slot_of(owner, label) for label in labels)
    return next((each for each in found if each and each.get() is held), None)


def through_attributes(slot: Slot) -> Slot:
    """Where an object grows by attributes, its namespace is the container."""
    table = look.attribute_table(slot.get())
    return slot if table is None else Slot(lambda: table)


def last_link(head: object, labels: list[str]) -> Slot | None:
    """The slot that the next link will take, at the end of a chain whose links repeat these labels."""
    seen = set()
    while id(head) not in seen:
        seen.add(id(head))
        for label in labels:
            if not (slot := slot_of(head, label)) or (following := slot.get()) is None:
                return slot
            head = following
    return None
