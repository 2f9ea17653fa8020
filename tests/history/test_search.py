"""The search alone, on generated graphs."""

import math

from hypothesis import given
from hypothesis import strategies as st

from leakbook.history.search import search
from leakbook.model.history import Revision


def line(count):
    return [Revision(str(index), (str(index - 1),)) for index in range(count)]


@st.composite
def graphs(draw):
    """With merges, and a last revision that descends from all the others."""
    revisions = []
    for index in range(draw(st.integers(0, 40))):
        parents = draw(st.sets(st.integers(max(-1, index - 6), index - 1), min_size=1, max_size=3))
        revisions.append(Revision(str(index), tuple(map(str, parents))))
    merged = {parent for each in revisions for parent in each.parents}
    return [*revisions, Revision("last", tuple(each.id for each in revisions if each.id not in merged))]


def searched(revisions, guilty, broken=(), **options):
    bad, tried = {guilty.id}, []
    for each in revisions:
        bad |= {each.id} if bad.intersection(each.parents) else set()

    def judge(batch):
        tried.extend(batch)
        return ["skip" if each in broken else "bad" if each.id in bad else "good" for each in batch]

    return search(revisions, judge, **options), tried


@given(graphs(), st.data())
def test_it_finds_the_guilty_revision_in_any_graph_whatever_the_first_guess(revisions, data):
    guilty, first_guess = (
        data.draw(st.sampled_from(revisions)),
        data.draw(st.none() | st.sampled_from(revisions)),
    )
    found, tried = searched(revisions, guilty, first_guess=first_guess)
    assert found == [guilty]
    assert len(tried) == len(set(tried))


@given(graphs(), st.data(), st.integers(1, 4))
def test_skips_leave_the_guilty_one_among_candidates_that_no_trial_could_part(revisions, data, width):
    guilty, broken = data.draw(st.sampled_from(revisions)), data.draw(st.sets(st.sampled_from(revisions)))
    found, _ = searched(revisions, guilty, broken, width=width)
    assert guilty in found
    assert set(found[:-1]) <= broken


@given(st.integers(2, 2000), st.data())
def test_a_right_first_guess_costs_two_trials_and_a_wrong_one_two_more_than_none(count, data):
    revisions = line(count)
    guilty, wrong = (revisions[data.draw(st.integers(0, count - 1))] for _ in range(2))
    assert len(searched(revisions, guilty, first_guess=guilty)[1]) <= 2
    assert len(searched(revisions, guilty)[1]) <= math.ceil(math.log2(count))
    assert len(searched(revisions, guilty, first_guess=wrong)[1]) <= math.ceil(math.log2(count)) + 2


def test_a_long_broken_stretch_is_stepped_around():
    revisions = line(200)
    found, tried = searched(revisions, revisions[160], set(revisions[70:130]))
    assert found == [revisions[160]]
    assert len(tried) <= 12
