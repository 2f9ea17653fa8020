"""Expiry, excuses and the clock, on real programs."""

import pytest

import compose
from checking import busy_machine
from node_support import path_with
from support import check, conda, long, need, write

EXPIRING = """
    import collections, datetime, time
    from time import monotonic
    cache = collections.deque()
    def step():
        cache.append(({now}, bytes(100)))
        while cache[0][0] < {now} - {age}: cache.popleft()
        {beside}
"""


def checked(folder, source, *options, name="scenario.py"):
    if name.endswith("mjs"):
        need("node")
    return check(write(folder / name, source), *(options or ("--steps", 3000)))


def holders(findings):
    return [each["holder"] for each in findings]


@pytest.mark.parametrize(
    ("now", "age", "seconds"),
    [("monotonic()", "60", 60), ("datetime.datetime.now()", "datetime.timedelta(hours=1)", 3600)],
)
def test_a_cache_that_expires_is_cleared_with_its_expiry_and_plateau(tmp_path, now, age, seconds):
    result = checked(tmp_path, EXPIRING.format(now=now, age=age, beside=""))
    (cache,) = result["bounded"]
    assert (result["verdict"], cache["kind"], cache["expiry_seconds"]) == (
        "no-leak",
        "expiring cache",
        seconds,
    )
    assert cache["plateau_bytes"] > result["bytes_per_step"] * result["steps"]


def test_a_leak_with_no_holder_shows_beside_a_cache_that_expires(tmp_path):
    lost = "__import__('ctypes').pythonapi.Py_IncRef(__import__('ctypes').py_object(time.time()))"
    result = checked(tmp_path, EXPIRING.format(now="monotonic()", age=60, beside=lost))
    assert [(each["mechanism"], each["kept"]) for each in result["findings"]] == [("lost reference", "float")]
    assert holders(result["bounded"]) == ["scenario.cache"]


def test_an_entry_that_expires_only_when_it_is_read_again_leaks(tmp_path):
    source = """
        import itertools, time
        keys, cache = itertools.count(), {}
        def step():
            if (key := next(keys)) in cache and cache[key] < time.time(): del cache[key]
            cache[key] = time.time() + 60
    """
    assert holders(checked(tmp_path, source)["findings"]) == ["scenario.cache"]


def test_only_a_timer_that_evicts_is_excused(tmp_path):
    source = """
        const visits = new Map();
        let count = 0;
        export function step() {
          const key = count++;
          visits.set(key, {});
          setTimeout(function evict() { visits.delete(key); }, 60_000);
          // also: setTimeout(function wait() {}, 60_000);
        }
    """
    assert checked(tmp_path, source, name="scenario.mjs")["verdict"] == "no-leak"
    waiting = checked(tmp_path, source.replace("// also: ", ""), name="scenario.mjs")
    assert holders(waiting["findings"]) == ["timer wait in scenario.mjs"]
    assert "function wait" in waiting["findings"][0]["stored_at"]["source"]


def test_each_timer_of_one_function_gets_its_own_line(tmp_path):
    source = """
        function poll() {}
        export function step() {
          setTimeout(function retry() {}, 60_000);
          setTimeout(() => {}, 60_000);
          setInterval(poll, 60_000);
          setTimeout(function giveUp() {}, 60_000);
        }
    """
    findings = checked(tmp_path, source, name="scenario.mjs")["findings"]
    lines = {each["holder"].split()[1]: each["stored_at"]["line"] - 2 for each in findings}
    assert lines == {"retry": 1, "callback": 2, "poll": 3, "giveUp": 4}


def test_a_list_inside_an_entry_that_is_kept_fresh_leaks(tmp_path):
    source = """
        import collections, itertools, time
        visitors, sessions = itertools.count(), collections.OrderedDict()
        def touch(user):
            session = sessions.setdefault(user, [0, []])
            session[0] = time.time()
            sessions.move_to_end(user)
            while next(iter(sessions.values()))[0] < time.time() - 600: sessions.popitem(last=False)
            return session[1]
        def step():
            touch("regular" + "s").append(bytes(100))
            touch(next(visitors))
    """
    result = checked(tmp_path, source)
    assert [each["stored_at"]["line"] for each in result["findings"]] == [10]
    assert holders(result["bounded"]) == ["scenario.sessions"]


def test_a_chain_shows_beside_a_cache_that_cannot_be_filled(tmp_path):
    source = """
        import functools, itertools
        pages, last = itertools.count(), None
        class Event:
            def __init__(self, before): self.before = before
        @functools.lru_cache(10**7)
        def render(page): return bytes(5000)
        def step():
            global last
            render(next(pages))
            last = Event(last)
    """
    result = checked(tmp_path, source)
    assert (holders(result["findings"]), holders(result["bounded"])) == (
        ["scenario.last"],
        ["scenario.render"],
    )


def test_a_program_that_the_moved_clock_breaks_keeps_its_verdict(tmp_path):
    source = """
        import time
        kept, began = [], time.time()
        def step():
            assert time.time() < began + 1000
            kept.append(bytes(100))
    """
    assert holders(checked(tmp_path, source)["findings"]) == ["scenario.kept"]


def test_slots_that_were_set_aside_are_a_bound(tmp_path):
    source = """
        import itertools
        slots, ring = itertools.count(), [None] * 15_000
        def step(): ring[next(slots) % len(ring)] = bytes(100)
    """
    result = checked(tmp_path, source)
    assert (result["verdict"], holders(result["bounded"])) == ("no-leak", ["scenario.ring"])


def test_cycles_leak_while_the_collector_is_off(tmp_path):
    source = "import gc\ngc.disable()\nclass Node: pass\ndef step():\n    node = Node()\n    node.me = {}"
    (finding,) = checked(tmp_path, source.format("node"))["findings"]
    assert (finding["mechanism"], finding["kept"]) == ("collector off", "Node")
    assert checked(tmp_path, source.format("None"))["verdict"] == "no-leak"


def test_growth_that_follows_the_clock_is_given_per_second(tmp_path):
    source = """
        import threading, time
        history = []
        def poll():
            while not time.sleep(0.05): history.append(bytes(5000))
        def setup(): threading.Thread(target=poll, daemon=True).start()
        def step(): time.sleep(0.001)
    """
    result = checked(tmp_path, source, "--steps", 2000)
    (finding,) = result["findings"]
    assert (finding["holder"], finding["stored_at"]["line"]) == ("scenario.history", 4)
    assert result["bytes_per_second"] == pytest.approx(100_000, rel=0.4) == finding["bytes_per_second"]
    assert "per second" in result["reason"]


@pytest.mark.long
def test_native_garbage_that_only_our_collections_free_is_not_cleared(tmp_path):
    source = """
        import { createHistogram } from "node:perf_hooks";
        export const step = () => void createHistogram();
    """
    # Later releases tell their collector of this memory.
    older = path_with(conda("nodejs=20"))
    result = check(write(tmp_path / "scenario.mjs", source), "--max-memory", "300MB", env=older)
    assert (result["verdict"], result["basis"]) == ("inconclusive", "uncollected")
    assert 150e6 < result["peak_rss"] <= 400e6


def test_a_busy_machine_gives_no_verdict_on_what_a_quiet_one_would_run_longer(tmp_path):
    with busy_machine():
        result = checked(tmp_path, "def step(): sum(range(50_000))", "--max-seconds", 8)
    assert result["verdict"] == "inconclusive"


@pytest.mark.parametrize("seed", [1, long(2), long(0), long(1010)])  # 1010: one entry a second, in a child
def test_a_composed_program_gets_no_wrong_verdict(seed):
    need("node")
    assert compose.outcome(seed)[0] != "WRONG"


@pytest.mark.long
def test_a_long_trace_for_a_rare_leak_is_not_taken_for_a_hang():
    need("node")
    assert compose.outcome(1065)[0] == "right"


def test_a_timer_that_only_waits_is_not_fired_along_with_those_that_evict(tmp_path):
    source = """
        const visits = new Map();
        let count = 0;
        export function step() {
          const key = count++;
          visits.set(key, {});
          setTimeout(function evict() { visits.delete(key); }, 60_000);
          if (key > 4000 && key % 100 === 0) setTimeout(function wait() {}, 200_000);
        }
    """
    result = checked(tmp_path, source, "--steps", 1500, name="scenario.mjs")
    assert result["verdict"] != "no-leak"


@pytest.mark.parametrize(
    ("name", "source", "oldest", "wrong"),
    [
        (
            "scenario.py",
            "import itertools\nkeys, cache = itertools.count(), {}\ndef step():\n"
            "    if len(cache) >= 500_000: cache.pop(KEY, None)\n    cache[next(keys)] = bytes(100)",
            "next(iter(cache))",
            "iter(cache)",
        ),
        long(
            "scenario.mjs",
            "const cache = new Map();\nexport function step() {\n"
            "  if (cache.size >= 500_000) cache.delete(KEY);\n  cache.set({}, [1]);\n}",
            "cache.keys().next().value",
            "cache.keys().next()",
        ),
    ],
    ids=["Python", "Node.js"],
)
def test_eviction_code_must_work_when_its_container_reads_as_full(tmp_path, name, source, oldest, wrong):
    assert checked(tmp_path, source.replace("KEY", oldest), name=name)["verdict"] == "no-leak"
    broken = checked(tmp_path, source.replace("KEY", wrong), name=name)
    assert (broken["basis"], len(broken["suspects"]), broken["bounded"]) == ("eviction failed", 1, [])
