"""Tells a growth's mechanism from its path and from what it keeps."""

import numpy as np

from leakbook.analysis.heap import paths
from leakbook.analysis.heap.gain import Gain
from leakbook.analysis.heap.tree import UNHELD
from leakbook.model.graph import UNNAMED, Column, Rank


def mechanism_of(gain: Gain, holder_path: paths.Path) -> str:
    growth, graph = gain.growth, gain.graph
    implied = [graph.mechanisms.get(each) for each in holder_path if each]
    first, last = (implied[0], implied[-1]) if implied else (None, None)
    if growth.resource:
        return growth.resource.removesuffix("s")
    if growth.only_hidden:
        return "native memory" if gain.kept.role == "block" else "native registry"
    if gain.tree.edge[gain.anchor] == UNHELD and not (gain.turn or any(implied)):
        return "native registry"
    if gain.turn:
        roles = {graph.kind_of(node).role for node in gain.chain_nodes}
        if "traceback" in roles:
            return "traceback"
        if last == "promise":
            return "promise"
        if gain.kept.role != "function" and wrap_functions(gain, np.array(gain.chain_nodes)):
            return "listener"
        return first if first == "context variable" else "chain"
    if last in ("handle", "logger"):
        return last
    if gain.only_swells and "WebAssembly memory" in gain.surrounding_roles():
        return "WebAssembly memory"
    top = graph.kinds[gain.top_kind]
    container = top if growth.slot else graph.kind_of(gain.anchor)
    if container.role in ("cache", "buffer") or gain.only_swells:
        return "cache" if container.role == "cache" else "buffer"
    first_edge = gain.tree.edge[growth.tops[:1]]
    if Rank.WEAK_KEYED in graph.rank[first_edge]:
        return "weak dictionary"
    if gain.kept.role == "class":
        return "class"
    if top.role == "function" or container.role == "waiter" or wrap_functions(gain, growth.tops):
        return "listener"
    if first == "context variable":
        return first
    under_items = np.isin(gain.tree.parent[growth.nodes], growth.tops)
    raised = graph.has_role("traceback")[growth.nodes[under_items]].any()
    return "traceback" if raised else "registry"


def wrap_functions(gain: Gain, nodes: Column) -> bool:
    """Most are a callback with its options: a record of the runtime's own, that refers to a function."""
    graph = gain.graph
    is_own = np.array([kind.own for kind in graph.kinds])[graph.kind[nodes]]
    records = nodes[~is_own]
    calling = graph.source[graph.has_role("function")[graph.target] & (graph.label != UNNAMED)]
    return bool(np.isin(records, calling).sum() > len(nodes) / 2)
