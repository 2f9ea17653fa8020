"""What one growth keeps: an example object, any chain that it forms, and where it was made."""

from collections import Counter

import numpy as np

from leakbook.analysis.heap import paths
from leakbook.analysis.heap.growth import FEWEST, Growth
from leakbook.analysis.heap.tree import UNHELD, Tree
from leakbook.model.graph import ENGINE, ROOT, RUNTIME_BLOCK, UNNAMED, Column
from leakbook.model.path_steps import PathStep, StepKind
from leakbook.model.results import Stack

STRAY_SHARE = 0.1
"""A type that fewer of the new blocks lead to is among them by chance."""
KEY_WEIGHTS = {"int": 0.8, "str": 0.9}
"""A dictionary gains as many keys as values, and the value says more of an entry."""


def is_attribute(label: str) -> bool:
    return PathStep.of(label).kind is StepKind.ATTRIBUTE


class Gain:
    """One `Growth` in its tree. It picks an example of what is kept, and sees whether that forms a chain."""

    def __init__(self, growth: Growth, tree: Tree) -> None:
        self.growth, self.tree, self.graph = growth, tree, tree.graph
        self.anchor = int(growth.anchors[0]) if len(growth.anchors) else ROOT
        self.top_kind = self.commonest_kind(growth.tops if len(growth.tops) else self.last_items())
        self.example = self.choose_example()
        self.kept = self.graph.kind_of(self.example)
        self.stem, self.turn, self.chain_nodes = self.find_chain()

    @property
    def is_one_off(self) -> bool:
        if self.growth.resource:
            return self.growth.objects[self.kept.name] < FEWEST
        return self.growth.is_one_off and not self.turn

    def is_runtimes_own(self, steps: int) -> bool:
        """Or the probe's. Their tables and caches are no finding, even if they grow."""
        growth = self.growth
        if "probe" in self.surrounding_roles():
            return True
        if self.graph.mechanisms.get(next(filter(None, growth.full_path), "")) == ENGINE:
            return self.kept.role == "builtin" and self.kept.name.startswith("(")
        # An extension that leaks from the same allocator leaves a block for most steps, and the runtime none.
        is_scarce = len(growth.tops) < max(FEWEST, steps / 2)
        return (growth.only_hidden or growth.unheld) and self.kept.name == RUNTIME_BLOCK and is_scarce

    @property
    def hangs_from_unheld(self) -> bool:
        return any(self.tree.edge[node] == UNHELD for node in self.tree.ancestry(self.anchor)[:1])

    @property
    def only_swells(self) -> bool:
        """It gains bytes, but neither objects nor entries."""
        growth = self.growth
        visible = not (growth.unheld or growth.resource or growth.only_hidden)
        return visible and max(growth.entries, *growth.objects.values(), 0) < FEWEST

    def commonest_kind(self, nodes: Column) -> int:
        if not len(nodes):
            return int(self.graph.kind[self.anchor])
        counts = np.bincount(self.graph.kind[nodes])
        kinds = np.flatnonzero(counts).tolist()
        return int(
            max(kinds, key=lambda each: counts[each] * KEY_WEIGHTS.get(self.graph.kinds[each].name, 1))
        )

    def last_items(self) -> Column:
        """Of a container whose new entries are counted under another holder."""
        items: Column = self.graph.target[(self.graph.source == self.anchor) & (self.graph.label != UNNAMED)]
        return items[-self.growth.entries :] if self.growth.entries > 0 else items[:0]

    @property
    def is_under_table(self) -> bool:
        """A table that the runtime has outgrown, or has yet to fill, points to what it does not keep."""
        is_few = self.growth.unheld and 0 < len(self.growth.tops) < FEWEST
        return is_few and self.graph.kinds[self.top_kind].name == RUNTIME_BLOCK

    def choose_example(self) -> int:
        """The nearest object of the program's own types, or else a plain entry."""
        growth, graph = self.growth, self.graph
        nodes = growth.nodes if len(growth.nodes) else self.last_items()
        if self.only_swells:
            return int(growth.tops[0]) if growth.slot and len(growth.tops) else self.anchor
        if self.is_under_table and graph.traced[growth.tops].sum() > graph.traced[nodes].sum() / 2:
            return int(growth.tops[graph.kind[growth.tops] == self.top_kind][0])
        if not growth.unheld and not graph.hidden[nodes].all():
            nodes = nodes[~graph.hidden[nodes]]
        kinds, first = np.unique(graph.kind[nodes], return_index=True)
        often = max(1, min(growth.entries, max(growth.objects.values(), default=0)) / 2)

        if growth.unheld:  # a stray object among many blocks is not what they keep
            often = max(often, min(FEWEST, len(growth.tops)), len(growth.tops) * STRAY_SHARE)

        def plainness(index: int) -> tuple[int, int]:
            kind = graph.kinds[kinds[index]]
            frequent = growth.objects[kind.name] >= often or not len(growth.nodes)
            is_entry, place = kinds[index] == self.top_kind, int(first[index])
            if growth.resource:
                return kind.role + "s" != growth.resource, place
            if frequent and (kind.own or kind.role == "class") and not (growth.unheld and is_entry):
                return 1, place
            if kind.role == "block" or (growth.unheld and not frequent):
                return 5 + (not frequent), place
            return (0 if growth.unheld else 2) if is_entry and frequent else 4 - frequent, place

        best = int(nodes[first[min(range(len(kinds)), key=plainness)]]) if len(nodes) else self.anchor
        return (
            self.anchor
            if graph.kind_of(best).role == "block" and not growth.only_hidden and growth.path
            else best
        )

    def descent(self, node: int) -> list[int]:
        """From the anchor's new child down to this node."""
        nodes = self.tree.ancestry(node)
        tops = np.flatnonzero(np.isin(nodes, self.growth.tops))
        return nodes[tops[0] :] if len(tops) else []

    def find_chain(self) -> tuple[paths.Path, paths.Path, list[int]]:
        """The path to where a chain starts, one turn of it, and the objects on the way."""
        growth = self.growth
        if (
            growth.unheld
            or (growth.entries >= FEWEST and not growth.slot)
            or growth.resource
            or not len(growth.nodes)
        ):
            return growth.full_path, (), []
        visible = growth.nodes[~self.graph.hidden[growth.nodes]]
        nodes = self.descent(int(visible[-1]))[: paths.LONGEST_PATH] if len(visible) else []
        stem, turn = paths.split_chain((*growth.path, *map(self.tree.label, nodes)))
        return (stem, turn, nodes) if turn else (growth.full_path, (), [])

    def allocation_stack(self, nodes: Column) -> Stack:
        traced = nodes[self.graph.stack[nodes] >= 0]
        if not len(traced):
            return ()
        return self.graph.stacks[
            np.bincount(self.graph.stack[traced], self.graph.traced[traced] + 1).argmax()
        ]

    def example_stack(self) -> Stack:
        nodes = self.growth.nodes
        same = nodes[self.graph.kind[nodes] == self.graph.kind[self.example]]
        return self.allocation_stack(same) or self.allocation_stack(nodes)

    def nearby_code(self) -> Stack:
        """Where the kept objects are built: inside their constructor first, then where it is called."""
        made_at = self.example_stack()
        stacks = (
            self.graph.stacks[index] for index in np.unique(self.graph.stack[self.growth.nodes]) if index >= 0
        )
        inside = [stack[-len(made_at) - 1] for stack in stacks if stack[1:][-len(made_at) :] == made_at != ()]
        return (*sorted(set(inside), key=lambda frame: (frame.file, frame.line))[:1], *made_at)

    def closing_link(self) -> str | None:
        """The attribute that closes a cycle through a native object, if the objects hang in one."""
        graph, cycle, growth = self.graph, self.tree.cycle, self.growth
        cycles = cycle[growth.tops][cycle[growth.tops] >= 0]
        inside = np.isin(cycle, cycles)
        opaque = graph.has_role("opaque", "block")
        if len(cycles) < len(growth.tops) / 2 or not (inside & opaque).any():
            return None
        edges = inside[graph.source] & inside[graph.target]
        names: Counter[str] = Counter()
        for weight, chosen in ((1, edges), (len(graph), edges & ~opaque[graph.target])):
            for label, count in zip(*np.unique(graph.label[chosen], return_counts=True), strict=True):
                if is_attribute(graph.labels[label]):
                    names[graph.labels[label]] += weight * int(count)
        return max(names, key=names.__getitem__, default="")

    def surrounding_roles(self) -> set[str]:
        return {self.graph.kind_of(node).role for node in self.tree.ancestry(self.anchor)}
