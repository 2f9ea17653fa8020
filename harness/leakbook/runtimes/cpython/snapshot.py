"""Decodes the Python probe's snapshot into the shared heap graph."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from leakbook.model.graph import ROOT, Column, HeapGraph, Kind, Rank, lookup
from leakbook.probe.python.heap import columns
from leakbook.runtimes.cpython.capture import chunk_size
from leakbook.runtimes.sources import Sources

TABLES = ("dict", "set")
NEVER_SHOWN = {
    columns.VALUE_OF_KEY: "[*]",
    columns.ATTRIBUTE: ".*",
    columns.CONTEXT_VARIABLE: "context variable",
    columns.KEY_OF_VALUE: "[*]",
}


class Snapshot:
    """Nodes are in order of address."""

    def __init__(self, path: Path, sources: Sources) -> None:
        with path.open("rb") as file:
            header = json.loads(file.readline())
            raw = {name: np.fromfile(file, code, length) for name, code, length in header["layout"]}
        path.unlink()
        self.left_out: bool = header["left_out"]
        self.type_names = {int(address): name for address, name in header["types"].items()}

        order = np.argsort(raw["address"])
        address, kind, size, entries = (
            np.insert(raw[name][order], ROOT, 0) for name in ("address", "kind", "size", "entries")
        )
        kinds = [Kind(*each) for each in header["kinds"]]
        kinds = [replace(k, file=sources.frame("", k.file, k.line).file) if k.file else k for k in kinds]
        kind[ROOT] = len(kinds)

        source = np.repeat(lookup(address, raw["run_source"]), raw["run_length"])
        rank = np.repeat(raw["run_rank"], raw["run_length"])
        target = lookup(address, raw["target"])
        unknown = np.flatnonzero(target < 0)
        by_alias = np.argsort(raw["alias"])
        self.parts = raw["alias"][by_alias]
        """The dicts, frames and cells that count with their owners."""
        stands_for = np.append(lookup(address, raw["alias_of"][by_alias]), -1)
        target[unknown] = stands_for[lookup(self.parts, raw["target"][unknown])]

        loose = (target < 0) & (rank == Rank.GUESSED)
        self.loose_pointers = source[loose], raw["target"][loose]
        """Words in native objects that lead to no object. They may lead to a traced block."""
        kept = (target > ROOT) & (source >= 0) & (source != target)
        labels, label = read_labels(raw["label"][kept], header["texts"], header["shown"])
        graph = HeapGraph(
            kinds=(*kinds, Kind("root")),
            labels=labels,
            stacks=(),
            address=address,
            kind=kind,
            size=np.where(entries > 0, size, chunk_size(size)),
            entries=entries,
            traced=np.zeros(len(address), np.int64),
            stack=np.full(len(address), -1, np.int32),
            hidden=np.zeros(len(address), bool),
            source=source[kept],
            target=target[kept],
            label=label,
            rank=rank[kept],
        )
        self.graph = loosen_weak_tables(graph, raw["label"][kept])


def read_labels(raw: Column, texts: list[str], shown: dict[str, str]) -> tuple[tuple[str, ...], Column]:
    index = {text: position for position, text in enumerate(texts)}
    known = sorted((int(tagged), index.setdefault(text, len(index))) for tagged, text in shown.items())
    tagged, positions = np.array([*known, (2**63, 0)], np.uint64).T
    unshown = np.array([index.setdefault(NEVER_SHOWN[tag], len(index)) for tag in range(4)])
    found = lookup(tagged, raw)
    label = np.where(found >= 0, positions[found].astype(np.int64), unshown[raw & 3])
    return tuple(index), np.where(raw < len(texts), raw.astype(np.int64), label).astype(np.int32)


def loosen_weak_tables(graph: HeapGraph, raw_label: Column) -> HeapGraph:
    """An entry of a weak set or dictionary lasts as long as its referent, so the referent answers for it.

    Only where the entry itself keeps the referent alive does the path run through the table.
    """
    live = np.zeros(len(graph) + 1, bool)
    live[graph.target[graph.label == columns.WEAK_REFERENCE]] = True
    in_table = np.array([kind.name in TABLES for kind in graph.kinds])[graph.kind][graph.source]
    weak = in_table & live[graph.target]
    partner = np.full(len(weak), -1)
    partner[in_table] = lookup(graph.address, raw_label[in_table] & ~np.uint64(7))
    beside = in_table & ~weak & (partner > ROOT) & live[partner]

    gone = np.bincount(graph.source[weak], minlength=len(graph))
    entries = np.maximum(graph.entries - gone, 0)
    size = graph.size - (graph.size - 64) * gone // np.maximum(graph.entries, 1)
    rank = np.where(weak | beside, Rank.WEAK_KEYED, graph.rank).astype(np.int8)
    loosened = replace(graph, entries=entries, size=size, rank=rank)
    return loosened.with_edges(partner[beside], graph.target[beside], Rank.STACK)
