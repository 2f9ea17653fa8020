"""What one entry of a container keeps alive, judged from its newest entries."""

from __future__ import annotations

import weakref
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from ..heap import introspect as look
from .references import ANY_ITEM, Shape, Shapes

COMPARED = 8
MOST_OBJECTS = 2000
"""Of one entry."""
ITEMS_READ = 32
NEAR = 2
"""A weak reference this few steps into an entry may be what removes it."""


class Entry(NamedTuple):
    size: float
    objects: Counter[int]
    """By the address of the type."""
    first: Shape
    """Of the entry itself."""
    kept: Shape
    """The nearest of the program's own types, or else the first."""
    labels: tuple[str, ...]
    """From the entry to that."""
    is_weak: bool


def newest_entries(container: Any, shapes: Shapes) -> list[list[Any]]:
    """Each as a value, or a value and its key."""
    shape = shapes.of(container)
    if shape.container is dict:
        pairs = reversed(dict.items(container))
        return [[value, key] for (key, value), _ in zip(pairs, range(COMPARED))]
    items = [each for label, each in shape.items(container, 2 * COMPARED) if label == ANY_ITEM]
    if shape.role == "cache":  # its keys follow its values
        half = len(items) // 2
        return list(map(list, zip(items[:half], items[half:])))[-COMPARED:]
    return [[each] for each in items[-COMPARED:]]


def typical_entry(
    entries: list[list[Any]], owners: list[Any], shapes: Shapes, rest: Callable[[], None]
) -> Entry | None:
    """What two entries both reach is shared. The first is walked only to find that."""
    seen = {id(each) for each in (*owners, *(part for entry in entries for part in entry))}
    walked = []
    for entry in entries:
        with suppress(RuntimeError):  # another thread changed it in mid-reading
            walked.append(walk(entry, seen, shapes, rest))
    own = sorted(walked[1:] or walked, key=lambda entry: entry.size)
    return own[len(own) // 2] if own else None


def walk(entry: list[Any], seen: set[int], shapes: Shapes, rest: Callable[[], None]) -> Entry:
    pending: deque[tuple[Any, tuple[str, ...], float]] = deque((each, (), 1) for each in entry)
    size, objects, is_weak = 0.0, Counter[int](), False
    first, kept = shapes.of(entry[0]), None
    for count in range(MOST_OBJECTS):
        if not pending:
            break
        instance, labels, weight = pending.popleft()
        shape = shapes.of(instance)
        if labels and (shape.is_module or shape.role == "class"):
            continue
        size += shape.size(instance) * weight
        objects[id(shape.cls)] += round(weight)
        is_weak |= len(labels) <= NEAR and look.is_a(shape.cls, weakref.ref)
        if shape.is_programs and not kept:
            kept = shape, labels
        length = shape.length(instance) if shape.length and shape.container else 0
        items = shape.items(instance, ITEMS_READ) if length else []
        for references, share in ((shape.parts(instance), 1), (items, max(length / ITEMS_READ, 1))):
            for label, target in references:
                if id(target) not in seen and target is not None:
                    seen.add(id(target))
                    pending.append((target, (*labels, label), weight * share))
        if not count % ITEMS_READ:
            rest()
    return Entry(size, objects, first, *(kept or (first, ())), is_weak)
