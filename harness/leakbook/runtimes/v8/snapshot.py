"""Loads a V8 heap snapshot, from Node.js or Chrome, into the shared heap graph."""

import numpy as np

from leakbook.model.graph import ENGINE, ROOT, HeapGraph, Rank
from leakbook.runtimes.sources import TEST_RUNNER, Sources
from leakbook.runtimes.v8.backing_stores import Stores
from leakbook.runtimes.v8.dump import Dump
from leakbook.runtimes.v8.kinds import read_kinds
from leakbook.runtimes.v8.mapped_sources import MappedSources
from leakbook.runtimes.v8.minified import WrittenNames
from leakbook.runtimes.v8.references import DROPPED, INTERNALS, NATIVE, REACTIONS, References
from leakbook.runtimes.v8.roots import Roots
from leakbook.runtimes.v8.scripts import Scripts


def build_graph(dump: Dump, sources: Sources) -> HeapGraph:
    """Nodes are in order of their ids."""
    scripts = Scripts(dump, sources)
    references = References(dump, scripts)
    stores = Stores(dump, references)
    Roots(dump, scripts, references).add_all()
    kinds, kind = read_kinds(dump, scripts)
    if isinstance(sources, MappedSources):
        kinds = WrittenNames(dump, scripts, sources).restore(references, kinds)

    # What only weak references reach is garbage, or on its way to be.
    is_node = np.zeros(len(dump), bool)
    kept = np.flatnonzero(references.rank != DROPPED)
    is_node[targets := dump.target[kept]] = True
    is_node |= dump.of_type("object", "closure")
    is_node &= stores.owner == np.arange(len(dump))
    is_node &= (dump.size > 0) | ~(dump.is_string | dump.of_type("number"))  # constants, and Chrome's notes
    is_node[ROOT] = False
    nodes = np.flatnonzero(is_node)
    nodes = np.append(ROOT, nodes[np.argsort(dump.id[nodes], kind="stable")])
    number = np.full(len(dump), -1, np.int32)
    number[nodes] = np.arange(len(nodes))
    number = number[stores.owner]

    added = np.array(references.added, np.int32).reshape(-1, 3).T
    source = number[np.append(added[0], dump.source[kept])]
    target = number[np.append(added[1], targets)]
    # In the order of ids, ties between paths break the same way in each snapshot of a process.
    edges = np.flatnonzero((source >= 0) & (target > ROOT) & (source != target))
    edges = edges[np.argsort(source[edges], kind="stable")]

    # What V8 keeps for a test runner's functions and finalizers is its own, too.
    runners = {file: ENGINE for file, _ in scripts.places.values() if file.startswith(TEST_RUNNER)}
    return HeapGraph(
        kinds=kinds,
        labels=tuple(references.labels),
        stacks=(),
        mechanisms={REACTIONS: "promise", NATIVE: "handle", INTERNALS: ENGINE, **runners},
        address=dump.id[nodes],
        kind=kind[nodes],
        size=stores.size[nodes],
        entries=stores.entries[nodes],
        traced=np.zeros(len(nodes), np.int64),
        stack=np.full(len(nodes), -1, np.int32),
        hidden=np.zeros(len(nodes), bool),
        source=source[edges],
        target=target[edges],
        label=np.append(added[2], references.label[kept])[edges],
        rank=np.append(np.full(len(added[0]), Rank.NAMED, np.int8), references.rank[kept])[edges],
    )
