"""What one column of a recording shows, on series that are given."""

import pytest

from leakbook.analysis.verdict.live.series import rate_between_collections, series_of
from leakbook.model import recording

SECONDS = range(100)


def samples(**columns):
    traffic = {"seconds": 1, recording.WORK: 0.1, recording.WAITS: 30, recording.SPENT: 0}
    table = {name: [rate * second for second in SECONDS] for name, rate in traffic.items()}
    return table | {name: list(map(value_at, SECONDS)) for name, value_at in columns.items()}


@pytest.mark.parametrize(
    ("length", "is_slowing"),
    [
        (lambda second: 30 * second, False),
        (lambda second: 30 * second + second % 3 * 40, False),
        (lambda second: 30 * second - (second > 95) * 100, True),
    ],
    ids=["steady", "with entries in flight", "the oldest begin to go"],
)
def test_a_holder_that_begins_to_shrink_is_slowing(length, is_slowing):
    assert series_of(samples(kept=length), "kept").slowing == is_slowing


@pytest.mark.parametrize("leak", [0, 8000])
def test_a_leak_beneath_garbage_shows_from_one_collection_to_the_next(leak):
    table = samples(
        collections=lambda second: second // 30, live=lambda second: leak * second + second % 30 * 500_000
    )
    assert rate_between_collections(table, 0) == leak
