"""The results that notebooks show, for cases other than the fixed leak of test_report."""

import os
import re
import sys
from dataclasses import replace

import pytest
from matplotlib.figure import Figure

import leakbook
from leakbook.history.comparison import own_types
from leakbook.render.blocks import Table
from leakbook.render.charts import growth_chart
from leakbook.render.inline import code, plain
from leakbook.render.series import growth_series
from leakbook.views.measurement import heap_plot
from leakbook.views.pull_request import GITHUB_LIMIT
from reports import PARTIAL_FIX, SHOP, WHOLE_FIX, shop_case, write_patch
from support import CASES, REPOSITORY, write

NATIVE = """
    import ctypes

    libc = ctypes.CDLL(None)

    def step():
        libc.strdup(b"x" * 2000)
"""


def load(target):
    return leakbook.load(target, steps=200)


def says(view):
    answer = view.metadata()["answer"]
    return answer["state"], plain(answer["sentence"])


def test_documented_example_runs(monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    names = {}
    exec(
        re.search(r"```python\n(.*?)```", (REPOSITORY / "docs/notebooks.md").read_text(), re.DOTALL)[1], names
    )
    case, baseline = names["case"], names["baseline"]
    assert "Variant `bad` leaks" in repr(baseline) and isinstance(baseline.plot(), Figure)
    assert {"step", "live", "rss"} <= set(baseline.to_frame())
    assert "agent_loop.shutdown.listeners" in set(case.explain("bad").to_frame().holder)
    assert case.growth().to_frame().set_index("name").per_step["abort listeners"] == pytest.approx(1)
    assert "count_tokens" in baseline.cleared().markdown()
    assert leakbook.load().case.folder == CASES / "agent-terminate"


@pytest.mark.long
def test_partial_fix_is_called_partial(tmp_path):
    case = load(shop_case(tmp_path, PARTIAL_FIX))
    fix = case.fix()
    assert says(fix)[0] == "partial" and "shop.sessions" in fix.answer().next
    outcomes = fix.to_frame().set_index("holder").outcome.to_dict()
    assert outcomes == {"shop.listeners": "gone", "shop.sessions": "still there"}
    assert list(case.design().to_frame().done) == [True, False]
    assert re.match(
        r"Reduced a memory leak from 1\.\d+ kB per step to \d+ B per step", case.pull_request().changelog()
    )
    assert says(case.stress())[0] == "leaks"


def test_fix_that_changes_nothing_or_adds_a_leak(tmp_path):
    assert says(load(shop_case(tmp_path / "idle", "    pass\n")).fix())[0] == "not fixed"
    worse = load(
        shop_case(tmp_path / "worse", "    listeners.append(Cart())\n", source=SHOP + WHOLE_FIX)
    ).fix()
    assert says(worse)[0] == "new leak" and list(worse.to_frame().outcome) == ["new"]


def test_variants_that_differ_in_a_variable_give_its_name_and_not_its_value(tmp_path):
    write(tmp_path / "scenario.py", "def step(): pass")
    variants = '[variants.bad.env]\nSAME = "1"\n[variants.fixed.env]\nSAME = "1"\nMODE = "hunter2"'
    write(tmp_path / "case.toml", f'scenario = "scenario.py"\n{variants}')
    table = load(tmp_path).fix().table().markdown()
    assert "with its own `MODE`" in table and "hunter2" not in table and "SAME" not in table


def test_a_fix_that_only_renames_the_holder_does_not_work(tmp_path):
    shop_case(tmp_path, "    pass\n")
    write_patch(tmp_path, SHOP, SHOP.replace("sessions", "visits"))
    case = load(tmp_path)
    fix = case.fix()
    assert says(fix)[0] == "not fixed" and list(fix.to_frame().outcome) == ["still there"] * 2
    assert "`shop.sessions`, now `shop.py:23`: `shop.visits`" in fix.findings().markdown()
    assert not any(case.design().to_frame().done)
    versions = case.compare()
    assert "`shop.sessions` or `shop.visits`" in versions.findings().markdown()
    printed = versions.overview().terminal()
    assert printed.startswith("LEAK  Side by side, bad leaks 1.") and "Reused 2 saved runs" in printed
    assert re.search(r"^shop.listeners +shop.py:22 +\d+ B +\d+ B$", printed, re.M)


def test_a_leak_under_stress_heads_the_pull_request_and_showing_runs_nothing(tmp_path):
    in_threads = (
        "    import threading as t\n    t.current_thread() is t.main_thread() or listeners.append(cart)\n"
    )
    case = load(shop_case(tmp_path, WHOLE_FIX + in_threads))
    views = [case.measure(), case.growth(), case.explain(), case.design(), case.fix(), case.stress()]
    pull_request, fix = case.pull_request(), case.fix()
    views += [pull_request, case.monitoring(), fix.test, fix.plot(), case.explain().flame_graph()]
    acts, watching = [], True

    def watch(event, arguments):
        writes = (
            event == "open"
            and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            and "__pycache__" not in str(arguments[0])
        )
        if watching and (writes or event == "subprocess.Popen"):
            acts.append(arguments)

    sys.addaudithook(watch)
    try:
        assert all(view._repr_mimebundle_() for view in views)
    finally:
        watching = False
    assert acts == []
    assert (says(fix)[0], says(pull_request)[0]) == ("fixed", "draft")
    assert "## Summary\n\nThe fix leaks over 1,000 steps run 8 at once" in pull_request.text
    assert not re.search("The fix works|Fixed a memory leak|Fixed:", pull_request.text)
    assert "| After 200 steps |" in case.growth().table().markdown()


def test_fix_that_leaves_a_resource_warning_is_partial(tmp_path):
    state, sentence = says(load(shop_case(tmp_path, WHOLE_FIX + "    open(os.devnull)\n")).fix())
    assert state == "partial" and "test_no_resource_warnings" in sentence


def test_clean_case_claims_no_leak_and_no_fix(tmp_path):
    case = load(shop_case(tmp_path, source=SHOP + WHOLE_FIX))
    views = [case.measure(), case.growth(), case.explain(), case.design(), case.fix(), case.stress()]
    states = [says(view)[0] for view in (*views, case.pull_request())]
    assert states == ["no leak", "level", "not needed", "not needed", "not needed", "holds", "not needed"]
    assert not case.explain().flame_graph().html()
    assert "No entry" in case.pull_request().text and "Root cause" not in case.pull_request().text
    assert all(view.to_frame() is not None for view in views)


def test_native_leak_without_a_fix(tmp_path):
    case = load(write(tmp_path / "native.py", NATIVE))
    assert "no object holds it" in says(case.explain())[1] and "libc.strdup(" in case.explain().html()
    assert says(case.fix())[0] == "no fix yet" and "[variants.fixed]" in case.fix().markdown()
    assert "Known issue" in case.pull_request().text and "```mermaid" in case.pull_request().text
    assert not (tmp_path / "native.leakbook").exists()


def test_chart_follows_memory_that_the_allocator_does_not_see(tmp_path):
    source = "import mmap\nkept = []\ndef step():\n    kept.append(mmap.mmap(-1, 1 << 18))\n"
    steps, gained = growth_series(load(write(tmp_path / "maps.py", source)).run())
    assert gained[-1] / steps[-1] == pytest.approx(1 << 18, rel=0.1)


def test_steps_that_cannot_overlap_leave_stress_incomplete(tmp_path):
    source = "import threading as t\ndef step():\n    assert t.current_thread() is t.main_thread()\n"
    stress = load(write(tmp_path / "db.py", source)).stress()
    assert says(stress)[0] == "incomplete" and "--concurrency 8" in stress.markdown()


def test_pull_request_fits_github_with_a_thousand_holders(tmp_path):
    case = load(shop_case(tmp_path))
    fix = case.fix()
    many = [replace(fix.before.result.findings[0], holder=f"shop.{'x' * 3000}{n}") for n in range(1000)]
    large = replace(fix.before, result=replace(fix.before.result, findings=tuple(many)))
    both = replace(fix.fix, before=large)
    pull_request = replace(
        case.pull_request(),
        root_cause=replace(case.explain(), run=large),
        design=replace(case.design(), fix=both),
        fix=replace(fix, fix=both),
    )
    assert 9000 < len(pull_request.text.encode()) < GITHUB_LIMIT
    assert "## Changelog" in pull_request.text


def test_table_keeps_names_whole_and_as_text():
    name = "<locals>.__init__`a|b`" + "x" * 80
    table = Table(["Name"], [[code(name)], ["*a* | <b>"]])
    assert "&lt;locals&gt;.__init__`a|b`" in table.html() and "*a* | &lt;b&gt;" in table.html()
    assert r"| `` <locals>.__init__`a\|b`" in table.markdown() and r"\*a\* \| \<b\>" in table.markdown()
    assert table.to_frame().Name[0] == name
    assert not Table(["Name"], []).html()


def test_a_cache_that_fills_is_not_charted_as_a_leak(tmp_path):
    source = (
        "import collections\nlast = collections.deque(maxlen=30_000)\ndef step(): last.append(bytes(900))\n"
    )
    measured = leakbook.load(write(tmp_path / "recent.py", source), steps=2000).measure()
    assert measured.verdict == "no-leak"
    assert measured.plot_heap().title.endswith("as a cache fills")
    assert "That growth has a bound" in measured.types().markdown()


def test_heap_charts_set_the_variants_on_the_same_steps_and_leave_garbage_out(tmp_path):
    garbage = "def step():\n    ring = [bytes(100_000)]\n    ring.append(ring)\n"
    clean = leakbook.load(write(tmp_path / "rings.py", garbage), steps=600).run()
    leaking = load(shop_case(tmp_path)).run("bad")
    chart = heap_plot("heap", {"bad": leaking, "fixed": clean})
    (bad_steps, bad), (fixed_steps, fixed) = (line.get_data() for line in chart.axes[0].lines)
    assert bad_steps[-1] == fixed_steps[-1] > 50
    assert bad[-1] == pytest.approx(leaking.result.bytes_per_step * bad_steps[-1], rel=0.4)
    assert max(fixed) < 20_000


def test_a_chart_that_cuts_a_long_run_says_so(tmp_path):
    case = shop_case(tmp_path, WHOLE_FIX)
    long, short = leakbook.load(case, steps=3000).measure("bad"), load(case).measure("fixed")
    assert long.plot(beside=short).axes[0].get_xlim() == (0, 3000)
    (axes,) = growth_chart("fix", "", {"bad": long.run, "fixed": short.run}).axes
    assert axes.get_xlabel() == "Steps: the first 1,000 of 3,000" and not axes.patches


def test_the_profiler_is_no_part_of_the_program(tmp_path):
    own = set(own_types(load(shop_case(tmp_path)).run()))
    assert "Cart" in own and "AllocatorType" not in own
