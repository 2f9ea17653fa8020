"""Objects and bytes by type."""

from collections import Counter

import numpy as np

from leakbook.model.graph import HeapGraph
from leakbook.model.run import TypeCount


def count_by_type(graph: HeapGraph) -> tuple[Counter[str], Counter[str]]:
    """Without the root, or memory that is no object."""
    sizes = np.where(graph.hidden, graph.traced, graph.size)[1:]
    objects, space = (np.bincount(graph.kind[1:], each, len(graph.kinds)) for each in (None, sizes))
    counts: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for kind, count, total in zip(graph.kinds, objects, space, strict=True):
        if count and kind.role != "block":
            counts[kind.name] += int(count)
            totals[kind.name] += int(total)
    return counts, totals


def census(before: HeapGraph, after: HeapGraph) -> tuple[TypeCount, ...]:
    """The type that gained most comes first."""
    (was, bytes_was), (now, bytes_now) = count_by_type(before), count_by_type(after)
    rows = (TypeCount(name, was[name], now[name], bytes_was[name], bytes_now[name]) for name in {*was, *now})
    return tuple(sorted(rows, key=lambda row: (row.before - row.after, -row.bytes_after, row.name)))
