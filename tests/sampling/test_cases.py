"""The cases that ship, end to end."""

import pytest

from support import CASES, check, long


def test_aiohttp_cache_is_named_with_its_storing_line():
    result = check(CASES / "aiohttp-not-found", "--variant", "bad", "--steps", 1000)
    finding = result["findings"][0]
    assert result["verdict"] == "leak"
    assert 6500 < result["bytes_per_step"] < 9000
    assert finding["holder"] == "aiohttp.web_app._build_middlewares"
    assert (finding["stored_at"]["file"], finding["stored_at"]["line"]) == ("aiohttp/web_app.py", 548)


@pytest.mark.long
def test_aiohttp_fixed_release_is_clean():
    assert check(CASES / "aiohttp-not-found", "--variant", "fixed")["verdict"] == "no-leak"


@pytest.mark.parametrize(
    ("case", "more"), [("agent-terminate", {"task Agent.consume"}), ("agent-cancel", set())]
)
def test_each_leak_of_the_agent_loop_is_its_own_finding(case, more):
    result = check(CASES / case, "--steps", 1000)
    leaks = {"agent_loop.shutdown.listeners", "timer Agent.cancel", "agent_loop.seen_response_ids"}
    assert {finding["holder"] for finding in result["findings"]} == leaks | more
    assert [each["holder"] for each in result["bounded"]] == ["agent_loop.count_tokens"]
    assert result["gauges_per_step"]["abort listeners"] == pytest.approx(1)


@pytest.mark.parametrize("case", ["agent-terminate", long("agent-cancel")])
def test_the_agent_loops_patch_mends_it(case):
    assert check(CASES / case, "--variant", "fixed", "--steps", 50_000)["verdict"] == "no-leak"
