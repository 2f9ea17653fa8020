"""Questions to one heap: why objects are alive, and what a holder alone keeps alive."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from leakbook.analysis.heap import paths
from leakbook.analysis.heap.growth import count_kinds
from leakbook.analysis.heap.tree import UNHELD, Paths, Tree, adjacency
from leakbook.model.graph import ROOT, UNNAMED, Column, Rank
from leakbook.model.holdings import Holding

MOST_TYPES = 8
MOST_EXAMPLES = 20_000
PASSED_THROUGH = 0.8
"""A holder with this much under one child is only the way to that child."""


class Queries:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.graph, self.paths = tree, tree.graph, Paths(tree)
        self.sizes = np.where(self.graph.hidden, self.graph.traced, self.graph.size)

    def holding(self, path: paths.Path, kept: int, nodes: Column) -> Holding:
        stem, turn = paths.split_chain(path)
        short = (*stem, *turn, paths.CHAIN) if turn else stem
        objects = dict(count_kinds(self.graph, nodes).most_common(MOST_TYPES))
        name = self.graph.kind_of(kept).name
        return Holding(
            paths.expression(stem) or None, paths.shown(short), name, objects, int(self.sizes[nodes].sum())
        )

    def why_alive(self, type_name: str) -> list[Holding]:
        """The paths to objects of that type, the commonest first."""
        of_type = np.array([kind.name == type_name for kind in self.graph.kinds])[self.graph.kind]
        by_path: defaultdict[paths.Path, list[int]] = defaultdict(list)
        for node in np.flatnonzero(of_type).tolist():
            stem, turn = paths.split_chain(self.paths.of(node))
            by_path[stem + turn * paths.REPEATS].append(node)
        found = sorted(by_path.items(), key=lambda pair: -len(pair[1]))
        return [self.holding(path, nodes[0], np.array(nodes)) for path, nodes in found]

    def find(self, holder: str) -> Column:
        """The objects that an expression such as `shop.app.bus._listeners[*]` names, by any path."""
        graph = self.graph
        texts = [paths.as_written(label) for label in graph.labels]
        found: list[Column] = []
        pending = [(np.array([ROOT]), holder.replace(" -> ", " → "))]
        while pending:
            nodes, rest = pending.pop()
            edges = np.flatnonzero(np.isin(graph.source, nodes, kind="table"))
            for label in np.unique(graph.label[edges]).tolist():
                for text in (texts[label], f" → {texts[label]}") if label != UNNAMED else ():
                    if rest.startswith(text) and rest[len(text) : len(text) + 1] in ("", ".", "[", " "):
                        targets = np.unique(graph.target[edges[graph.label[edges] == label]])
                        if rest == text:
                            found.append(targets)
                        else:
                            pending.append((targets, rest[len(text) :]))
        if not found:  # its path has unnamed steps
            holders = np.unique(self.tree.parent)[: MOST_EXAMPLES * 10].tolist()
            found = [
                np.array([node for node in holders if paths.expression(self.paths.of(node)) == holder], int)
            ]
        return np.unique(np.concatenate(found))

    @cached_property
    def links(self) -> csr_array[np.float64]:
        graph, tree = self.graph, self.tree
        # A weak table or a guessed pointer keeps nothing alive, unless it is the only way in.
        strong = graph.rank <= Rank.STACK
        strong[tree.edge[tree.edge != UNHELD]] = True
        unheld = np.flatnonzero(tree.edge == UNHELD)
        source = np.append(graph.source[strong], np.full(len(unheld), ROOT, graph.source.dtype))
        return adjacency(
            source, np.append(graph.target[strong], unheld.astype(graph.target.dtype)), len(graph)
        )

    def retained(self, nodes: Column, holder: str | None = None) -> Holding:
        """What a search from the root no longer reaches once it stops at these objects."""
        links, stopped = self.links, np.zeros(len(self.graph), bool)
        stopped[nodes] = True
        cut = np.repeat(stopped, np.diff(links.indptr))
        targets, links.indices[cut] = links.indices[cut], ROOT
        freed = np.ones(len(self.graph), bool)
        freed[breadth_first_order(links, ROOT, return_predecessors=False)] = False
        links.indices[cut] = targets
        holding = self.holding(self.paths.of(int(nodes[0])), nodes[0], np.flatnonzero(freed | stopped))
        return replace(holding, holder=holder or holding.holder)

    def subtree_sizes(self) -> Column:
        """By doubling, so that a chain a million deep takes twenty passes."""
        total, above = self.sizes.astype(float), self.tree.parent.copy()
        below = np.arange(1, len(total))
        while len(below):
            total += np.bincount(above[below], total[below], len(total))
            below = below[above[below] != ROOT]
            above[below] = above[above[below]]
        total[ROOT] = 0
        return total

    def biggest(self, count: int) -> list[Holding]:
        """The places where memory gathers. The tree of paths proposes them, and `retained` measures them."""
        total, parent = self.subtree_sizes(), self.tree.parent
        large = np.flatnonzero(total >= total.max() / 500)[::-1]
        large = large[large != ROOT]
        only_the_way = large[total[large] > PASSED_THROUGH * total[parent[large]]]
        same_kind = self.graph.kind[only_the_way] == self.graph.kind[parent[only_the_way]]
        links_of_chain = only_the_way[same_kind & self.graph.has_role("")[only_the_way]]
        skipped = np.append(parent[np.setdiff1d(only_the_way, links_of_chain)], links_of_chain)
        candidates = np.setdiff1d(large, skipped)
        by_path: dict[paths.Path, int] = {}
        for node in candidates[np.argsort(-total[candidates], kind="stable")][:MOST_EXAMPLES].tolist():
            by_path.setdefault(paths.split_chain(self.paths.of(node))[0], node)
        holdings = [self.retained(np.array([node])) for node in list(by_path.values())[: count + count // 2]]
        return sorted(holdings, key=lambda holding: -holding.bytes)[:count]
