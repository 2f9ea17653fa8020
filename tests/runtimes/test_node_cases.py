"""The Node.js cases that ship, end to end."""

import pytest

import leakbook
from node_support import path_with
from support import CASES, check, conda, need


@pytest.fixture(autouse=True)
def needs_node():
    need("node")


def test_the_replay_buffer_outlives_its_stream():
    (finding,) = check(CASES / "stream-replay", "--steps", 300)["findings"]
    assert (finding["holder"], finding["kept"]) == ("setup().#streams", "ReplayStream")
    assert finding["stored_at"]["source"] == "this.#streams.set(id, stream);"


def test_its_fix_keeps_concurrent_readers_working():
    run = leakbook.load(CASES / "stream-replay").check("fixed", steps=1000, concurrency=8)
    assert run.result.verdict == "no-leak"


def test_p_queue_leaves_its_listeners_on_a_shared_signal():
    finding = check(CASES / "p-queue-shared-signal", "--steps", 300)["findings"][0]
    assert "signal" in finding["holder"]
    assert (finding["stored_at"]["file"], finding["stored_at"]["line"]) == ("p-queue/dist/index.js", 215)


@pytest.mark.long
@pytest.mark.parametrize(("variant", "states"), [("good", 0), ("bad", 200), ("fixed", 0)])
def test_xstate_under_100_k6_requests(monkeypatch, variant, states):
    monkeypatch.setenv("PATH", path_with(conda("k6"))["PATH"])
    run = leakbook.load(CASES / "xstate-server").run(variant, steps=100)
    counts = {each.name: each.before for each in run.census}
    assert (counts.get("State", 0), counts["StateNode"]) == (states, 3)
    holders = [(each.holder, each.stored_at.line) for each in run.result.findings]
    assert holders == [("xstate/lib/registry.js → children", 12)] * bool(states)
