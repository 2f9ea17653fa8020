"""The snapshot as it is written: a JSON line, then raw arrays. References are addresses."""

from __future__ import annotations

import ctypes
import json
from array import array
from collections.abc import Iterable
from itertools import chain
from typing import Any

NAMED, STACK, GUESSED = range(3)

# A label is a small index into `texts`, or an address whose spare low bits say how to read it.
VALUE_OF_KEY, ATTRIBUTE, CONTEXT_VARIABLE, KEY_OF_VALUE = range(4)
UNNAMED, ANY_ITEM, WEAK_REFERENCE = range(3)

COMPILERS_NAMES = ("", "<locals>", "<lambda>", "<genexpr>", "<module>")

TYPECODES = {
    "address": "Q",
    "kind": "i",
    "size": "q",
    "entries": "q",
    "run_source": "Q",
    "run_length": "q",
    "run_rank": "b",
    "target": "Q",
    "label": "Q",
    "alias": "Q",
    "alias_of": "Q",
}


class Columns:
    """Nodes are four parallel arrays. Edges come in runs that share a source and a rank."""

    def __init__(self) -> None:
        self.arrays: dict[str, array[int]] = {name: array(code) for name, code in TYPECODES.items()}
        self.texts = {"": UNNAMED, "[*]": ANY_ITEM, "weak reference": WEAK_REFERENCE}
        self.kinds: dict[tuple[Any, ...], int] = {}

    def text(self, label: str) -> int:
        return self.texts.setdefault(label, len(self.texts))

    def kind(self, name: str, role: str, own: bool, file: str = "", line: int = 0) -> int:
        return self.kinds.setdefault((name, role, own, file, line), len(self.kinds))

    def append(self, name: str, values: Iterable[int] | int, count: int = 0) -> None:
        """A single value is repeated `count` times, which is far quicker than to iterate."""
        column = self.arrays[name]
        if isinstance(values, int):
            values = array(column.typecode, [values]) * count
        column.extend(values if isinstance(values, array) else array(column.typecode, list(values)))

    def add_nodes(
        self, nodes: list[Any], kinds: Iterable[int] | int, sizes: Iterable[int], entries: Any
    ) -> None:
        self.append("address", addresses(nodes))
        self.append("kind", kinds, len(nodes))
        self.append("size", sizes)
        self.append("entries", entries or 0, len(nodes))

    def add_edges(
        self,
        sources: Iterable[int],
        lengths: list[int],
        targets: Iterable[int],
        labels: Iterable[int] | int,
        rank: int,
    ) -> None:
        """Each source takes the next so many targets."""
        self.append("run_source", sources)
        self.append("run_length", lengths)
        self.append("run_rank", rank, len(lengths))
        self.append("target", targets)
        self.append("label", labels, sum(lengths))

    def write(self, path: str, **header: Any) -> None:
        layout = [(name, column.typecode, len(column)) for name, column in self.arrays.items()]
        header.update(layout=layout, texts=list(self.texts), kinds=list(self.kinds))
        with open(path, "wb") as file:
            file.write(json.dumps(header).encode() + b"\n")
            for column in self.arrays.values():
                column.tofile(file)


def code_names(label: str) -> list[str]:
    """The names in a label such as `task Agent.run.<locals>.poll` or `closure self`."""
    first_word, _, rest = label.partition(" ")
    if first_word not in ("task", "timer", "thread", "closure", "local", "fixture"):
        return []
    return [name for name in rest.split(".") if name not in COMPILERS_NAMES]


def addresses(objects: Iterable[Any]) -> array[int]:
    """A tuple ends with them. To copy that is several times quicker than to call `id` on each."""
    items = tuple(objects)
    return array("Q", ctypes.string_at(id(items) + tuple.__basicsize__, len(items) * tuple.__itemsize__))


def flatten(rows: Iterable[Iterable[Any]]) -> list[Any]:
    return list(chain.from_iterable(rows))
