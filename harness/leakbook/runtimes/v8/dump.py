"""A heap snapshot as V8 wrote it, in columns, and the ways to look things up in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leakbook.model.graph import Column

STRING_TYPES = ("string", "concatenated string", "sliced string")
NUMBERED_EDGES = ("element", "hidden")
NOWHERE = -1


def marked(count: int, chosen: Column) -> Column:
    mask = np.zeros(count, bool)
    mask[chosen] = True
    return mask


def among(types: list[str], wanted: tuple[str, ...], column: Column) -> Column:
    return is_any_of(column, [number for number, name in enumerate(types) if name in wanted])


def is_any_of(column: Column, values: list[int]) -> Column:
    """For a few values, this is quicker than `np.isin`."""
    mask: Column = column == values[0] if values else np.zeros(len(column), bool)
    for value in values[1:]:
        mask |= column == value
    return mask


@dataclass
class Dump:
    """Edges are in order of their source. Names are positions in `strings`, whose last is empty.

    `compress` stands for a boolean index, which takes five times as long on columns like these.
    """

    node_types: list[str]
    edge_types: list[str]
    strings: list[str]

    type: Column
    name: Column
    id: Column
    size: Column
    trace: Column
    """The node of the allocation tree, or 0. It is empty unless allocations were tracked."""
    first_edge: Column
    """One longer than the other columns of nodes."""

    source: Column
    target: Column
    edge_type: Column
    edge_name: Column
    """An edge that has a number in place of a name has the empty string."""

    trace_fields: tuple[list[str], list[str]]
    trace_text: tuple[bytes, bytes]
    """The functions and the allocation tree, as JSON."""

    def __len__(self) -> int:
        return len(self.id)

    @cached_property
    def is_string(self) -> Column:
        return self.of_type(*STRING_TYPES)

    @cached_property
    def is_scope(self) -> Column:
        mask: Column = self.called_like("system / Context") & self.of_type("object")
        return mask

    @cached_property
    def is_bookkeeping(self) -> Column:
        """Shapes, holes and the like. Node calls their type hidden, and Chrome native."""
        is_system = self.of_type("hidden", "object shape") | (
            self.of_type("native") & self.called_like("system / ")
        )
        mask: Column = is_system & ~self.called_like("system / JSProxy")
        return mask

    @cached_property
    def object_names(self) -> list[int]:
        used: list[int] = np.flatnonzero(
            marked(len(self.strings), self.name.compress(~self.is_string))
        ).tolist()
        return used

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        """The names of edges and objects, without the program's own strings or the numbers of slots."""
        used = marked(len(self.strings), self.edge_name.compress(~self.of_type("array")[self.source]))
        used[self.object_names] = True
        return {self.strings[position]: position for position in np.flatnonzero(used).tolist()}

    @cached_property
    def word(self) -> int:
        """Bytes in a pointer. Chrome compresses them, which halves the size of a function."""
        functions = self.size[self.of_type("closure")][:100]
        return 4 if len(functions) and np.median(functions) < 48 else 8

    def text(self, node: int) -> str:
        return self.strings[int(self.name[node])]

    def of_type(self, *types: str) -> Column:
        return among(self.node_types, types, self.type)

    def edges_of_type(self, *types: str) -> Column:
        return among(self.edge_types, types, self.edge_type)

    def spelled(self, column: Column, *names: str) -> Column:
        return is_any_of(column, [self.vocabulary[name] for name in names if name in self.vocabulary])

    def called(self, *names: str, types: tuple[str, ...] = ("object",)) -> Column:
        mask: Column = self.spelled(self.name, *names) & self.of_type(*types)
        return mask

    def called_like(self, prefix: str) -> Column:
        names = np.array(
            [name for name in self.object_names if self.strings[name].startswith(prefix)], np.int32
        )
        mask: Column = marked(len(self.strings), names)[self.name] & ~self.is_string
        return mask

    def leading_to(self, is_wanted: Column, edges: Column) -> Column:
        """Those of the edges whose targets are marked."""
        targets = self.target[edges]
        chosen: Column = edges.compress(is_wanted[targets])
        return chosen

    def edges_from(self, nodes: Column) -> Column:
        counts = self.first_edge[nodes + 1] - self.first_edge[nodes]
        edges: Column = np.repeat(self.first_edge[nodes] - np.cumsum(counts) + counts, counts)
        edges += np.arange(len(edges))
        return edges

    def edges_called(self, *names: str, kind: str = "internal") -> Column:
        edges = np.flatnonzero(self.spelled(self.edge_name, *names))
        chosen: Column = edges.compress(among(self.edge_types, (kind,), self.edge_type[edges]))
        return chosen

    def edges_named_like(self, part: str) -> Column:
        names = np.array([position for name, position in self.vocabulary.items() if part in name], np.int32)
        if not len(names):
            return names
        return np.flatnonzero(
            marked(len(self.strings), names)[self.edge_name] & self.edges_of_type("internal")
        )

    def field(self, *names: str, kind: str = "internal") -> Column:
        """What each node holds under one of these names. NOWHERE leads nowhere, so that look-ups chain."""
        edges = self.edges_called(*names, kind=kind)
        held = np.full(len(self) + 1, NOWHERE, np.int32)
        held[self.source[edges]] = self.target[edges]
        return held

    def slot_numbers(self, edges: Column) -> Column:
        """The slots of V8's own arrays are named by their number. Any other edge gives -1."""
        used = np.flatnonzero(marked(len(self.strings), self.edge_name[edges]))
        texts = map(self.strings.__getitem__, used.tolist())
        numbers = np.full(len(self.strings), -1, np.int32)
        numbers[used] = [int(text) if text.isdecimal() and len(text) < 10 else -1 for text in texts]
        slots: Column = numbers[self.edge_name[edges]]
        return slots
