"""Questions to one heap: why objects are alive, and what a holder alone keeps alive."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from leakbook.analysis.heap import paths
from leakbook.analysis.heap.growth import count_kinds
from leakbook.analysis.heap.tree import UNHELD, Paths, Tree, adjacency
from leakbook.model.graph import ROOT, UNNAMED, Column, Kind, Rank
from leakbook.model.holdings import Holding

MOST_TYPES = 8
MOST_EXAMPLES = 20_000
"""Candidates for `biggest`. The links of a long chain may all be large, and each path costs a walk."""
SMALLEST_CANDIDATE = 0.002
"""Of the largest subtree. Nothing smaller is among the biggest few."""
PASSED_THROUGH = 0.8
"""A holder with this much under one child is only the way to that child."""


def kinds_named(kinds: Sequence[Kind], name: str) -> set[Kind]:
    """By a plain name, or a qualified one such as `shop.cart.Cart`. The closest match of module wins."""
    if exact := {kind for kind in kinds if kind.name == name}:
        return exact
    qualifier, _, plain = name.rpartition(".")
    modules = {kind: module_of(kind) for kind in kinds if kind.name == plain}
    best_first: list[Callable[[str], bool]] = [
        lambda module: module == qualifier,
        lambda module: module.startswith(f"{qualifier}."),  # a package that exports it
        lambda module: qualifier.startswith(f"{module}."),  # a nested class
        lambda module: module.endswith(f".{qualifier}"),
        lambda module: not module,  # a built-in type, or a snapshot that does not say
    ]
    for matches in best_first:
        if found := {kind for kind, module in modules.items() if matches(module)}:
            return found
    return set()


def module_of(kind: Kind) -> str:
    """`shop.cart`, for a type from shop/cart.py or shop/cart/__init__.py."""
    return "" if kind.line else kind.file.partition(".")[0].removesuffix("/__init__").replace("/", ".")


class Queries:
    """Questions about one snapshot. Each object has one path, from the tree; sizes use the whole graph."""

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
        wanted = kinds_named(self.graph.kinds, type_name)
        of_type = np.array([kind in wanted for kind in self.graph.kinds])[self.graph.kind]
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
        pending = [(np.array([ROOT]), holder)]
        while pending:
            nodes, rest = pending.pop()
            edges = np.flatnonzero(np.isin(graph.source, nodes, kind="table"))
            for label in np.unique(graph.label[edges]).tolist():
                for text in (texts[label], f" → {texts[label]}") if label != UNNAMED else ():
                    if rest.startswith(text) and rest[len(text) : len(text) + 1] in ("", ".", "[", " "):
                        labelled = edges[graph.label[edges] == label]
                        targets = np.unique(graph.target[labelled])
                        if rest == text:
                            found.append(targets)
                        else:
                            pending.append((targets, rest[len(text) :]))
        return np.unique(np.concatenate(found)) if found else self.find_in_tree(holder, texts)

    def find_in_tree(self, holder: str, texts: list[str]) -> Column:
        """Slower, but it finds a path that has unnamed steps, or that starts at an object nothing holds."""
        could_end = np.array([bool(text) and holder.endswith(text) for text in texts])
        nodes = np.arange(1, len(self.graph))
        nodes = nodes[could_end[self.tree.labels_of(nodes)] | (self.tree.edge[nodes] == UNHELD)]
        expression = cache(paths.expression)
        return np.array([node for node in nodes.tolist() if expression(self.paths.of(node)) == holder], int)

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

    def biggest(self, count: int, among: Column | None = None) -> list[Holding]:
        """The places where memory gathers. The tree of paths proposes them, and `retained` measures them."""
        total, parent = self.subtree_sizes(), self.tree.parent
        if among is not None:
            total[np.isin(np.arange(len(total)), among, invert=True)] = 0
        large = np.flatnonzero(total >= total.max() * SMALLEST_CANDIDATE)[::-1]
        large = large[large != ROOT]
        of_parents = total[parent[large]]
        only_the_way = large[total[large] > PASSED_THROUGH * of_parents]
        same_kind = self.graph.kind[only_the_way] == self.graph.kind[parent[only_the_way]]
        links_of_chain = only_the_way[same_kind & self.graph.has_role("")[only_the_way]]
        skipped = np.append(parent[np.setdiff1d(only_the_way, links_of_chain)], links_of_chain)
        candidates = np.setdiff1d(large, skipped)
        by_path: dict[paths.Path, int] = {}
        for node in candidates[np.argsort(-total[candidates], kind="stable")][:MOST_EXAMPLES].tolist():
            by_path.setdefault(paths.split_chain(self.paths.of(node))[0], node)
        holdings = [self.retained(np.array([node])) for node in list(by_path.values())[: count + count // 2]]
        return sorted(holdings, key=lambda holding: -holding.bytes)[:count]
