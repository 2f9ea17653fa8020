"""One growing holder: the containers that stand at its path."""

from __future__ import annotations

import opcode
from collections.abc import Callable
from types import FrameType
from typing import Any

from ..heap import introspect as look
from ..stacks import Place, stack_of
from .cuts import Cut, EntriesCut, LinkCut, shorten
from .facts import cached_method, class_names, enforced_bound, fields_of, numbers_in
from .places import Slot, last_link, slot_holding, slot_of, through_attributes
from .survivors import Survivors

MOST_TRACED_CONTAINERS = 8
"""Of one holder. Each is measured after every line that runs."""
RAISE = opcode.opmap["RAISE_VARARGS"]


class WatchedContainer:
    """Whatever stands at one place, as long as it keeps its type."""

    def __init__(self, slot: Slot, length_of: Callable[[Any], int]) -> None:
        self.slot, self.get, self.length_of, self.cls = slot, slot.get, length_of, type(slot.get())
        self.first_length = self.length()

    def length(self) -> int:
        container = self.get()
        return self.length_of(container) if type(container) is self.cls else 0

    def trim(self) -> None:
        """Drops what it has gained since it was first seen. This changes the program."""
        shorten(self.slot, self.first_length)


class Holder:
    def __init__(self, watch: dict[str, Any], objects: dict[int, Any]) -> None:
        label, owner, self.links = watch["label"], objects.get(watch["owner"]), watch["links"]
        found = (slot_of(objects[address], label) for address in watch["addresses"] if address in objects)
        self.slots = [slot for slot in found if slot]
        if len(self.slots) == 1 and label is None and owner is not None:
            named = slot_holding(owner, self.slots[0].get(), watch["attribute"])
            # To hold the head of a chain here would keep alive all that the program drops from it.
            self.slots = [named] if named else [] if self.links else self.slots
        if label is None and not self.links:
            self.slots = list(map(through_attributes, self.slots))
        lengths = [] if self.links else [(slot, look.length_of(type(slot.get()))) for slot in self.slots]
        self.containers = [WatchedContainer(slot, length) for slot, length in lengths if length]
        self.raised = set(watch["addresses"]) if label == ".__traceback__" else set()
        """Exceptions, whose traceback grows where they are raised, but is set only where they are caught."""
        self.stores: Survivors[tuple[Place, ...]] = Survivors()
        self.has_stored = False
        self.first_raise: tuple[Place, ...] = ()
        self.surroundings = [owner, *(each.get() for each in self.containers[:1])]
        self.variables: dict[str, float] = {}

    def length(self) -> int:
        return sum(each.length() for each in self.containers)

    def state(self) -> int:
        """Rises when a container gains an entry, and merely changes when a link is replaced."""
        if self.containers:
            return sum([each.length() for each in self.containers[:MOST_TRACED_CONTAINERS]])
        return 0 if self.raised else sum([id(slot.get()) for slot in self.slots[:MOST_TRACED_CONTAINERS]])

    def record(self, frame: FrameType, line: int) -> None:
        if not self.has_stored:
            self.has_stored = True
            self.variables = {**numbers_in(frame.f_globals), **numbers_in(frame.f_locals)}
            if frame.f_code.co_argcount and "self" in frame.f_locals:
                self.surroundings.insert(0, frame.f_locals["self"])
        self.stores.on_store(stack_of(frame, line), self.traced_containers())

    def traced_containers(self) -> list[Any]:
        return [each.get() for each in self.containers[:MOST_TRACED_CONTAINERS]]

    def record_exception(self, frame: FrameType) -> None:
        """It is seen in every frame that it unwinds. The first `raise` is its origin: the rest pass it on."""
        self.record(frame, frame.f_lineno)
        if frame.f_code.co_code[frame.f_lasti] == RAISE and not self.first_raise:
            self.first_raise = stack_of(frame, frame.f_lineno)

    def cuts(self) -> list[Cut]:
        """Each marks the present."""
        if self.containers:
            return [EntriesCut(each.slot, each.length) for each in self.containers]
        slots = [last_link(slot.get(), self.links) if self.links else slot for slot in self.slots]
        return [LinkCut(slot) for slot in slots if slot and slot.set]

    def report(self) -> dict[str, Any]:
        surroundings, self.surroundings = self.surroundings, []  # they must not outlive the program's use
        stores = sorted(self.stores.counts.items(), key=lambda pair: (-pair[1], -len(pair[0])))
        container = self.containers[0].get() if self.containers else None
        return {
            "stack": self.first_raise or (stores[0][0] if stores else ()),
            "stores": stores if self.containers else [],
            "containers": len(self.containers),
            "first_entries": sum(each.first_length for each in self.containers),
            "entries": self.length() if self.containers else None,
            "enforced": enforced_bound(container),
            "method": cached_method(container),
            "variables": self.variables,
            "fields": {name: value for each in surroundings for name, value in fields_of(each).items()},
            "classes": [name for each in surroundings for name in class_names(each)],
        }
