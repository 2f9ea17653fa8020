"""What the heap gained between two snapshots, grouped by the path that holds it.

Addresses are reused, so nothing rests on one object's identity: each path's losses are set against its gains.
"""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from leakbook.analysis.heap.paths import Path
from leakbook.analysis.heap.tree import UNHELD, Paths, Tree, build_tree
from leakbook.model.graph import ANY_ITEM, ROOT, Column, HeapGraph, Rank, lookup
from leakbook.model.path_steps import PathStep, StepKind

IGNORED = max(Rank) + 1
FEWEST = 3
"""Less may be a one-off, or the object in hand."""
EMPTY: Column = np.empty(0, np.int32)


@dataclass
class Growth:
    """Node numbers are those of the later snapshot."""

    path: Path
    """To the anchor: the last object on the way that both snapshots have. Empty for the root."""
    slot: str
    """The anchor's label for what grows, unless the anchor is itself the container."""
    unheld: bool = False
    anchors: Column = field(default_factory=lambda: EMPTY)
    tops: Column = field(default_factory=lambda: EMPTY)
    """The new objects directly under the anchors."""
    nodes: Column = field(default_factory=lambda: EMPTY)
    """All the new objects, nearest first."""
    objects: Counter[str] = field(default_factory=Counter)
    entries: int = 0
    bytes: float = 0.0
    table_bytes: float = 0.0
    """Of those, the anchors' own."""
    only_hidden: bool = False
    """Known from the profiler alone, which cannot tell what these replaced."""
    is_one_off: bool = False
    """A new entry or two, however much they hold. Only a chain leaks that way."""
    others: list[Growth] = field(default_factory=list)
    """The containers that merely keep track of the same tasks, timers or threads."""
    inner: list[Growth] = field(default_factory=list)
    """What grows inside its older entries. Its own figures include these."""

    @property
    def full_path(self) -> Path:
        return (*self.path, self.slot) if self.slot else self.path

    @property
    def resource(self) -> str | None:
        """tasks, timers or threads"""
        return None if self.path or self.unheld else PathStep.of(self.slot).resource

    def absorb(self, other: Growth) -> None:
        self.nodes = np.append(self.nodes, other.nodes)
        self.objects.update(other.objects)
        self.bytes += other.bytes


def counterparts(graph: HeapGraph, other: HeapGraph) -> Column:
    """For each node, the one in the other snapshot with its address and type; or -1."""
    by_address = np.argsort(other.address, kind="stable")
    found: Column = np.append(by_address, -1)[lookup(other.address[by_address], graph.address)]
    names: dict[str, int] = {}
    ours, theirs = (np.array([names.setdefault(k.name, len(names)) for k in g.kinds]) for g in (graph, other))
    found[(ours[graph.kind] != theirs[other.kind[found]]) | graph.hidden | other.hidden[found]] = -1
    found[ROOT] = ROOT
    return found


def ranks(graph: HeapGraph, lasting: Column) -> Column:
    rank = graph.rank.copy()
    rank[(rank == Rank.WEAK_KEYED) & lasting[graph.target]] = Rank.NAMED
    # A new task, timer or thread keeps itself alive, whoever else refers to it.
    started = (graph.source == ROOT) & ~lasting[graph.target]
    labels = np.unique(graph.label[started]).tolist()
    resources = [label for label in labels if PathStep.of(graph.labels[label]).resource]
    started[started] = np.isin(graph.label[started], resources)
    is_started = np.zeros(len(graph), bool)
    is_started[graph.target[started]] = True
    rank[is_started[graph.target] & ~started] = IGNORED
    return rank


def matched_tree(graph: HeapGraph, other: HeapGraph) -> tuple[Column, Tree]:
    found = counterparts(graph, other)
    return found, build_tree(graph, ranks(graph, found >= 0))


class Side:
    """One snapshot, with each object that the other lacks assigned to a group."""

    def __init__(self, tree: Tree, changed: Column, keys: dict[tuple[Path, str, bool], int]) -> None:
        self.tree, self.graph, self.keys = tree, tree.graph, keys
        self.path_of = Paths(tree).of
        self.nodes = tree.order[changed[tree.order]]
        parents = tree.parent[self.nodes]
        self.tops = self.nodes[~changed[parents]]
        top = np.arange(len(changed), dtype=np.int32)
        top[self.nodes] = parents
        top[self.tops] = self.tops
        while ((higher := top[top[self.nodes]]) != top[self.nodes]).any():
            top[self.nodes] = higher
        self.group = np.full(len(changed), -1, np.int32)
        self.group[self.tops] = self.groups_of(self.tops)
        self.group[self.nodes] = self.group[top[self.nodes]]

    def groups_of(self, tops: Column) -> Column:
        tree, graph = self.tree, self.graph
        unheld = tree.edge[tops] == UNHELD
        site = np.where(graph.has_role("block")[tops], graph.stack[tops], -1)
        traits = [
            tree.parent[tops],
            tree.labels_of(tops),
            np.where(unheld, graph.kind[tops], -1),
            site * unheld,
        ]
        _, first, same = np.unique(np.column_stack(traits), axis=0, return_index=True, return_inverse=True)
        groups: Column = np.array([self.group_of(top) for top in tops[first].tolist()], np.int32)[same]
        return groups

    def group_of(self, top: int) -> int:
        if self.tree.edge[top] == UNHELD:
            return self.number((), self.unheld_name(top), unheld=True)
        label = self.tree.label(top)
        # Above an item, the holder is the container. Otherwise it is that attribute or variable.
        slot = "" if PathStep.of(label).kind is StepKind.ITEM else label
        return self.number(self.path_of(self.tree.parent.item(top)), slot)

    def unheld_name(self, node: int) -> str:
        kind, stack = self.graph.kind_of(node), self.graph.stack[node]
        frames = self.graph.stacks[stack] if kind.role == "block" and stack >= 0 else ()
        return f"{kind.name} from {frames[0].place}" if frames else kind.name

    def number(self, path: Path, slot: str, unheld: bool = False) -> int:
        return self.keys.setdefault((path, slot, unheld), len(self.keys))

    def total(self, values: Column, nodes: Column | None = None) -> Column:
        nodes = self.nodes if nodes is None else nodes
        return np.bincount(self.group[nodes], values[nodes], len(self.keys))

    def members(self, nodes: Column) -> dict[int, Column]:
        return split_by(self.group[nodes], nodes)


def split_by(groups: Column, nodes: Column) -> dict[int, Column]:
    order = np.argsort(groups, kind="stable")
    numbers, starts = np.unique(groups[order], return_index=True)
    return dict(zip(numbers.tolist(), np.split(nodes[order], starts[1:]), strict=False))


def count_kinds(graph: HeapGraph, nodes: Column) -> Counter[str]:
    counts: Counter[str] = Counter()
    for kind, count in zip(*np.unique(graph.kind[nodes], return_counts=True), strict=True):
        counts[graph.kinds[kind].name] += int(count)
    return counts


def find_growth(before: HeapGraph, after: HeapGraph) -> tuple[list[Growth], Tree]:
    """Largest first, with the later snapshot's tree."""
    with ThreadPoolExecutor(2) as pool:
        (_, old), (earlier, new) = pool.map(matched_tree, (before, after), (after, before))
    stayed = (earlier >= 0) & (old.parent[earlier] == earlier[new.parent])
    left = np.ones(len(before), bool)
    left[earlier[stayed]] = False

    keys: dict[tuple[Path, str, bool], int] = {}
    gains, losses = Side(new, ~stayed, keys), Side(old, left, keys)
    resized = np.flatnonzero(
        stayed & ((after.entries != before.entries[earlier]) | (after.size != before.size[earlier]))
    )
    resized_group = np.array([gains.number(gains.path_of(node), "") for node in resized.tolist()], np.int32)

    def change(column: str) -> Column:
        difference = getattr(after, column)[resized] - getattr(before, column)[earlier[resized]]
        return np.bincount(resized_group, difference, len(keys))

    # Estimated sizes can be subtracted; the profiler's true ones say by how much they fall short.
    estimated, true = (
        gains.total(after.size),
        gains.total(np.where(after.traced > 0, after.traced, after.size)),
    )
    net = estimated - losses.total(before.size)
    tables = change("size")
    only_hidden = (estimated == 0) & (tables == 0) & (true > 0)
    gained = np.where(only_hidden, true, net * true / np.maximum(estimated, 1)) + tables
    visible = gains.total(~after.hidden) - losses.total(~before.hidden)
    new_tops = gains.total(~after.hidden, gains.tops) - losses.total(~before.hidden, losses.tops)
    replaced = gains.total(after.entries, gains.tops) - losses.total(before.entries, losses.tops)
    is_slot = np.array([bool(slot) for _, slot, _ in keys], bool)
    entries = np.where(is_slot & (new_tops == 0), replaced, change("entries"))
    swelled = (new_tops == 0) & (visible == 0) & (gained >= 1024)

    nodes, tops, gone = gains.members(gains.nodes), gains.members(gains.tops), losses.members(losses.nodes)
    containers = split_by(resized_group, resized)
    growths = []
    for (path, slot, unheld), group in keys.items():
        if (
            gained[group] > 0 and (max(visible[group], entries[group]) >= FEWEST or swelled[group])
        ) or only_hidden[group]:
            growth = Growth(path, slot, unheld, tops=tops.get(group, EMPTY), nodes=nodes.get(group, EMPTY))
            growth.anchors = np.union1d(new.parent[growth.tops], containers.get(group, EMPTY))
            growth.objects = count_kinds(after, growth.nodes) - count_kinds(before, gone.get(group, EMPTY))
            growth.entries, growth.bytes = int(entries[group]), float(gained[group])
            if growth.entries < FEWEST:  # the container does not say; a key and its value count once
                alike = max(count_kinds(after, growth.tops).values(), default=0)
                growth.entries = max(growth.entries, min(int(new_tops[group]), alike))
            growth.only_hidden, growth.table_bytes = bool(only_hidden[group]), float(tables[group])
            # Each process that has this holder may add a one-off of its own.
            processes = min(after.processes, len(growth.anchors))
            growth.is_one_off = bool(new_tops[group] > 0 and growth.entries < FEWEST * processes)
            growths.append(growth)
    merged = merge_resources(fold_children(growths), after)
    return sorted(merged, key=lambda growth: -growth.bytes), new


def fold_children(growths: list[Growth]) -> list[Growth]:
    """What grows inside the entries of a growing container is part of the same finding, if that is a leak."""
    containers = {
        (*each.path, ANY_ITEM): each for each in growths if not each.slot and each.entries >= FEWEST
    }
    kept = []
    for growth in growths:
        above = (containers.get(growth.path[:end]) for end in range(2, len(growth.path) + 1))
        parent = next(filter(None, above), None)
        if parent is None:
            kept.append(growth)
        elif not growth.only_hidden:
            parent.absorb(growth)
            parent.inner.append(growth)
    return kept


def merge_resources(growths: list[Growth], graph: HeapGraph) -> list[Growth]:
    """A pending task also sits in a timer, a queue of waiters and a registry. That is one leak."""
    if not any(growth.resource for growth in growths):
        return growths
    owner = np.full(len(graph), -1)
    for index, growth in enumerate(growths):
        owner[growth.nodes] = index
        if not growth.slot:
            owner[growth.anchors] = index
    source, target = owner[graph.source], owner[graph.target]
    is_resource = graph.has_role("task", "timer", "thread", "waiter")
    between = (source >= 0) & (target >= 0) & (source != target) & is_resource[graph.target]
    links = Counter(zip(source[between].tolist(), target[between].tolist(), strict=True))
    is_programs = np.array([kind.own for kind in graph.kinds])[graph.kind]
    is_callback = graph.has_role("function")

    def seniority(growth: Growth) -> int:
        return {"tasks": 2, "threads": 2, "timers": 1}.get(growth.resource or "", 0)

    merged_into: dict[int, int] = {}
    for pair, count in links.most_common():
        junior, senior = sorted(pair, key=lambda index: seniority(growths[index]))
        minor = growths[junior]
        outranked = seniority(minor) < seniority(growths[senior]) and junior not in merged_into
        has_own_cargo = is_programs[minor.nodes].any() or is_callback[minor.tops].any()
        if outranked and count >= max(FEWEST, minor.entries / 2) and not has_own_cargo:
            merged_into[junior] = senior
    for junior, senior in merged_into.items():
        keeper = growths[merged_into.get(senior, senior)]
        keeper.absorb(growths[junior])
        keeper.others.append(growths[junior])
    return [growth for index, growth in enumerate(growths) if index not in merged_into]
