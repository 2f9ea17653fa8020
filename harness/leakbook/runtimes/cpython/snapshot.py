"""Decodes the Python probe's snapshot into the shared heap graph."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from leakbook.model.graph import ROOT, Column, HeapGraph, Kind, Rank, lookup
from leakbook.probe.python.heap import columns
from leakbook.runtimes.cpython.capture import chunk_size
from leakbook.runtimes.sources import Sources
from leakbook.runtimes.written_names import DYNAMIC_CLASS, DYNAMIC_FUNCTION, unwritten

TABLES = ("dict", "set")
NEVER_SHOWN = {
    columns.VALUE_OF_KEY: "[*]",
    columns.ATTRIBUTE: ".*",
    columns.CONTEXT_VARIABLE: "context variable",
    columns.KEY_OF_VALUE: "[*]",
}


class Snapshot:
    """Reads the probe's file, and deletes it. In `graph`, nodes are in order of address.

    The probe writes references as addresses. Here they become node numbers, and every name that does not
    stand in the program's source is replaced.
    """

    def __init__(self, path: Path, sources: Sources) -> None:
        with path.open("rb") as file:
            header = json.loads(file.readline())
            raw = {name: np.fromfile(file, code, length) for name, code, length in header["layout"]}
        path.unlink()
        self.left_out: bool = header["left_out"]
        self.left_out_packages: bool = header["left_out_packages"]
        made_up = unwritten(header["doubtful"], header["files"])
        self.type_names = {
            int(address): DYNAMIC_CLASS if name in made_up else name
            for address, name in header["types"].items()
        }

        order = np.argsort(raw["address"])
        address, kind, size, entries = (
            np.insert(raw[name][order], ROOT, 0) for name in ("address", "kind", "size", "entries")
        )
        kinds, kind_numbers = distinct([shareable(Kind(*each), made_up, sources) for each in header["kinds"]])
        kind = kind_numbers[kind]
        kind[ROOT] = len(kinds)

        source = np.repeat(lookup(address, raw["run_source"]), raw["run_length"])
        rank = np.repeat(raw["run_rank"], raw["run_length"])
        target = lookup(address, raw["target"])
        unknown = np.flatnonzero(target < 0)
        by_alias = np.argsort(raw["alias"])
        self.parts = raw["alias"][by_alias]
        """The dicts, frames and cells that count with their owners."""
        stands_for = np.append(lookup(address, raw["alias_of"][by_alias]), [-1])
        target[unknown] = stands_for[lookup(self.parts, raw["target"][unknown])]

        loose = (target < 0) & (rank == Rank.GUESSED)
        self.loose_pointers = source[loose], raw["target"][loose]
        """Words in native objects that lead to no object. They may lead to a traced block."""
        kept = (target > ROOT) & (source >= 0) & (source != target)
        labels, label = read_labels(raw["label"][kept], header["texts"], header["shown"], made_up)
        graph = HeapGraph(
            kinds=(*kinds, Kind("root")),
            labels=labels,
            stacks=(),
            mechanisms=implied_mechanisms(labels),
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


def distinct[Item](items: list[Item]) -> tuple[list[Item], Column]:
    """Without repeats, and where each of the items is now."""
    numbers: dict[Item, int] = {}
    positions = np.array([numbers.setdefault(item, len(numbers)) for item in items], np.int32)
    return list(numbers), positions


def shareable(kind: Kind, made_up: set[str], sources: Sources) -> Kind:
    name = DYNAMIC_CLASS if kind.name in made_up else kind.name
    if kind.line and kind.file:
        return replace(kind, name=name, file=sources.frame("", kind.file, kind.line).file)
    return replace(kind, name=name, file=kind.file and sources.place(kind.file)[0])


def shareable_label(label: str, made_up: set[str]) -> str:
    if label.startswith(".") and label[1:] in made_up:
        return NEVER_SHOWN[columns.ATTRIBUTE]
    if label.startswith("context variable ") and label.removeprefix("context variable ") in made_up:
        return NEVER_SHOWN[columns.CONTEXT_VARIABLE]
    if made_up.isdisjoint(columns.code_names(label)):
        return label
    first_word = label.partition(" ")[0]
    return f"{first_word} {'variable' if first_word in ('closure', 'local') else DYNAMIC_FUNCTION}"


def implied_mechanisms(labels: tuple[str, ...]) -> dict[str, str]:
    context = NEVER_SHOWN[columns.CONTEXT_VARIABLE]
    return {".loggerDict": "logger"} | {label: context for label in labels if label.startswith(context)}


def read_labels(
    raw: Column, texts: list[str], shown: dict[str, str], made_up: set[str]
) -> tuple[tuple[str, ...], Column]:
    index = {text: position for position, text in enumerate(texts)}
    known = sorted((int(tagged), index.setdefault(text, len(index))) for tagged, text in shown.items())
    tagged, positions = np.array([*known, (2**63, 0)], np.uint64).T
    unshown = np.array([index.setdefault(NEVER_SHOWN[tag], len(index)) for tag in range(4)])
    found = lookup(tagged, raw)
    label = np.where(found >= 0, positions[found].astype(np.int64), unshown[raw & 3])
    labels, numbers = distinct([shareable_label(text, made_up) for text in index])
    return tuple(labels), numbers[np.where(raw < len(texts), raw.astype(np.int64), label)]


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
