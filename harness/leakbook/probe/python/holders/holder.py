"""One growing holder: the containers that stand at its path."""

from __future__ import annotations

from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from functools import partial
from types import CellType, FrameType, FunctionType
from typing import Any

from ..heap import introspect as look
from ..stacks import Place, stack_of
from .facts import class_names, enforced_bound, fields_of, numbers_in

MOST_TRACED_CONTAINERS = 8
"""Of one holder. Each is measured after every line that runs."""
POP_NEWEST: dict[type, Callable[[Any], object]] = {
    OrderedDict: OrderedDict.popitem,
    dict: dict.popitem,
    list: list.pop,
    deque: deque.pop,
    set: set.pop,
}

Getter = Callable[[], Any]


def getter(owner: Any, label: str | None) -> Getter | None:
    """Reads what `owner` holds as `label` now, for a holder that is replaced as it grows."""
    cls = type(owner)
    if label is None:
        return lambda: owner
    if label == ".__traceback__" and look.is_a(cls, BaseException):
        return partial(vars(BaseException)["__traceback__"].__get__, owner)
    if label.startswith("closure ") and cls is FunctionType:
        cell = owner.__closure__[owner.__code__.co_freevars.index(label.partition(" ")[2])]
        return partial(look.slot_value, vars(CellType)["cell_contents"], cell)
    if label.startswith("['") and look.is_a(cls, dict):
        return partial(dict.get, owner, label[2:-2])
    if label.startswith("."):
        for name, member, _ in look.members(cls):
            if name == label[1:]:
                return partial(look.slot_value, member, owner)
        if look.is_a(cls, type):
            return partial(look.class_namespace(owner).get, label[1:])
        if look.of_type(cls, "__dictoffset__"):
            return partial(dict.get, look.namespace(owner), label[1:])
    return None


def through_owner(owner: Any, get: Getter, attribute: str) -> Getter:
    """A container may be copied or rebuilt under the same name, and it is the name that leaks."""
    labels = [f".{name}" for name, value in look.attributes(owner).items() if value is get()]
    is_closed_over = type(owner) is FunctionType and attribute in owner.__code__.co_freevars
    labels.append(f"closure {attribute}" if is_closed_over else attribute)
    found = (getter(owner, label) for label in labels)
    return next((each for each in found if each and each() is get()), get)


class WatchedContainer:
    """Whatever stands at one place, as long as it keeps its type."""

    def __init__(self, get: Getter, length_of: Callable[[Any], int]) -> None:
        self.get, self.length_of, self.cls = get, length_of, type(get())
        self.first_length = self.length()

    def length(self) -> int:
        container = self.get()
        return self.length_of(container) if type(container) is self.cls else 0

    def trim(self) -> None:
        """Drops what it has gained since it was first seen. This changes the program."""
        container = self.get()
        if self.cls is look.LruCache:
            look.LruCache.cache_clear(container)
        pop = next((pop for base, pop in POP_NEWEST.items() if look.is_a(self.cls, base)), None)
        while pop and self.length() > self.first_length:
            pop(container)


class Holder:
    def __init__(self, watch: dict[str, Any], objects: dict[int, Any]) -> None:
        label, owner = watch["label"], objects.get(watch["owner"])
        found = (getter(objects[address], label) for address in watch["addresses"] if address in objects)
        self.getters = [get for get in found if get]
        if len(self.getters) == 1 and label is None and owner is not None:
            self.getters = [through_owner(owner, self.getters[0], watch["attribute"])]
        lengths = [(get, look.length_of(type(get()))) for get in self.getters]
        self.containers = [WatchedContainer(get, length) for get, length in lengths if length]
        self.raised = set(watch["addresses"]) if label == ".__traceback__" else set()
        """Exceptions, whose traceback grows where they are raised, but is set only where they are caught."""
        self.stores: Counter[tuple[Place, ...]] = Counter()
        self.surroundings = [owner, *(each.get() for each in self.containers[:1])]
        self.variables: dict[str, float] = {}

    def length(self) -> int:
        return sum(each.length() for each in self.containers)

    def state(self) -> int:
        """Rises when a container gains an entry, and merely changes when a link is replaced."""
        if self.containers:
            return sum([each.length() for each in self.containers[:MOST_TRACED_CONTAINERS]])
        return 0 if self.raised else sum([id(get()) for get in self.getters[:MOST_TRACED_CONTAINERS]])

    def record(self, frame: FrameType, line: int) -> None:
        if not self.stores:
            self.variables = {**numbers_in(frame.f_globals), **numbers_in(frame.f_locals)}
            if frame.f_code.co_argcount and "self" in frame.f_locals:
                self.surroundings.insert(0, frame.f_locals["self"])
        self.stores[stack_of(frame, line)] += 1

    def report(self) -> dict[str, Any]:
        # An exception is seen in every frame that it unwinds: the raise is the deepest.
        stack = max(self.stores, key=lambda stack: (self.stores[stack], len(stack)), default=())
        surroundings, self.surroundings = self.surroundings, []  # they must not outlive the program's use
        return {
            "stack": stack,
            "containers": len(self.containers),
            "first_entries": sum(each.first_length for each in self.containers),
            "entries": self.length() if self.containers else None,
            "enforced": enforced_bound(self.containers[0].get()) if self.containers else None,
            "variables": self.variables,
            "fields": {name: value for each in surroundings for name, value in fields_of(each).items()},
            "classes": [name for each in surroundings for name in class_names(each)],
        }
