"""A holder that a census saw grow: its length from then on, what it keeps, and where that is stored."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from ..heap import introspect as look
from ..holders.facts import cached_method, class_names, enforced_bound, fields_of, numbers_in
from ..holders.mentions import files_that_mention, is_own
from ..holders.survivors import Survivors
from ..stacks import Place, stack_of
from .census import Gain
from .entries import newest_entries, typical_entry
from .references import ANY_ITEM, cache_table, has_native_length
from .routes import Finder, Path, is_running
from .written import Vocabulary, files_of, type_name

FEWEST_ENTRIES, ENOUGH_STORES = 3, 4
MOST_TRACED_CONTAINERS = 4
MOST_TYPES = 8
PATIENCE = 30
"""Samples with no new high, after which a holder is read no more until a census names it again."""
QUEUES = ("queue", "asyncio.queues")


def shown_path(path: Path, levels: list[list[Any]], finder: Finder, words: Vocabulary) -> list[str]:
    """Without the attribute in which one of the runtime's containers keeps its table."""
    labels = [words.label(path[0])]
    for label, owners in zip(path[1:], levels):
        is_plumbing = owners and finder.shapes.of(owners[0]).role == "wrapper" and label.startswith(".")
        labels += [] if is_plumbing and label in (".data", ".queue", "._queue") else [words.label(label)]
    return labels


def home_files(levels: list[list[Any]], finder: Finder) -> list[str]:
    """Of the objects on the path, the nearest to the holder first."""
    examples = [each for level in reversed(levels) for each in (level if level is levels[0] else level[:1])]
    return list(dict.fromkeys(file for each in examples for file in files_of(each, finder.shapes.of(each))))


class Holder:
    def __init__(self, number: int, gain: Gain) -> None:
        self.number, self.path, self.type_name, self.count = (
            number,
            gain.path,
            gain.type_name,
            gain.containers,
        )
        self.stores: Survivors[tuple[bool, tuple[Place, ...]]] = Survivors()
        self.has_read_variables = False
        self.variables: dict[str, float] = {}
        self.fields: dict[str, float] = {}
        self.classes: list[str] = []
        self.first: float | None = None
        self.last = self.highest = 0.0
        self.is_traceable = True
        self.idle_samples = 0
        self.described: object = None
        self.mentions: list[str] | None = None

    @property
    def has_grown(self) -> bool:
        """And has kept most of it, as what is merely in flight does not."""
        first = self.first or 0
        return self.last - first >= max(FEWEST_ENTRIES, (self.highest - first) / 2)

    @property
    def is_dormant(self) -> bool:
        return self.idle_samples > PATIENCE and self.described is None

    @property
    def is_located(self) -> bool:
        return any(
            is_exact and count >= ENOUGH_STORES for (is_exact, _), count in list(self.stores.counts.items())
        )

    @property
    def stack(self) -> tuple[bool, tuple[Place, ...]]:
        """Whether its line is exact, and the commonest."""
        stores = dict(self.stores.counts)
        return max(stores, key=lambda each: (each[0], stores[each], len(each[1])), default=(False, ()))

    def containers(self, level: list[Any], finder: Finder) -> list[Any]:
        return [each for each in level if finder.shapes.of(each).name == self.type_name]

    def length(self, finder: Finder) -> float | None:
        """Of as many containers as it had at first."""
        if is_running(self.path):
            entries: float = len(finder.stacks(self.path[0]))
        else:
            found = self.containers(finder.levels(self.path)[-1], finder)
            lengths = [read(each) for each in found if (read := finder.shapes.of(each).length)]
            if not lengths:
                self.idle_samples += 1
                return None
            entries = sum(lengths) / len(lengths) * self.count
        self.idle_samples = 0 if entries > self.highest else self.idle_samples + 1
        self.first = entries if self.first is None else self.first
        self.last, self.highest = entries, max(self.highest, entries)
        return entries

    def traceable(self, finder: Finder) -> list[Any]:
        found = [] if is_running(self.path) else self.containers(finder.levels(self.path)[-1], finder)
        tables = (
            cache_table(each) if type(each) is look.LruCache else each
            for each in found[:MOST_TRACED_CONTAINERS]
        )
        return [each for each in tables if has_native_length(each)]

    def note_store(
        self, frame: FrameType, stack: tuple[Place, ...], is_exact: bool, containers: list[Any]
    ) -> None:
        """It runs in the program's thread. Of the frame's variables, only a closure's may be limits."""
        if is_exact and not self.has_read_variables:
            self.has_read_variables = True
            variables = dict(frame.f_locals)
            self.variables = numbers_in({name: variables.get(name) for name in frame.f_code.co_freevars})
            self.variables.update(numbers_in(frame.f_globals))
            if "self" in variables:
                self.fields, self.classes = fields_of(variables["self"]), class_names(variables["self"])
        self.stores.on_store((is_exact, stack), containers)

    def describe(self, finder: Finder, rest: Callable[[], None]) -> dict[str, Any] | None:
        levels = finder.levels(self.path)
        is_exact, stack = self.stack
        threads = [stack_of(each, each.f_lineno) for each in sys._current_frames().values()]
        if is_running(self.path):
            stacks = finder.stacks(self.path[0])
            container, entries = None, [list(each) for each in stacks[-8:] if each]
            stack = (
                tuple((each.f_code.co_name, each.f_code.co_filename, each.f_lineno) for each in stacks[-1])
                if stacks
                else ()
            )
        elif found := self.containers(levels[-1], finder):
            container = found[-1]
            entries = [entry for each in found[-8:] for entry in newest_entries(each, finder.shapes)][-8:]
        else:
            return None
        shape, owners = finder.shapes.of(container), [level[0] for level in levels if level]
        entry = typical_entry(entries, [*owners, container], finder.shapes, rest)
        homes = home_files(levels, finder)
        kept_files = (
            files_of(None, entry.kept)
            if entry and entry.kept.is_programs and entry.kept.role != "class" and not entry.kept.is_module
            else []
        )
        words = Vocabulary([*(file for _, file, _ in stack), *homes, *kept_files])
        surroundings = [*owners[-2:-1], container]
        fields = {
            **self.fields,
            **{name: each for one in surroundings for name, each in fields_of(one).items()},
        }
        classes = [*self.classes, *(name for each in surroundings for name in class_names(each))]
        if self.mentions is None:
            name = next((each[1:] for each in reversed(self.path) if each.startswith(".")), "")
            self.mentions = files_that_mention({"": name}, rest)[""]
        counts = entry.objects.most_common(MOST_TYPES) if entry else []
        return {
            "number": self.number,
            "path": shown_path(self.path, levels, finder, words),
            "inner": [ANY_ITEM, *map(words.label, entry.labels)] if entry else [],
            "kept": type_name(entry.kept if entry else shape),
            "role": "buffer" if shape.role == "buffer" else shape.role if shape.role == "cache" else "",
            "entry_role": entry.first.role if entry else "",
            "has_traceback": any(finder.shapes[each].role == "traceback" for each in entry.objects)
            if entry
            else False,
            "entry_bytes": (entry.size if entry else 0)
            + look.ENTRY_BYTES.get(shape.container or (shape.role == "cache" and dict), 1),
            "objects": {type_name(finder.shapes[each]): count for each, count in counts},
            "is_weak": bool(entry and entry.is_weak),
            "is_queue": any(
                look.module_of(each) in QUEUES for one in owners[-2:] for each in look.lineage(type(one))
            ),
            "containers": max(round(self.count), 1),
            "entries": round(self.last),
            "stack": stack,
            "is_exact": is_exact,
            "threads": list({each for each in threads if any(is_own(file) for _, file, _ in each)}),
            "homes": homes,
            "mentions": self.mentions,
            "enforced": enforced_bound(container),
            "method": cached_method(container),
            "variables": words.limits(self.variables),
            "fields": words.limits(fields),
            "classes": list(filter(words.has, classes)),
        }
