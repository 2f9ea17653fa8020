"""The heap as columns. Every runtime fills this one shape, so that analysis is written once."""

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, fields, replace
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from leakbook.model.results import Stack

Column = NDArray[Any]
"""Index at most two deep in one expression: mypy tries every overload at each level, which takes minutes."""

ROOT = 0
UNNAMED = 0
ANY_ITEM = "[*]"
RUNTIME_BLOCK = "PyMem_Malloc"
"""The kind of a block from the runtime's own allocator. An extension may use that too."""
ENGINE = "engine"
"""Among `mechanisms`, for a root under which the runtime keeps its own books."""

Role = Literal[
    "",
    "builtin",  # a value or container of the language itself, which says little about the program
    "buffer",
    "function",
    "class",
    "frame",
    "traceback",
    "task",
    "timer",
    "thread",
    "waiter",  # what a task or thread blocks on
    "cache",
    "wrapper",  # one of the runtime's own containers, which keeps its table in an attribute
    "WebAssembly memory",
    "socket",
    "probe",  # leakbook's own
    "table",  # part of a container that is copied where an entry is stored
    "opaque",  # native: it may hold references that the collector cannot see
    "block",  # memory that is no object
]


class Rank(IntEnum):
    """An object's path uses the lowest rank that reaches it."""

    NAMED = 0
    STACK = 1
    GUESSED = 2
    WEAK_KEYED = 3


@dataclass(frozen=True)
class Kind:
    """A type. Frames have one kind for each function, which `file` and `line` locate.

    For a Python class, `file` is its module's.
    """

    name: str
    role: Role = ""
    own: bool = False
    """Defined outside the runtime's own library."""
    file: str = ""
    line: int = 0


@dataclass(frozen=True)
class HeapGraph:
    """Node 0 is the root. Of parallel edges, the first gives the name.

    A label reads as it does in source (`.name`, `['key']`, `[*]`, `closure name`, `local name`), and is
    empty (label 0) where the reference has no name. Labels hold no heap values.
    """

    kinds: tuple[Kind, ...]
    labels: tuple[str, ...]
    stacks: tuple[Stack, ...]

    address: Column
    kind: Column
    size: Column
    """Estimated bytes, smooth in the number of entries, so that two snapshots can be subtracted."""
    entries: Column
    traced: Column
    """Bytes that the profiler saw allocated since the snapshot before, or 0."""
    stack: Column
    """Index into `stacks`, or -1."""
    hidden: Column
    """Known from the profiler alone, so absent from the snapshot before even if it existed."""

    source: Column
    target: Column
    label: Column
    rank: Column

    mechanisms: Mapping[str, str] = field(default_factory=dict)
    """The kind of leak that each of the runtime's own labels implies for a holder. It is not saved."""
    processes: int = 1
    """Whose heaps are merged here. What each does once, it shows that many times."""

    def __len__(self) -> int:
        return len(self.address)

    def has_role(self, *roles: Role) -> Column:
        wanted: Column = np.array([kind.role in roles for kind in self.kinds])[self.kind]
        return wanted

    def kind_of(self, node: int) -> Kind:
        kind: Kind = self.kinds[self.kind[node]]
        return kind

    def with_edges(self, source: Column, target: Column, rank: Rank) -> HeapGraph:
        return replace(
            self,
            source=np.append(self.source, source.astype(self.source.dtype)),
            target=np.append(self.target, target.astype(self.target.dtype)),
            label=np.append(self.label, np.full(len(source), UNNAMED, self.label.dtype)),
            rank=np.append(self.rank, np.full(len(source), rank, self.rank.dtype)),
        )

    def save(self, path: Path) -> None:
        """Stacks are left out: the findings keep the ones they cite."""
        columns = {each.name: getattr(self, each.name) for each in fields(self) if each.type is Column}
        kinds = [astuple(kind) for kind in self.kinds]
        names = {"kinds": kinds, "labels": self.labels}
        np.savez(path, names=np.frombuffer(json.dumps(names).encode(), np.uint8), **columns)

    @classmethod
    def load(cls, path: Path) -> HeapGraph:
        with np.load(path) as saved:
            columns = dict(saved)
        names = json.loads(columns.pop("names").tobytes())
        columns["stack"][:] = -1
        kinds = tuple(Kind(*kind) for kind in names["kinds"])
        return cls(kinds, tuple(names["labels"]), (), **columns)


def lookup(ordered: Column, wanted: Column) -> Column:
    """The position of each wanted value in a sorted column, or -1."""
    if not len(ordered):
        return np.full(len(wanted), -1, np.int32)
    position = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1).astype(np.int32)
    position[ordered[position] != wanted] = -1
    return position
