"""Joins the heaps of several processes. Forks share addresses, so the top bits say whose each one is."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from leakbook.model.contracts import Watch
from leakbook.model.graph import ROOT, Column, HeapGraph

ADDRESS_BITS = 52
NODE_COLUMNS = ("address", "kind", "size", "entries", "traced", "stack", "hidden")
EDGE_COLUMNS = ("source", "target", "label", "rank")


def numbered[Name: Hashable](names: Sequence[Name], known: dict[Name, int]) -> Column:
    """Each name's place among the known, which it joins. Index -1 stays -1."""
    return np.array([*(known.setdefault(name, len(known)) for name in names), -1], np.int32)


def merged(graphs: Sequence[HeapGraph]) -> HeapGraph:
    if len(graphs) == 1:
        return graphs[0]
    tables: dict[str, dict[Hashable, int]] = {"kinds": {}, "labels": {}, "stacks": {}}
    parts, offset = [], 0
    for index, graph in enumerate(graphs):
        kinds, labels, stacks = (numbered(getattr(graph, name), known) for name, known in tables.items())
        moved = replace(
            graph,
            address=graph.address.astype(np.uint64) + np.uint64(index << ADDRESS_BITS),
            kind=kinds[graph.kind],
            stack=stacks[graph.stack],
            label=labels[graph.label],
            source=np.where(graph.source == ROOT, ROOT, graph.source + offset),
            target=np.where(graph.target == ROOT, ROOT, graph.target + offset),
        )
        nodes = {
            name: getattr(moved, name)[1 if index else 0 :] for name in NODE_COLUMNS
        }  # only one root is kept
        parts.append(nodes | {name: getattr(moved, name) for name in EDGE_COLUMNS})
        offset += len(graph) - 1
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    names = {name: tuple(known) for name, known in tables.items()}
    implied = {label: each for graph in graphs for label, each in graph.mechanisms.items()}
    return replace(graphs[0], processes=len(graphs), mechanisms=implied, **columns, **names)  # type: ignore[arg-type]


def share_of(watch: Watch, index: int) -> Watch:
    """The part of a watch on merged heaps that lies in one of them."""

    def local(*addresses: int) -> tuple[int, ...]:
        return tuple(each - (index << ADDRESS_BITS) for each in addresses if each >> ADDRESS_BITS == index)

    return replace(watch, addresses=local(*watch.addresses), owner=next(iter(local(watch.owner or 0)), None))
