"""The graph while a walk builds it: which objects were seen, which wait to be read, and their references."""

from __future__ import annotations

import contextvars
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import compress, islice, repeat
from operator import not_
from typing import Any

from . import columns
from .bulk import Bulk
from .columns import NAMED, Columns, addresses, flatten
from .introspect import MANY_ATTRIBUTES, context_table

MANY_VARIABLES = 32
"""A program declares a few context variables. This many means that it makes them as it runs."""


class GraphBuilder:
    """Readers report references here. Each target that is new is queued, by type, for the next wave."""

    def __init__(self, bulk: Bulk | None) -> None:
        self.bulk = bulk
        self.left_out = False
        """Whether part of a large container was skipped."""
        self.columns = Columns()
        self.seen: set[int] = {id(None)}
        self.pending: defaultdict[int, list[Any]] = defaultdict(list)
        self.absorbed: list[Any] = []
        self.ignored: set[int] = {id(None)}
        """No reference to one of these is of use, nor is its name."""
        self.keys: list[Any] = []
        """Of the dictionaries that were read."""
        self.names: dict[int, Any] = {}
        """Attribute and context variable names, by tagged address."""
        self.declared: set[str] = set()
        """The globals, class attributes and slots of Python code, which `setattr` may have made up."""
        self.native_names: set[str] = set()
        """Those that C code declares."""

    def enqueue(self, objects: Iterable[Any]) -> None:
        seen, pending = self.seen, self.pending
        for each in objects:
            if (address := id(each)) not in seen:
                seen.add(address)
                pending[id(type(each))].append(each)

    def ignore(self, objects: Iterable[Any]) -> None:
        self.ignored.update(map(id, objects))
        self.seen.update(self.ignored)

    def link(self, source: int, targets: list[Any], labels: Iterable[int] | int, rank: int = NAMED) -> None:
        if targets:
            self.link_rows([source], [len(targets)], targets, labels, rank)

    def link_rows(
        self,
        sources: Iterable[int],
        lengths: list[int],
        targets: list[Any],
        labels: Iterable[int] | int,
        rank: int = NAMED,
    ) -> None:
        self.columns.add_edges(sources, lengths, addresses(targets), labels, rank)
        self.enqueue(targets)

    def link_named(self, source: int, pairs: list[tuple[Any, Any]], tag: int = columns.ATTRIBUTE) -> None:
        labels = [id(name) | tag for name, _ in pairs]
        self.names.update(zip(labels, [name for name, _ in pairs]))
        self.link(source, [value for _, value in pairs], labels)

    def link_namespaces(self, owners: list[Any], tables: list[Any]) -> list[Any]:
        """Gives the names of the attributes that were linked."""
        rows = list(map(tuple, map(dict.items, tables)))
        pairs = flatten(flatten(rows))
        wanted = list(map(not_, map(self.ignored.__contains__, map(id, pairs[1::2]))))
        names, values = list(compress(pairs[::2], wanted)), list(compress(pairs[1::2], wanted))
        lengths = list(map(sum, map(islice, repeat(iter(wanted)), map(len, rows))))
        labels = list(map(columns.ATTRIBUTE.__or__, map(id, names)))
        self.names.update(zip(labels, names))
        self.link_rows(addresses(owners), lengths, values, labels)
        for owner, row in compress(zip(owners, rows), map(MANY_ATTRIBUTES.__le__, lengths)):
            self.link(id(owner), [name for name, _ in row], self.columns.text(".*"))
        return names

    def link_context(self, source: int, context: contextvars.Context) -> None:
        pairs = [(variable.name, value) for variable, value in context.items()]
        if len(pairs) >= MANY_VARIABLES:  # the variables themselves pile up, and so does their table
            names = {id(name): name for name, _ in pairs}
            commonest = names[Counter(id(name) for name, _ in pairs).most_common(1)[0][0]]
            pairs += [(variable.name, variable) for variable in context]
            pairs += [(commonest, part) for part in context_table(context)]
        self.link_named(source, pairs, columns.CONTEXT_VARIABLE)

    def absorb(self, part: object, into: object) -> None:
        """Counts an object's dict, frame or cell as no object of its own."""
        if id(part) not in self.seen:
            self.seen.add(id(part))
            self.absorbed.append(part)  # or its address could be used again during the walk
            self.columns.arrays["alias"].append(id(part))
            self.columns.arrays["alias_of"].append(id(into))

    def absorb_all(self, parts: list[Any], owners: list[Any]) -> None:
        unseen = list(map(not_, map(self.seen.__contains__, map(id, parts))))
        parts = list(compress(parts, unseen))
        self.seen.update(map(id, parts))
        self.absorbed += parts
        self.columns.arrays["alias"].extend(addresses(parts))
        self.columns.arrays["alias_of"].extend(addresses(compress(owners, unseen)))
