"""One retaining path for every object: the shortest, over the most telling references."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from leakbook.analysis.heap.paths import Path, extend
from leakbook.model.graph import ROOT, UNNAMED, Column, HeapGraph, Kind, Rank
from leakbook.model.results import UNHELD_ROOT

UNHELD = -1


@dataclass(frozen=True)
class Tree:
    """A spanning tree of the heap graph, as columns indexed by node."""

    graph: HeapGraph
    parent: Column
    edge: Column
    """The reference from the parent, or UNHELD for an object that nothing visible holds."""
    order: Column
    """Parents come before their children."""
    cycle: Column
    """Numbers the cycles among objects that no root reaches; -1 elsewhere."""

    def label(self, node: int) -> str:
        edge = int(self.edge[node])
        return self.graph.labels[int(self.graph.label[edge])] if edge != UNHELD else ""

    def labels_of(self, nodes: Column) -> Column:
        labels: Column = np.append(self.graph.label, np.int32(UNNAMED))[self.edge[nodes]]
        return labels

    def ancestry(self, node: int, top: int = ROOT) -> list[int]:
        """From just below `top` down to the node."""
        nodes = []
        while node not in (top, ROOT):
            nodes.append(node)
            node = self.parent.item(node)
        return nodes[::-1]


class Paths:
    """Each object's path, with chains cut short. It remembers the ones that it has worked out."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self.graph = tree, tree.graph
        self.paths: dict[int, Path] = {ROOT: ()}
        self.extended: dict[tuple[Path, str], Path] = {}

    def of(self, node: int) -> Path:
        unnamed = []
        while node not in self.paths:
            unnamed.append(node)
            node = self.tree.parent.item(node)
        path = self.paths[node]
        for node in reversed(unnamed):
            unheld = self.tree.edge[node] == UNHELD
            step = path, UNHELD_ROOT + self.graph.kind_of(node).name if unheld else self.tree.label(node)
            if step not in self.extended:
                self.extended[step] = extend(*step)
            path = self.paths[node] = self.extended[step]
        return path


def adjacency(source: Column, target: Column, count: int) -> csr_array[np.float64]:
    """Each node's references keep their order, which breaks ties between equally short paths."""
    starts = np.append(0, np.cumsum(np.bincount(source, minlength=count))).astype(np.int32)
    targets = target[np.argsort(source, kind="stable")].astype(np.int32, copy=False)
    return csr_array((np.broadcast_to(1.0, len(targets)), targets, starts), shape=(count, count))


def build_tree(graph: HeapGraph, rank: Column | None = None) -> Tree:
    """`rank` overrides the graph's own. A reference ranked past every `Rank` is ignored."""
    rank = graph.rank if rank is None else rank
    count = len(graph)
    edge = np.full(count, UNHELD, np.int32)
    reached = np.zeros(count, bool)
    reached[ROOT] = True
    order: list[Column] = [np.array([ROOT])]

    def spread(edges: Column, seeds: Column) -> None:
        # Everything reached so far acts as the root.
        source = np.where(reached[graph.source[edges]], ROOT, graph.source[edges])
        target = graph.target[edges]
        links = adjacency(np.append(np.full(len(seeds), ROOT), source), np.append(seeds, target), count)
        found, before = breadth_first_order(links, ROOT)
        used = edges[before[target] == source][::-1]
        for choice in (used, used[graph.label[used] != UNNAMED]):
            edge[graph.target[choice]] = choice
        reached[found] = True
        order.append(found[1:])

    edges = np.flatnonzero(rank <= max(Rank)).astype(np.int32)
    for tier in Rank:
        if tier == Rank.NAMED or (rank[edges] == tier).any():
            spread(edges[rank[edges] <= tier], edges[:0])
            is_spent = reached[graph.target[edges]]
            edges = edges[~is_spent]

    cycle = np.full(count, -1, np.int32)
    if not reached.all():
        spread(edges, unheld_heads(graph, edges, np.flatnonzero(~reached), cycle))
    parent = np.append(graph.source, np.int32(ROOT))[edge].astype(np.int32)
    return Tree(graph, parent, edge, np.concatenate(order), cycle)


def plainness_of(kind: Kind) -> int:
    """Lowest for the best name to give a cycle: the program's own class, and last of all raw memory."""
    origin = 0 if kind.own else 2
    return origin + {"": 0, "block": 2}.get(kind.role, 1)


def unheld_heads(graph: HeapGraph, edges: Column, unreached: Column, cycle: Column) -> Column:
    """One object from each cycle, or each lone object, that nothing else refers to. Fills in `cycle`."""
    source, target = (
        np.searchsorted(unreached, graph.source[edges]),
        np.searchsorted(unreached, graph.target[edges]),
    )
    links = csr_array((np.ones(len(source)), (source, target)), shape=(len(unreached),) * 2)
    count, part = connected_components(links, connection="strong")
    cycle[unreached] = np.where(np.bincount(part)[part] > 1, part, -1)
    held = np.zeros(count, bool)
    held[part[target][part[source] != part[target]]] = True

    plainness = np.array(list(map(plainness_of, graph.kinds)))
    by_name = np.argsort(np.argsort([kind.name for kind in graph.kinds]))
    kind = graph.kind[unreached]
    best_first = np.lexsort((by_name[kind], plainness[kind]))
    heads = best_first[np.unique(part[best_first], return_index=True)[1]]
    is_held = held[part[heads]]
    chosen: Column = unreached[heads[~is_held]]
    return chosen
