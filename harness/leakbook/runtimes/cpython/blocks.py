"""Joins memray's surviving blocks to the heap graph.

A block that holds a known object gives it a true size and a stack. Any other becomes a hidden node, typed
by its header if it has one, and linked by whatever words in other blocks point at it. That finds lost
references, native payloads, and the cycles that the collector cannot see.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from leakbook.model.graph import RUNTIME_BLOCK, Column, HeapGraph, Kind, Rank, lookup
from leakbook.runtimes.cpython.capture import Blocks
from leakbook.runtimes.cpython.snapshot import Snapshot

HEADER_WORDS = (0, 2, 4)
"""An object may follow the collector's header, and before that the pointers to its dict."""
LONGEST_HEADER_WORDS = 4
MOST_COPIED = 32 << 20
LEAST_COPIED_EACH = 1024
"""The blocks share MOST_COPIED evenly, but each gets enough for an object's header and fields."""
DEEPEST_POINTER = 64
"""How far into a block a pointer may aim, past a header or for alignment."""


@dataclass(frozen=True)
class Contents:
    """The start of each block, as machine words. Block i has `count[i]` of them, from `words[first[i]]`."""

    words: Column
    first: Column
    count: Column


def read_contents(blocks: Blocks, call: Callable[..., object], scratch: Path) -> Contents:
    each = max(LEAST_COPIED_EACH, MOST_COPIED // max(len(blocks.size), 1))
    count = np.where(blocks.mapped, 0, np.minimum(blocks.size, each) // 8)
    wanted, copy = scratch / "wanted", scratch / "contents"
    np.column_stack([blocks.address, (count * 8).astype(np.uint64)]).tofile(wanted)
    call("peek", wanted=str(wanted), path=str(copy))
    words = np.append(
        np.fromfile(copy, np.uint64), np.zeros(max(HEADER_WORDS) + LONGEST_HEADER_WORDS, np.uint64)
    )
    copy.unlink()
    return Contents(words, np.cumsum(count) - count, count)


def add_blocks(snapshot: Snapshot, blocks: Blocks, contents: Contents, header_bytes: int) -> HeapGraph:
    """A header ends with the object's type. With the GIL, the one word before it counts references."""
    type_word = header_bytes // 8 - 1
    graph = snapshot.graph
    type_addresses = np.array(sorted(snapshot.type_names), np.uint64)
    node = np.full(len(blocks.size), -1)
    type_index = np.full(len(blocks.size), -1)
    header = np.zeros(len(blocks.size), np.int64)
    for skip in HEADER_WORDS:
        references = contents.words[contents.first + skip]
        found = lookup(type_addresses, contents.words[contents.first + skip + type_word])
        fits = (type_index < 0) & (found >= 0) & (contents.count > skip + type_word)
        if type_word == 1:
            fits &= (references > 0) & (references < 2**32)
        type_index[fits], header[fits] = found[fits], skip
        node[fits] = lookup(graph.address, blocks.address[fits] + np.uint64(8 * skip))

    hidden = node < 0
    node[hidden] = len(graph) + np.arange(hidden.sum())
    is_part = lookup(snapshot.parts, blocks.address + (8 * header).astype(np.uint64)) >= 0
    # Memory that was never written may look like a header by chance, but not like the same one twice.
    is_lone = np.bincount(type_index + 1, hidden)[type_index + 1] == 1
    is_raw = is_part | is_lone | (type_index < 0)
    used, which = np.unique(
        np.select([blocks.mapped, is_raw & blocks.pythons, is_raw], [-2, -3, -1], type_index)[hidden],
        return_inverse=True,
    )
    raw = {-3: Kind(RUNTIME_BLOCK, "block"), -2: Kind("mmap", "block"), -1: Kind("malloc", "block")}
    known = {kind.name: replace(kind, file="", line=0) if kind.line else kind for kind in graph.kinds}
    names = {index: snapshot.type_names[int(type_addresses[index])] for index in used if index >= 0}
    kinds = [
        raw.get(index) or known.get(names[index]) or Kind(names[index], "opaque", True) for index in used
    ]

    def extended(column: Column, values: Column | int) -> Column:
        return np.append(column, np.broadcast_to(values, hidden.sum()).astype(column.dtype))

    joined = replace(
        graph,
        kinds=(*graph.kinds, *kinds),
        stacks=blocks.stacks,
        address=extended(graph.address, blocks.address[hidden]),
        kind=extended(graph.kind, len(graph.kinds) + which),
        size=extended(graph.size, 0),
        entries=extended(graph.entries, 0),
        traced=extended(graph.traced, 0),
        stack=extended(graph.stack, -1),
        hidden=extended(graph.hidden, True),
    )
    joined.traced[node], joined.stack[node] = blocks.cost, blocks.stack

    block = np.repeat(np.arange(len(node)), contents.count)
    to_object = header[block] - (np.arange(len(block)) - contents.first[block])
    # The collector's links join strangers, and every object points to its type.
    telling = (type_index[block] < 0) | ~np.isin(to_object, range(-type_word, 3))
    source = np.append(node[block[telling]], snapshot.loose_pointers[0])
    pointer = np.append(contents.words[: len(block)][telling], snapshot.loose_pointers[1])
    target = pointed_at(pointer, graph, blocks, node)
    # What the walk read in full, it has linked already.
    read_in_full = ~joined.hidden & ~joined.has_role("opaque")
    useful = (target > 0) & (target != source) & (joined.hidden[target] | ~read_in_full[source])
    return joined.with_edges(source[useful], target[useful], Rank.GUESSED)


def pointed_at(pointer: Column, graph: HeapGraph, blocks: Blocks, node: Column) -> Column:
    target = lookup(graph.address, pointer)
    if len(node):
        block = np.maximum(np.searchsorted(blocks.address, pointer, "right") - 1, 0)
        offset = pointer - blocks.address[block]
        inside = offset < np.clip(blocks.size[block], 1, DEEPEST_POINTER + 1).astype(np.uint64)
        target = np.where((target < 0) & inside, node[block], target)
    return target
