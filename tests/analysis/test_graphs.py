"""The tree of paths, the merging of paths and retained sizes, against plain definitions on random graphs."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from leakbook.analysis.heap import paths
from leakbook.analysis.heap.findings import find_leads
from leakbook.analysis.heap.queries import Queries
from leakbook.analysis.heap.tree import UNHELD, build_tree
from leakbook.model.graph import HeapGraph, Kind, Rank

LABELS = ("", "[*]", "app", ".next", ".items")


def graph_of(count, edges, address=None):
    """An edge is source, target, label and rank. Every object takes 16 bytes."""
    source, target, label, rank = np.array(edges, np.int32).reshape(-1, 4).T
    zeros = np.zeros(count, np.int64)
    return HeapGraph(
        (Kind("Node", own=True),),
        LABELS,
        (),
        np.array(address or range(count), np.uint64),
        *(zeros, zeros + 16, zeros, zeros, zeros - 1, zeros > 0),
        *(source, target, label, rank.astype(np.int8)),
    )


@st.composite
def graphs(draw, ranks=tuple(Rank)):
    count = draw(st.integers(2, 14))
    ends = st.integers(0, count - 1), st.integers(1, count - 1)
    edge = st.tuples(*ends, st.integers(0, len(LABELS) - 1), st.sampled_from(ranks))
    return graph_of(count, draw(st.lists(edge.filter(lambda each: each[0] != each[1]), max_size=30)))


def distances(graph, starts, usable):
    found = dict.fromkeys(starts, 0)
    for node in (queue := list(starts)):
        for target in graph.target[(graph.source == node) & usable].tolist():
            if target not in found:
                found[target] = found[node] + 1
                queue.append(target)
    return found


@given(graphs())
def test_every_object_has_one_path_made_of_real_references(graph):
    tree = build_tree(graph)
    position = np.argsort(tree.order)
    assert sorted(tree.order) == list(range(len(graph)))
    for node in range(1, len(graph)):
        assert position[tree.parent[node]] < position[node]
        if (edge := tree.edge[node]) != UNHELD:
            assert (graph.source[edge], graph.target[edge]) == (tree.parent[node], node)


@given(graphs())
def test_a_named_path_is_a_shortest_one(graph):
    tree = build_tree(graph)
    for node, distance in distances(graph, [0], graph.rank == Rank.NAMED).items():
        assert len(tree.ancestry(node)) == distance


@given(graphs(ranks=[Rank.NAMED]), st.integers(1, 13))
def test_retained_is_what_no_other_path_reaches(graph, pick):
    node, tree = 1 + pick % (len(graph) - 1), build_tree(graph)
    others = distances(graph, np.flatnonzero(tree.edge == UNHELD).tolist(), graph.source != node)
    freed = set(range(len(graph))) - set(others) | {node}
    assert Queries(tree).retained(np.array([node])).bytes == 16 * len(freed)


@given(graphs())
def test_subtree_sizes_add_up(graph):
    tree = build_tree(graph)
    under = [node for each in range(1, len(graph)) for node in tree.ancestry(each)]
    assert Queries(tree).subtree_sizes().tolist() == (16 * np.bincount(under)).tolist()


@given(graphs())
def test_a_heap_that_has_not_changed_has_no_growth(graph):
    assert find_leads(graph, graph, 1) == []


@given(st.integers(0, 40), st.integers(3, 40), st.randoms(use_true_random=False))
def test_growth_is_counted_right_however_addresses_are_reused(had, gained, chance):
    def heap(items):
        edges = [(0, 1, 2, 0), (1, 2, 4, 0), *((2, 3 + item, 1, 0) for item in range(items))]
        return graph_of(3 + items, edges, [0, 1, 2, *chance.sample(range(3, 100), items)])

    (lead,) = find_leads(heap(had), heap(had + gained), 1)
    assert (lead.finding.holder, lead.finding.objects_per_step) == ("app.items", {"Node": gained})


@given(st.lists(st.sampled_from([".a", ".b", "[*]", "local x"]), min_size=1, max_size=4), st.integers(5, 60))
def test_chains_of_any_length_merge_into_one_path(turn, turns):
    def walked(count):
        path = ("app",)
        for label in turn * count:
            path = paths.extend(path, label)
        return path

    assert walked(turns) == walked(4)
    assert paths.split_chain(walked(turns))[0][0] == "app"


def test_a_chain_a_million_deep_is_one_short_finding():
    def heap(links):
        nodes = np.arange(1, links + 1)
        chain = np.column_stack([nodes, nodes + 1, nodes * 0 + 3, nodes * 0])
        return graph_of(links + 2, np.vstack([(0, 1, 2, 0), chain]))

    (lead,) = find_leads(heap(1_000_000), heap(1_000_100), 100)
    assert (lead.finding.path, lead.finding.objects_per_step) == (("app", ".next", "…"), {"Node": 1})
