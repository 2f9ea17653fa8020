"""Questions to saved heaps, from a Python run and from Node's own snapshots."""

import json
import re
import subprocess
from fractions import Fraction

import pytest

import leakbook
from support import leakbook as command
from support import need, write

SHOP = """
    class Cart:
        def __init__(self, price_list):
            self.buffer, self.price_list = bytes(10_000), price_list

    price_list = bytes(5_000_000)
    carts, spare = [], [Cart(None), Cart(None)]

    def step():
        carts.append(Cart(price_list))
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return leakbook.load(write(tmp_path_factory.mktemp("heaps") / "shop.py", SHOP), steps=100).run()


@pytest.fixture(scope="module")
def heap(run):
    return leakbook.open_heap(run)


def test_counts_and_changes(heap, run):
    for table in (heap.counts(), heap.changes()):
        carts = table.to_frame().set_index("type").loc["Cart"]
        assert (carts.objects, carts.change) == (102 + run.census_steps, run.census_steps)
    assert "module" not in set(heap.changes().to_frame().type)


def test_why_a_type_is_alive(heap, run):
    found = {each.holder: each.objects["Cart"] for each in heap.why_alive("Cart").holdings}
    assert found == {"shop.carts[*]": 100 + run.census_steps, "shop.spare[*]": 2}
    assert heap.why_alive() == heap.why_alive("Cart")


def test_a_holder_retains_nothing_that_is_shared(heap, run):
    (carts,) = heap.retained("shop.carts").holdings
    assert carts.bytes == pytest.approx((100 + run.census_steps) * 10_000, rel=0.05)
    assert heap.retained() == heap.retained("shop.carts")


def test_the_biggest_retainers_lead(heap):
    assert [each.holder for each in heap.biggest().holdings[:3]] == ["shop", "shop.price_list", "shop.carts"]


def test_a_wrong_name_says_what_would_be_right(heap):
    with pytest.raises(leakbook.LeakbookError, match="Did you mean Cart"):
        heap.why_alive("Carts")
    with pytest.raises(leakbook.LeakbookError, match="growth"):
        heap.retained("shop.trolleys")


AGENTS = """
    import ctypes, fractions

    class Agent:
        def __init__(self, before=None):
            self.before, self.buffer = before, bytes(2000)

    class Fraction: pass
    class Lost: pass

    ours, theirs, last, methods = Fraction(), fractions.Fraction(1, 3), None, []

    def step():
        global last
        last = Agent(last)
        methods.append(iter([Agent()]))
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(Lost()))
"""


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    scenario = write(tmp_path_factory.mktemp("heaps") / "agents.py", AGENTS)
    return leakbook.open_heap(leakbook.load(scenario, steps=100).run())


def test_the_probes_own_classes_are_not_taken_for_the_programs(agents):
    holders = {each.holder for each in agents.why_alive("Agent").holdings}
    assert {re.match(r"\w+\.\w+", holder)[0] for holder in holders} == {"agents.last", "agents.methods"}


@pytest.mark.parametrize(
    ("name", "holders"),
    [
        ("Fraction", {"agents.ours", "agents.theirs"}),
        ("agents.Fraction", {"agents.ours"}),
        ("fractions.Fraction", {"agents.theirs"}),
        (Fraction, {"agents.theirs"}),
    ],
)
def test_a_type_may_be_qualified_or_given_as_a_class(agents, name, holders):
    assert {each.holder for each in agents.why_alive(name).holdings} == holders


def test_a_builtin_class_is_found_and_a_wrong_module_is_not(agents):
    assert agents.why_alive(bytes) == agents.why_alive("bytes")
    with pytest.raises(leakbook.LeakbookError, match=r"no shop\.Agent\. Did you mean Agent"):
        agents.why_alive("shop.Agent")


def require_every_shown_path_is_taken(heap, *types):
    answers = [heap.growth(), heap.biggest(), *map(heap.why_alive, types)]
    for each in (holding for answer in answers for holding in answer.holdings):
        for copied in filter(None, (each.route, each.holder, each.path)):
            assert heap.retained(copied).holdings[0].bytes > 0, copied


def test_retained_takes_every_path_that_is_shown(agents, heap):
    require_every_shown_path_is_taken(agents, "Agent", "Lost")
    assert heap.retained("shop → .carts → list") == heap.retained("shop.carts")


def test_the_command_reads_a_saved_run(run):
    assert "1. shop.carts  +" in command("heap", run.folder).stdout


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshots")
    program = """
        const v8 = require("v8");
        class Session { data = new Array(500).fill(0.5) }
        const sessions = new Map(), recent = [];
        globalThis.serve = () => {
          sessions.set("secret-" + sessions.size, new Session());
          recent[sessions.size % 10] = new Session();
        };
        for (const round of [1, 2, 3]) {
          for (let i = 0; i < 200; i++) serve();
          v8.writeHeapSnapshot(round + ".heapsnapshot");
        }
    """
    subprocess.run([need("node"), write(folder / "app.cjs", program)], cwd=folder, check=True)
    return sorted(folder.glob("*.heapsnapshot"))


def test_several_snapshots_give_growth_and_its_holder(snapshots):
    printed = command("heap", *snapshots, "--json").stdout
    answer = json.loads(printed)
    assert next(row["counts"] for row in answer["census"] if row["name"] == "Session") == [210, 410, 610]
    assert answer["findings"][0]["holder"].endswith("sessions")
    assert answer["findings"][0]["objects"]["Session"] == 400
    assert "recent" not in printed
    assert "secret-" not in printed


def test_retained_takes_every_path_that_is_shown_for_node(snapshots):
    require_every_shown_path_is_taken(leakbook.open_heap(*snapshots), "Session")


def test_one_snapshot_gives_a_census_and_the_biggest_retainers(snapshots):
    census, _, retainers = command("heap", snapshots[-1]).stdout.partition("Biggest retainers")
    assert "Session" in census
    assert "sessions" in retainers.splitlines()[1]


@pytest.mark.parametrize("name", ["cut.heapsnapshot", "cut.npz"])
def test_a_broken_file_gets_a_clear_error(snapshots, tmp_path, name):
    (tmp_path / name).write_bytes(snapshots[0].read_bytes()[:100_000])
    done = command("heap", tmp_path / name)
    assert done.returncode == 2
    assert name in done.stderr
    assert "Traceback" not in done.stderr


def test_a_holder_in_a_module_that_was_loaded_between_the_snapshots(tmp_path):
    write(tmp_path / "late.cjs", "const items = []; exports.add = (id) => items.push({ id });")
    write(tmp_path / "idle.cjs", "const settings = { names: ['a', 'b'] }; exports.get = () => settings;")
    program = """
        const { writeHeapSnapshot } = require("v8");
        writeHeapSnapshot("1.heapsnapshot");
        const [late] = [require("./late.cjs"), require("./idle.cjs")];
        for (let id = 0; id < 20_000; id++) late.add(id);
        writeHeapSnapshot("2.heapsnapshot");
    """
    subprocess.run([need("node"), write(tmp_path / "app.cjs", program)], cwd=tmp_path, check=True)
    first, *others = leakbook.open_heap(*sorted(tmp_path.glob("*.heapsnapshot"))).growth().holdings
    assert (first.holder, first.objects["Object"]) == ("late.cjs → items", 20_000)
    assert "idle.cjs → settings" not in [each.holder for each in others]
