"""Hunks, from what git really prints."""

from histories import make_history
from leakbook.environments.git import Repository
from leakbook.history.commits import Hunk, read_hunks


def test_hunks_survive_awkward_names_and_lines(tmp_path):
    odd = "plan b/é.sql"
    commits = [
        ("Open", {odd: "-- a/note\nkeep\n", "gone.py": "x\n", "data.bin": "\0"}),
        ("Change", {odd: "keep\nold\rmac\n++ b/last", "gone.py": None, "data.bin": "\0\0"}),
    ]
    _, last = make_history(tmp_path, commits)
    assert read_hunks(Repository(tmp_path), "-1", last)[last] == [
        Hunk("gone.py", range(1), range(0), ["x"], []),
        Hunk(odd, range(1), range(0), ["-- a/note"], []),
        Hunk(odd, range(2, 2), range(1, 3), [], ["old\rmac", "++ b/last"]),
    ]
