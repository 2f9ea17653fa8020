"""What a session makes of the readings that follow a pair of snapshots."""

from types import SimpleNamespace

import pytest

from leakbook.model.run import Plan
from leakbook.sampling.session import Limits, Session


@pytest.mark.parametrize(
    ("after", "recorded"),
    [
        ({"live": 5_300_000, "tasks": 1000}, 5_000_000),  # the snapshots left memory of their own
        ({"live": 4_000_000, "tasks": 1000}, 5_000_000),  # they collected old garbage
        ({"live": 1_000_000, "tasks": 1}, 1_000_000),  # the program's tasks ended meanwhile
    ],
)
def test_only_what_the_snapshots_changed_is_taken_out(after, recorded):
    readings = {"live": 5_000_000, "tasks": 1000}
    inspector = SimpleNamespace(sample=readings.copy, settle=lambda: None)
    session = Session(SimpleNamespace(advance=lambda *_: None), inspector, Plan(), Limits())
    for _ in range(10):
        session.advance(1)
    readings.update(after)
    session.resume()
    assert session.samples["live"][-1] == recorded
