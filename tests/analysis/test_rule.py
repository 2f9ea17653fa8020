"""The rule, reached directly: a table of series and leads, and the ruling that each must get."""

import math
import random
import re
from dataclasses import replace

import pytest

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict import thresholds
from leakbook.analysis.verdict.attribution import Attribution
from leakbook.analysis.verdict.conclusion import conclude
from leakbook.analysis.verdict.evidence import End, Evidence
from leakbook.analysis.verdict.live import thresholds as live_thresholds
from leakbook.analysis.verdict.rule import judge
from leakbook.analysis.verdict.wording import KEYWORDS, Spelling
from leakbook.model.bounds import Bound, BoundKind, EvictionHint, Trigger
from leakbook.model.results import Finding, Frame
from leakbook.model.run import Plan
from support import REPOSITORY

SWEEP = Frame("cache.py", 7, "sweep")


def lead(name, entries_per_step=1.0, size=100, **more):
    finding = Finding(
        name,
        (name,),
        name,
        "registry",
        "",
        "bytes",
        entries_per_step * size,
        {},
        entries_per_step,
        is_held=True,
    )
    return Lead(finding, **{"count": 1000, "steps": 1000, "seconds": 0.1} | more)


def evidence(steps=100_000, seconds=10.0, leads=(), end=None, plan=None, untested=False, **series):
    """Each series is a function of the step. One that is named after a lead is that holder's length."""
    axis = [steps * row / 200 for row in range(1, 201)]
    times = [seconds * step / steps for step in axis]
    samples = {"step": axis, "seconds": times, "quiet seconds": times, "quiet step seconds": times}
    holders = {each.name for outer in leads for each in outer.with_inner()}
    for name, value_at in {"live": lambda step: 0, "rss": lambda step: 0, **series}.items():
        samples[f"holder:{name}" if name in holders else name] = [float(value_at(step)) for step in axis]
    return Evidence(Attribution(samples, leads, plan or Plan()), end, is_clock_untested=untested)


def times(rate):
    return lambda step: rate * step


def coupons(keys):
    return lambda step: keys * (1 - (1 - 1 / keys) ** step)


def noise(swing):
    chance = random.Random(0)
    return lambda step: chance.uniform(0, swing)


LIST = {"leads": [lead("kept")], "live": times(100), "kept": times(1)}
CACHE = lead("cache", size=2000, bound=Bound(BoundKind.ENFORCED, 10**7))
FILLING = {"leads": [CACHE], "live": times(2000), "cache": times(1)}
CHAIN = lead("last", is_chain=True)
SLOW = {"steps": 400, "seconds": 39}

TABLE = {
    # Was there enough of it?
    "level": ({}, "no-leak", "level"),
    "level, too few steps": ({"steps": 15_000}, "inconclusive", "too short to clear"),
    "level, too few seconds": ({"seconds": 5}, "inconclusive", "too short to clear"),
    "level for 8 s": ({"seconds": 8}, "no-leak", "level"),
    "level for 8 s, with a thread": (
        {"seconds": 8, "background": times(1)},
        "inconclusive",
        "too short to clear",
    ),
    "slow steps, at the time limit": ({**SLOW, "end": End.TIME}, "no-leak", "level"),
    "slow steps, on a busy machine": ({**SLOW, "end": End.BUSY}, "inconclusive", "too short to clear"),
    "ten steps": ({"steps": 10, "end": End.STEPS}, "inconclusive", "too few steps"),
    "more time was allowed": ({"plan": Plan(max_seconds=300)}, "inconclusive", "too short to clear"),
    "a list": (LIST, "leak", "memory"),
    "a list, too briefly": ({**LIST, "seconds": 5}, "inconclusive", "too short to accuse"),
    "a list, on a busy machine": (
        {**LIST, "seconds": 5, "end": End.BUSY},
        "inconclusive",
        "too short to accuse",
    ),
    "a list, with more time allowed": (
        {**LIST, "plan": Plan(max_seconds=300)},
        "inconclusive",
        "too short to accuse",
    ),
    "a swept cache, as memory catches up": (
        {**LIST, "kept": lambda step: step % 65_000, "end": End.MEMORY},
        "inconclusive",
        "too short to accuse",
    ),
    "a late start": ({"live": lambda step: max(step - 80_000, 0) * 100}, "inconclusive", "no holder"),
    "one in 5,000, beneath noise": (
        {"leads": [lead("kept", 0.0002)], "kept": lambda step: step // 5000, "live": noise(500_000)},
        "leak",
        "holder",
    ),
    "a working list that happens to rise": (
        {
            "leads": [lead("scratch", 0.002)],
            "scratch": lambda step: step // 500 + step // 500 % 2 * 300,
            "live": noise(500_000),
        },
        "inconclusive",
        "too short to accuse",
    ),
    "no holder, with time left": ({"live": times(100)}, "inconclusive", "no holder"),
    "no holder, to the end": ({"live": times(100), "end": End.TIME}, "leak", "memory"),
    "no holder, less than a native cache": (
        {**SLOW, "live": times(300), "end": End.TIME},
        "inconclusive",
        "no holder",
    ),
    "no holder, on a busy machine": ({"live": times(100), "end": End.BUSY}, "inconclusive", "no holder"),
    # Is it excused?
    "a cache that is filling": (FILLING, "no-leak", "excused"),
    "a cache past its bound": (
        {**FILLING, "leads": [replace(CACHE, bound=Bound(BoundKind.EVICTION_CODE, 1000))]},
        "leak",
        "memory",
    ),
    "a small list beside it": (
        {**FILLING, "leads": [CACHE, lead("kept", size=8)], "kept": times(1)},
        "leak",
        "holder",
    ),
    "a chain beside it": (
        {**FILLING, "leads": [CACHE, CHAIN], "live": times(2100)},
        "inconclusive",
        "covered",
    ),
    "a chain that two surveys show": (
        {**FILLING, "leads": [CACHE, replace(CHAIN, is_repeated=True)], "live": times(2100)},
        "leak",
        "holder",
    ),
    "lists inside it": (
        {**FILLING, "leads": [replace(CACHE, inner=(lead("kept"),))], "kept": times(1)},
        "leak",
        "holder",
    ),
    "lists inside it that stop": (
        {**FILLING, "leads": [replace(CACHE, inner=(lead("kept"),))], "kept": lambda step: 50},
        "no-leak",
        "excused",
    ),
    "an accepted list": ({**LIST, "plan": Plan(accept=("kept",))}, "no-leak", "excused"),
    "a list within the budget": ({**LIST, "plan": Plan(budget=200)}, "no-leak", "budget"),
    "a sweeping thread": (
        {**LIST, "leads": [lead("kept", hints=(EvictionHint(Trigger.THREAD, SWEEP),))], "end": End.TIME},
        "inconclusive",
        "eviction not seen",
    ),
    "expiry code, clock not moved": (
        {**LIST, "leads": [lead("kept", hints=(EvictionHint(Trigger.CLOCK, SWEEP),))], "untested": True},
        "inconclusive",
        "eviction not seen",
    ),
    "expiry code that did nothing": (
        {**LIST, "leads": [lead("kept", hints=(EvictionHint(Trigger.CLOCK, SWEEP),))]},
        "leak",
        "memory",
    ),
    "a backlog": ({**LIST, "leads": [lead("kept", is_backlog=True)]}, "inconclusive", "backlog"),
    "a million keys": (
        {**LIST, "kept": coupons(10**6), "live": times(95), "end": End.TIME},
        "inconclusive",
        "slowing",
    ),
    "the last rare keys": (
        {"leads": [lead("kept", 0.0002)], "kept": lambda step: 3000 + step // 5000},
        "inconclusive",
        "too short to accuse",
    ),
    "keys that have run out": ({"leads": [lead("kept")], "kept": coupons(3000)}, "no-leak", "level"),
    # Is it counted?
    "RSS outside the heap": ({"outside": times(50), "end": End.TIME}, "leak", "memory"),
    "RSS that has only begun to move": ({"outside": times(8)}, "inconclusive", "pages"),
    "a buffer that is being written": (
        {"outside": times(50), "untouched": lambda step: 10**8, "end": End.TIME},
        "inconclusive",
        "pages",
    ),
    "a child with no probe": ({"children": times(500), "end": End.TIME}, "leak", "memory"),
    "zombies": ({"zombies": times(0.01)}, "leak", "resource"),
    "a pool that adds five threads": (
        {"threads": lambda step: step // 12_000},
        "inconclusive",
        "too short to accuse",
    ),
}


@pytest.mark.parametrize(("given", "verdict", "basis"), TABLE.values(), ids=TABLE)
def test_the_ruling(given, verdict, basis):
    ruling = judge(seen := evidence(**given))
    assert (ruling.verdict, ruling.basis) == (verdict, basis)
    result = conclude(ruling, seen, Spelling())
    assert (result.try_next is not None) == (verdict == "inconclusive")
    assert (result.ruled_out is not None) == (verdict == "no-leak")
    assert result.interval[0] <= result.bytes_per_step <= result.interval[1]


def test_a_clean_verdict_says_what_it_rules_out():
    result = conclude(judge(seen := evidence(steps=20_000)), seen, Spelling())
    assert result.reason.endswith(
        "within 17,000 steps or 8.5 s, and comes at least once in 6,000 steps or 3 s."
    )


def test_an_inconclusive_result_names_its_suspect_and_spells_the_option_as_its_caller_does():
    result = conclude(judge(seen := evidence(**LIST, seconds=5)), seen, KEYWORDS)
    assert ([each.holder for each in result.suspects], result.findings) == (["kept"], ())
    assert result.try_next == "Run it longer, with max_seconds=300."


def test_a_run_that_stops_at_a_safe_count_of_descriptors_is_not_told_to_allow_more_memory():
    given = evidence(4000, end=End.MEMORY, fds=coupons(2000))
    assert conclude(judge(given), given, Spelling()).try_next == "Run it longer, with --steps 20000."


@pytest.mark.parametrize(("page", "module"), [("verdict.md", thresholds), ("watch.md", live_thresholds)])
def test_the_manual_names_every_threshold(page, module):
    manual = set(re.findall(r"`(?!LEAKBOOK|PYTHON|NODE)([A-Z_]+)`", (REPOSITORY / "docs" / page).read_text()))
    assert manual == {name for name in vars(module) if name.isupper()}


def test_a_pool_whose_connections_come_and_go_is_not_accused():
    def pool(step):
        return 100 + step / 100 + (60 if round(step) % 3 else 0)

    assert judge(evidence(4000, end=End.TIME, fds=pool)).verdict == "inconclusive"
    assert judge(evidence(4000, end=End.TIME, fds=lambda step: 100 + step / 100)).verdict == "leak"


def test_a_working_list_is_no_finding_beside_the_leak_that_explains_the_growth():
    kept = lead("kept", entries=100_000, found_at=100_000)
    scratch = lead("scratch", 0.005, 1000, count=5, entries=400, found_at=100_000)
    swing = noise(500_000)
    seen = evidence(leads=[kept, scratch], end=End.STEPS, live=lambda step: 100 * step + swing(step))
    assert [each.holder for each in conclude(judge(seen), seen, Spelling()).findings] == ["kept"]


@pytest.mark.parametrize(("entries", "verdict"), [(100_000, "leak"), (120_000, "inconclusive")])
def test_a_holder_that_kept_its_pace_is_a_leak_though_memory_slows(entries, verdict):
    kept = lead("kept", entries=entries, found_at=100_000)
    seen = evidence(leads=[kept], end=End.STEPS, live=lambda step: 100 * step + 5e6 * coupons(20_000)(step))
    assert judge(seen).verdict == verdict


def replaced_at(step, found_at=0):
    """A worker's list, in a pool that replaces the worker once."""

    def length(now):
        return now if now < step else now - step if 0 < found_at <= now else math.nan

    return {"leads": [lead("kept", found_at=found_at)], "kept": length, "live": times(100)}


def result_of(seen):
    return conclude(judge(seen), seen, Spelling())


def test_a_holder_that_ended_with_its_process_is_neither_accused_nor_excused():
    for step in (15_000, 90_000):
        result = result_of(evidence(**replaced_at(step)))
        assert (result.verdict, result.findings, result.bounded) == ("inconclusive", (), ())


@pytest.mark.parametrize(("step", "verdict"), [(15_000, "leak"), (50_000, "inconclusive")])
def test_a_new_workers_holder_must_outlive_its_predecessor(step, verdict):
    assert result_of(evidence(**replaced_at(step, found_at=step + 5000))).verdict == verdict


@pytest.mark.parametrize("bound", [None, Bound(BoundKind.ENFORCED, 60_000)])
@pytest.mark.parametrize(("steps", "is_settling"), [(65_000, True), (200_000, False)])
def test_a_rate_is_settling_while_it_counts_a_cache_that_has_filled(bound, steps, is_settling):
    seen = evidence(
        steps,
        leads=[lead("kept"), lead("cache", size=200, bound=bound)],
        kept=times(1),
        cache=lambda step: min(step, 60_000),
        live=lambda step: 100 * step + 200 * min(step, 60_000),
    )
    assert (judge(seen).verdict, seen.attribution.is_rate_settling) == ("leak", is_settling)


@pytest.mark.parametrize(
    ("rest", "is_reported"), [(times(30), True), (lambda step: 1e6 * (step > 70_000), False)]
)
def test_one_jump_beside_a_leak_is_no_unexplained_rate(rest, is_reported):
    seen = evidence(**LIST | {"live": lambda step: 100 * step + rest(step)})
    assert (result_of(seen).unexplained_bytes_per_step > 0) == is_reported
