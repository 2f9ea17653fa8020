"""The verdict rule, on simulated series and on real programs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import simulate
from leakbook.analysis.verdict.trend import fit
from support import check, leakbook, write

RUNS = 12


@pytest.mark.parametrize("name", simulate.CLEAN)
def test_repeated_looks_raise_no_false_alarm(name):
    counts = simulate.tally(simulate.CLEAN[name], RUNS)
    assert counts["leak"] == 0
    assert counts["inconclusive"] <= RUNS / 10


@pytest.mark.parametrize("name", simulate.LEAKING)
def test_no_simulated_leak_is_cleared(name):
    counts = simulate.tally(simulate.LEAKING[name], RUNS)
    assert counts["no-leak"] == 0
    assert counts["leak"] >= RUNS / 2


@given(st.integers(-1000, 1000), st.integers(0, 10**10), st.sets(st.integers(1, 10**6), min_size=4))
def test_a_straight_line_gives_its_slope_however_it_is_sampled(slope, base, steps):
    steps = sorted(steps)
    trend = fit(steps, [base + slope * step for step in steps])
    assert trend.slope == pytest.approx(slope, abs=1e-6)
    assert trend.rising == (slope > 0)
    assert slope <= 0 or not trend.slowing


TWO_LEAKS = """
    small, large = [], []

    def step():
        small.append(bytes(100))
        large.append(bytes(1000))
"""


def case(folder, settings, scenario=TWO_LEAKS):
    write(folder / "jobs.py", scenario)
    return write(folder / "case.toml", f'scenario = "jobs.py"\n{settings}').parent


def holders(findings):
    return [each["holder"] for each in findings]


def test_several_leaks_come_largest_first_with_their_shares(tmp_path):
    result = check(case(tmp_path, ""), "--steps", 500)
    assert holders(result["findings"]) == ["jobs.large", "jobs.small"]
    assert [each["share"] for each in result["findings"]] == pytest.approx([0.87, 0.13], abs=0.03)
    assert result["interval"][0] <= result["bytes_per_step"] <= result["interval"][1]
    assert result["steps"] == 500


def test_an_accepted_leak_does_not_hide_another(tmp_path):
    result = check(case(tmp_path, 'accept = ["jobs.large"]'), "--steps", 500)
    assert result["verdict"] == "leak"
    assert (holders(result["findings"]), holders(result["accepted"])) == (["jobs.small"], ["jobs.large"])


def test_accepting_every_leak_clears_the_run(tmp_path):
    assert check(case(tmp_path, 'accept = ["large", "jobs.small"]'), "--steps", 500)["verdict"] == "no-leak"


@pytest.mark.parametrize(("budget", "verdict"), [('"2kB"', "no-leak"), ("500", "leak")])
def test_a_budget_allows_so_many_bytes_a_step(tmp_path, budget, verdict):
    assert check(case(tmp_path, f"budget = {budget}"), "--steps", 500)["verdict"] == verdict


def test_too_few_steps_are_inconclusive_and_say_what_to_try(tmp_path):
    result = check(case(tmp_path, "", "def step(): pass"), "--steps", 5)
    assert result["verdict"] == "inconclusive"
    assert "--steps" in result["try_next"]


def test_growth_that_no_finding_explains_is_reported(tmp_path):
    past_memray = "import ctypes\nmalloc = ctypes.CDLL(None).malloc\ndef step(): malloc(1000)"
    done = leakbook("check", case(tmp_path, "", past_memray), "--steps", 300)
    assert done.returncode == 1
    assert "Unexplained: 1.01 kB per step (100%)" in done.stdout


INNOCENT = {
    "bounded cache": """
        from collections import deque
        recent = deque(maxlen=500_000)
        def step(): recent.append(bytes(100))
    """,
    "levelled off": """
        from itertools import count
        numbers, seen = count(), {}
        def step(): seen[next(numbers) % 30_000] = bytes(100)
    """,
    "warm-up": """
        tables = []
        def step():
            if len(tables) < 20: tables.append(bytes(100_000))
    """,
    "sawtooth": """
        batch = []
        def step():
            batch.append(bytes(200))
            if len(batch) % 500 == 0: batch[:] = []
    """,
    "cycles": """
        def step():
            ring = []
            ring.append(ring)
    """,
    "pools": """
        pins = []
        def step():
            if len(pins) < 30:
                scratch = [bytes(1000) * (i % 2 + 1) for i in range(2000 * len(pins))]
                pins.append(bytes(5000))
    """,
}


@pytest.mark.parametrize("kind", INNOCENT)
def test_innocent_growth_is_cleared_by_its_kind(tmp_path, kind):
    result = check(case(tmp_path, "", INNOCENT[kind]), "--steps", 200_000)
    assert result["verdict"] == "no-leak"
    assert kind in [each["kind"] for each in result["bounded"]]


def test_a_cache_too_large_to_fill_is_cleared_by_its_declared_bound(tmp_path):
    result = check(case(tmp_path, "", INNOCENT["bounded cache"]), "--steps", 500)
    assert (result["verdict"], holders(result["bounded"])) == ("no-leak", ["jobs.recent"])


def test_eviction_code_that_can_be_reached_is_a_bound(tmp_path):
    guarded = """
        LIMIT, recent = 30_000, []
        def step():
            recent.append(bytes(100))
            if len(recent) > LIMIT: recent.pop(0)
    """
    result = check(case(tmp_path, "", guarded), "--steps", 500)
    assert result["verdict"] == "no-leak"
    assert result["bounded"][0]["detail"].endswith("of 30,000 entries, by the code at jobs.py:4")


def test_a_cache_that_fills_just_after_a_fixed_run_is_no_leak(tmp_path):
    source = "from collections import deque\nlast = deque(maxlen=2100)\ndef step(): last.append(bytes(900))"
    assert check(case(tmp_path, "", source), "--steps", 2000)["verdict"] == "no-leak"
