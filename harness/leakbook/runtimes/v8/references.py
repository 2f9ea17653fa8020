"""Names and ranks each reference as the source would have it."""

import re
from collections.abc import Callable
from itertools import compress
from typing import Literal

import numpy as np

from leakbook.model.graph import ANY_ITEM, ROOT, UNNAMED, Column, Rank
from leakbook.runtimes.v8.dump import NOWHERE, Dump, marked
from leakbook.runtimes.v8.scripts import Scripts

DROPPED = max(Rank) + 1
ANY_PROPERTY = ".*"
IDENTIFIER = re.compile(r"#?[A-Za-z_$][\w$]*")
LONGEST_KEY = 60
"""A longer one would not fit in a line of a finding."""
SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
ENGINE_TYPES = ("code", "object shape")
NATIVE, REACTIONS, INTERNALS = "native code", "[[reactions]]", "V8 internals"
WEAK_TABLES = ("(Internalized strings)", "(External strings)", "(Retain maps)")
NATIVE_HOLDERS = ("(Global handles)", "(Traced handles)", "(Eternal handles)", "(Micro tasks)")


def as_property(name: str) -> str:
    if symbol := re.fullmatch(r"<symbol ?(.*)>", name):
        return f"[{symbol[1] or 'symbol'}]"
    name = re.sub(r"^[gs]et (?=[\w$]+$)", "", name)
    return f".{name}" if IDENTIFIER.fullmatch(name) else as_key(name)


def as_key(name: str) -> str:
    return f"[{name!r}]" if len(name) <= LONGEST_KEY and not name.isdecimal() else ANY_ITEM


class References:
    """A label and a rank for each of the dump's edges, and the edges that we add from the root.

    The label is how source code would follow the reference. The rank says how much it tells a reader: an
    object's path takes V8's own references only if nothing else leads to it, and never a DROPPED one.
    """

    def __init__(self, dump: Dump, scripts: Scripts) -> None:
        self.dump, self.scripts = dump, scripts
        self.labels = {"": UNNAMED}
        self.label = np.zeros(len(dump.target), np.int32)
        self.rank = np.zeros(len(dump.target), np.int8)
        self.added: list[tuple[int, int, int]] = []
        self.properties = np.flatnonzero(dump.edges_of_type("property"))
        self.name_all()
        self.name_block_variables()
        self.rank_all()

    def number(self, label: str) -> int:
        return self.labels.setdefault(label, len(self.labels))

    def add(self, source: int, target: int, label: str) -> None:
        self.added.append((source, target, self.number(label)))

    def spell(self, names: Column, wording: Callable[[str], str]) -> Column:
        """The label for each of these strings."""
        strings = self.dump.strings
        used = np.flatnonzero(marked(len(strings), names))
        numbers = np.zeros(len(strings), np.int32)
        numbers[used] = [self.number(wording(strings[position])) for position in used.tolist()]
        labels: Column = numbers[names]
        return labels

    def as_variable(self, name: str) -> str:
        return "closure variable" if name in self.scripts.generated_words else f"closure {name}"

    def is_written(self, names: Column) -> Column:
        """Whether each is in the program's source. Any other is a value, which no report may show."""
        strings, written = self.dump.strings, self.scripts.literals.copy()
        unknown = np.flatnonzero(marked(len(strings), names) & ~written).tolist()
        texts = list(map(strings.__getitem__, unknown))
        written[list(compress(unknown, map(self.scripts.words.__contains__, texts)))] = True
        for position, text in zip(unknown, texts, strict=True):
            if text.startswith(("#", "<symbol", "get ", "set ")):
                name = text.removesuffix(">").partition(" ")[2] or text[1:]
                written[position] = name in self.scripts.words or name in self.scripts.spelled_out
        found: Column = written[names]
        return found

    def name_all(self) -> None:
        dump, label, properties = self.dump, self.label, self.properties
        is_object = dump.of_type("object", "closure")
        label[dump.edges_of_type("element") & is_object[dump.source]] = self.number(ANY_ITEM)
        variables = np.flatnonzero(dump.edges_of_type("context"))
        label[variables] = self.spell(dump.edge_name[variables], self.as_variable)

        names = dump.edge_name[properties]
        shown = self.is_written(names)
        label[properties] = self.number(ANY_PROPERTY)
        label[properties[shown]] = self.spell(names[shown], as_property)

        label[dump.edges_called("bound_this")] = self.number("bound this")
        reactions = dump.called("system / PromiseReaction", types=("hidden", "native"))
        from_promises = dump.edges_from(np.flatnonzero(dump.called("Promise")))
        label[from_promises[reactions[dump.target[from_promises]]]] = self.number(REACTIONS)

    def name_block_variables(self) -> None:
        """V8 names a function's variables but not a block's. If each holds an object, their order tells."""
        dump = self.dump
        edges = dump.edges_from(np.flatnonzero(dump.is_scope))
        edges = dump.leading_to(~dump.is_bookkeeping, edges[dump.edges_of_type("hidden")[edges]])
        self.label[edges] = self.number("closure variable")
        scope = dump.source[edges]
        info = dump.field("scope_info")[scope]
        names = dump.edges_from(np.unique(info[info != NOWHERE]))
        names = dump.leading_to(dump.is_string, names[dump.edges_of_type("hidden")[names]])
        first_name, last_name = (dump.source[names].searchsorted(info, side) for side in SIDES)
        first, last = (scope.searchsorted(scope, side) for side in SIDES)
        known = np.flatnonzero(last - first == last_name - first_name)
        naming = names[first_name[known] + known - first[known]]
        texts = dump.name[dump.target[naming]]
        self.label[edges[known]] = self.spell(texts, self.as_variable)

    def rank_all(self) -> None:
        dump, rank = self.dump, self.rank
        source, target = dump.source, dump.target
        is_engine = dump.of_type(*ENGINE_TYPES) | dump.called_like("system / NativeContext")
        to_engine = is_engine[target]
        to_engine[dump.edges_called("map")] = True
        to_engine[dump.edges_called("__proto__", kind="property")] = True
        rank += (to_engine | is_engine[source]) * np.int8(Rank.GUESSED)

        self.rank_roots()

        weak = dump.edges_of_type("weak")
        rank[weak] = DROPPED
        # Every object points to its shape and prototype. The oldest speaks for them all.
        is_value = dump.of_type("object", "closure", "string", "concatenated string")
        shared = np.flatnonzero(to_engine & ~weak & is_value[source])
        age, oldest = dump.id[source[shared]], np.full(len(dump), np.iinfo(np.uint32).max, np.uint32)
        np.minimum.at(oldest, shapes := target[shared], age)
        rank[shared.compress(age != oldest[shapes])] = DROPPED

    def rank_roots(self) -> None:
        """V8's own roots come last, and before them the handles by which native code holds an object."""
        dump = self.dump
        self.rank[dump.edges_from(np.flatnonzero(dump.of_type("synthetic")))] = Rank.GUESSED
        tops = dump.edges_from(np.array([ROOT]))
        self.label[tops] = self.number(NATIVE)
        lists = dump.leading_to(dump.called("(GC roots)", types=("synthetic",)), tops)
        self.rank[lists], self.label[lists] = Rank.STACK, UNNAMED
        to_lists = dump.edges_from(dump.target[lists])
        self.label[to_lists] = self.number(INTERNALS)
        weak_tables = dump.called(*WEAK_TABLES, types=("synthetic",))
        self.rank[dump.edges_from(np.flatnonzero(weak_tables))] = DROPPED
        to_handles = dump.leading_to(dump.called(*NATIVE_HOLDERS, types=("synthetic",)), to_lists)
        self.rank[to_handles], self.label[to_handles] = Rank.STACK, self.number(NATIVE)
        handles = dump.edges_from(dump.target[to_handles])
        self.label[handles] = self.number(ANY_ITEM)
        self.rank[handles[dump.of_type("object", "closure")[dump.target[handles]]]] = Rank.STACK
