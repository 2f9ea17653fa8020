"""Cutting a holder, on real programs."""

import pytest

from support import check, leakbook, need, write

CART = """
    class Cart:
        def __init__(self): self.lines = bytes(2000)
"""


def findings(folder, source, *options, name="scenario.py"):
    if name.endswith("mjs"):
        need("node")
    result = check(write(folder / name, source), *(options or ("--steps", 600)))
    assert result["verdict"] == "leak", result["verdict"]
    return result["findings"]


def summary(found):
    return sorted((each["holder"], each["evidence"], each["held_with"]) for each in found)


def test_two_leaks_are_each_proved_with_what_mending_it_saves(tmp_path):
    source = """
        import collections
        newest_first, members = collections.deque(), set()
        class Member:
            def __init__(self): self.photo = bytes(1000)
        def step():
            newest_first.appendleft(bytes(3000))
            members.add(Member())
    """
    large, small = findings(tmp_path, source)
    assert (large["evidence"], small["evidence"], large["held_with"]) == ("proved", "proved", [])
    assert large["saves_bytes_per_step"] == pytest.approx(3050, rel=0.1)
    assert small["saves_bytes_per_step"] == pytest.approx(1200, rel=0.2)


def test_two_holders_of_the_same_objects_are_proved_only_together(tmp_path):
    source = f"""{CART}
    opened, audited = [], []
    def step():
        opened.append(cart := Cart())
        audited.append(cart)
    """
    assert summary(findings(tmp_path, source)) == [
        ("scenario.audited", "proved", ["scenario.opened"]),
        ("scenario.opened", "proved", ["scenario.audited"]),
    ]


def test_a_holder_that_the_first_one_hid_is_the_next_finding(tmp_path):
    source = f"""{CART}
    opened, last = [], None
    def step():
        global last
        opened.append(cart := Cart())
        cart.previous = last
        last = cart
    """
    assert summary(findings(tmp_path, source)) == [
        ("scenario.last", "proved", ["scenario.opened"]),
        ("scenario.opened", "proved", ["scenario.last"]),
    ]


def test_a_cut_proves_nothing_while_native_code_holds_the_objects(tmp_path):
    source = f"""{CART}
    import ctypes
    opened = []
    def step():
        opened.append(cart := Cart())
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(cart))
    """
    first, second = findings(tmp_path, source)
    assert (first["holder"], first["evidence"], first["saves_bytes_per_step"]) == (
        "scenario.opened",
        "seen",
        None,
    )
    assert (second["mechanism"], second["kept"]) == ("lost reference", "Cart")


def test_a_program_that_the_cut_breaks_keeps_its_finding_as_seen(tmp_path):
    source = """
        import itertools
        numbers, ledger = itertools.count(), []
        def step():
            ledger.append(bytes(500))
            assert len(ledger) == next(numbers) + 1
    """
    assert summary(findings(tmp_path, source)) == [("scenario.ledger", "seen", [])]


def test_holders_that_one_cut_empties_are_one_finding(tmp_path):
    source = f"""{CART}
        def __del__(self): del totals[id(self)]
    opened, totals = [], {{}}
    def step():
        opened.append(cart := Cart())
        totals[id(cart)] = bytes(500)
    """
    (finding,) = findings(tmp_path, source)
    assert (finding["holder"], finding["evidence"]) == ("scenario.opened", "proved")
    assert [each["holder"] for each in finding["parts"]] == ["scenario.totals"]


def test_a_listener_in_a_dependency_starts_from_the_users_line(tmp_path):
    write(tmp_path / "bus" / "pyproject.toml", '[project]\nname = "bus"\nversion = "1.2"')
    library = """
        topics = {"opened": [], "closed": []}
        index = {}
        def listen(callback):
            for callbacks in topics.values(): callbacks.append((callback, bytes(300)))
            note(id(callback))
        def note(key): index[key] = bytes(100)
    """
    write(tmp_path / "bus" / "bus.py", library)
    source = """
        import bus
        def notify_later(order): bus.listen(lambda: order)
        def pay(): notify_later(bytes(500))
        def step(): pay()
    """
    (finding,) = findings(tmp_path, source, "--steps", 600, "--with", tmp_path / "bus")
    assert (finding["mechanism"], finding["evidence"], len(finding["parts"])) == ("listener", "proved", 2)
    assert [(each["function"], each["line"]) for each in finding["callers"]] == [
        ("notify_later", 2),
        ("pay", 3),
        ("step", 4),
    ]
    assert "inside bus 1.2, and scenario.py:2 feeds it" in finding["remedy"]
    assert "`--with bus`" in finding["remedy"]
    shown = leakbook("check", tmp_path / "scenario.py", "--steps", 600, "--with", tmp_path / "bus").stdout
    assert "--package bus --good OLDER_VERSION --bad 1.2" in shown
    assert "scenario.py --with bus" in shown


def test_sleeping_greenlets_are_tasks_that_start_at_the_spawn(tmp_path):
    source = """
        import gevent
        def wait(body): gevent.sleep(SECONDS)
        def step():
            gevent.spawn(wait, bytes(1000))
            gevent.sleep(0)
    """
    options = ("--steps", 600, "--with", "gevent")
    (finding,) = findings(tmp_path, source.replace("SECONDS", "3600"), *options)
    assert (finding["holder"], finding["stored_at"]["line"], finding["evidence"]) == (
        "task wait",
        4,
        "proved",
    )
    assert (
        check(write(tmp_path / "brief.py", source.replace("SECONDS", "0")), *options)["verdict"] == "no-leak"
    )


def test_in_node_a_map_a_timer_and_a_chain_are_proved(tmp_path):
    source = """
        const sessions = new Map(), log = { last: null }, body = (bytes) => new Array(bytes / 8).fill(0);
        export function step() {
          sessions.set({}, body(4000));
          setTimeout(function wait() {}, 1e7, body(2000));
          log.last = { before: log.last, body: body(1000) };
        }
    """
    assert summary(findings(tmp_path, source, name="scenario.mjs")) == [
        ("scenario.mjs → log.last", "proved", []),
        ("scenario.mjs → sessions", "proved", []),
        ("timer wait in scenario.mjs", "proved", []),
    ]


@pytest.mark.parametrize(
    ("holder", "add", "remove"),
    [
        ("[]", "append(cart)", "remove(cart)"),
        ("{}", "setdefault(cart, 1)", "pop(cart)"),
        ("set()", "add(cart)", "discard(cart)"),
    ],
)
@pytest.mark.parametrize("every", [1, 40])
def test_a_store_that_is_cleaned_up_is_not_blamed(tmp_path, holder, add, remove, every):
    source = f"""{CART}
    import itertools
    opened, turns = {holder}, itertools.count()
    def track(cart): opened.{add}
    def preview():
        track(cart := Cart())
        opened.{remove}
    def export(): track(Cart())
    def step():
        preview(); preview()
        if next(turns) % {every} == 0: export()
    """
    (finding,) = findings(tmp_path, source, "--steps", 1500)
    assert (finding["called_from"]["function"], finding["also_fed_by"]) == ("export", [])


def test_every_line_that_feeds_a_holder_is_named(tmp_path):
    source = f"""{CART}
    opened = []
    def step():
        for _ in range(2): opened.append(Cart())
        opened.append(Cart())
    """
    (finding,) = findings(tmp_path, source)
    assert [each["line"] for each in (finding["stored_at"], *finding["also_fed_by"])] == [6, 7]
