"""Each file in leaks/ has a leaking `step` and an `innocent` look-alike. `# stores` marks its line."""

import os
import sys

import pytest

import leakbook
from leakbook.analysis.verdict.thresholds import COARSE_STEPS
from leakbook.errors import CaseError
from leakbook.probe.python import linux
from leakbook.sampling.explainer import Explainer
from platforms import PLATFORMS
from support import REPOSITORY, conda, long, need, write

LEAKS = REPOSITORY / "tests" / "leaks"

# file: mechanism, holder, a type that is kept
KINDS = {
    "listener": ("listener", "listener.bus._listeners['abort']", "Cart"),
    "logger": ("logger", "logging.Logger.manager.loggerDict", "Logger"),
    "classes": ("class", "classes.Plugin.known", "type"),
    "lru": ("cache", "lru.Client.headers", "Client"),
    "weak_table": ("weak dictionary", "weak_table.views", "View"),
    "task": ("task", "task poll", "Task"),
    "timer": ("timer", "timer expire", "TimerHandle"),
    "thread": ("thread", "thread wait_for", "Thread"),
    "descriptor": ("descriptor", None, None),
    "open_file": ("descriptor", "open_file.handles", "TextIOWrapper"),
    "raised_again": ("traceback", "raised_again.CLOSED.__traceback__", "traceback"),
    "kept_errors": ("traceback", "kept_errors.failures", "Order"),
    "closure": ("registry", "closure.record → closure history", "object"),
    "wrapped": ("chain", "wrapped.app.handler", "function"),
    "context": ("context variable", "context variable spans", "Span"),
    "context_per_object": ("context variable", "context variable request", "ContextVar"),
    "thread_local_variable": ("registry", "thread worker → local seen", "bytes"),
    "chain_head": ("chain", "chain_head.document.current", "Version"),
    "chain_tail": ("chain", "chain_tail.log.first", "Event"),
    "rebuilt": ("registry", "rebuilt.signal.entries", "bytes"),
    "untracked": ("registry", "untracked.positions", "tuple"),
    "buffer": ("buffer", "buffer.stream.received", None),
    "text": ("buffer", "text.job.log", None),
    "rare": ("registry", "rare.slow", "Request"),
    "beneath_cache": ("registry", "beneath_cache.visited", "int"),
    "beneath_noise": ("registry", "beneath_noise.readings", "float"),
    "lost_reference": ("lost reference", None, "float"),
    "hidden_cycle": ("hidden cycle", None, "Grid"),
    "raw_malloc": ("native memory", None, None),
    "raw_mmap": ("native memory", None, None),
    "at_exit": ("native registry", "unheld list", "Session"),
    "frozen_garbage": ("chain", "frozen_garbage.first", "Link"),
}
STEPS = {
    "thread": 200,
    "descriptor": 200,
    "open_file": 200,
    "rare": 4000,
    "beneath_noise": 200_000,
    "rebuilt": 100_000,
    "context_per_object": 20_000,
}
CANNOT_BE_CUT = ("thread", "context", "context_per_object")
NEED_A_LONG_RUN = ("beneath_noise", "rebuilt")


@pytest.fixture(params=[each if each == "3.15" else long(each) for each in PLATFORMS])
def python(request, monkeypatch):
    """The interpreter, with the platform's variables set."""
    for name, value in PLATFORMS[request.param].variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(linux, "AVAILABLE", "LEAKBOOK_PORTABLE" not in os.environ)
    return PLATFORMS[request.param].python()


def marked_line(name, mark):
    lines = (LEAKS / f"{name}.py").read_text().splitlines()
    return next((number for number, line in enumerate(lines, 1) if mark in line), None)


def check(name, function="step", **plan):
    if name == "raw_mmap":
        need("cc")
    if name == "hidden_cycle" and plan.get("python"):
        plan["requirements"] = ["numpy"]
    return leakbook.load(f"{LEAKS / name}.py:{function}", **plan).check().result


def test_every_fixture_is_listed():
    assert {file.stem for file in LEAKS.glob("*.py")} == set(KINDS)


@pytest.mark.parametrize("name", KINDS)
def test_the_leak_is_one_finding_with_its_storing_line(name, python):
    if python and name == "at_exit":
        pytest.skip("older releases keep these outside the heap")
    mechanism, holder, kept = KINDS[name]
    result = check(name, steps=STEPS.get(name, 1000), python=python)
    if result.meter == "tracemalloc" and name == "raw_malloc":
        assert result.verdict == "inconclusive"  # its few pages do not show
        return
    assert result.verdict == "leak"
    assert [(each.mechanism, each.holder) for each in result.findings] == [(mechanism, holder)]
    finding = result.findings[0]
    assert kept is None or kept in finding.objects_per_step
    assert (finding.stored_at and finding.stored_at.line) == marked_line(name, "# stores")
    assert name in ("descriptor", "beneath_cache") or finding.share > 0.6
    assert (finding.evidence == "proved") == (holder is not None and name not in CANNOT_BE_CUT)


@pytest.mark.parametrize("name", KINDS)
def test_the_look_alike_is_cleared(name, python):
    if python and name in NEED_A_LONG_RUN:
        pytest.skip("a long run is the same on every release")
    result = check(name, "innocent", python=python, steps=None if name in NEED_A_LONG_RUN else 1000)
    is_coarse = result.meter == "tracemalloc" and result.steps < COARSE_STEPS
    assert (result.verdict, result.findings) == ("inconclusive" if is_coarse else "no-leak", ())


def test_a_finding_reads_as_the_source_does():
    (finding,) = check("listener", steps=500).findings
    assert finding.path == ("listener", ".bus", "._listeners", "['abort']", "[*]", "closure self")
    assert finding.called_from.line == marked_line("listener", "# calls")
    assert finding.allocated_at[0].source == "self.buffer = bytearray(200)"
    assert finding.objects_per_step["Cart"] == pytest.approx(1, rel=0.02)
    assert finding.inferred == ()


def test_a_line_that_was_not_seen_storing_is_marked():
    assert "stored_at" in check("hidden_cycle", steps=500).findings[0].inferred


def test_native_memory_has_a_native_stack():
    frames = check("raw_malloc", steps=500).findings[0].allocated_at
    assert any(frame.origin == "native" and "strdup" in frame.function for frame in frames)
    assert frames[-1].function == "step"


@pytest.mark.long
def test_a_registry_outside_the_heap_is_named_by_the_call_that_fills_it():
    (finding,) = check("at_exit", steps=1000, python=conda("python=3.11") / "python").findings
    assert (finding.mechanism, finding.holder) == ("native registry", "native memory from atexit.register()")


def test_descriptors_are_a_leak_while_the_heap_is_flat():
    result = check("descriptor")
    assert (result.verdict, result.resources_per_step["fds"]) == ("leak", pytest.approx(1, rel=0.02))
    assert abs(result.bytes_per_step) < sys.getsizeof(object())


def test_garbage_in_a_weak_table_is_not_counted(tmp_path):
    source = """
        import collections, weakref

        everyone, recent = weakref.WeakSet(), collections.deque(maxlen=50)

        class Node:
            def __init__(self):
                self.itself = self
                everyone.add(self)

        def step():
            recent.append(Node())

        def gauges():
            return {"nodes": len(everyone)}
    """
    run = leakbook.load(write(tmp_path / "nodes.py", source), steps=20_000).check()
    assert run.result.verdict == "no-leak"
    assert max(run.samples["gauge:nodes"]) <= 51  # the first is frozen with the start-up


def test_a_long_run_is_explained_without_reading_all_that_leaked():
    (finding,) = check("listener", steps=250_000, max_memory=450_000_000).findings
    assert finding.holder == KINDS["listener"][1]


def test_the_space_that_a_late_thread_reserves_is_not_mapped_memory(tmp_path):
    source = """
        import itertools, threading

        steps, never = itertools.count(), threading.Event()
        threading.stack_size(1 << 16)

        def step():
            if next(steps) in (500, 650, 800):
                threading.Thread(target=never.wait, daemon=True).start()
    """
    run = leakbook.load(write(tmp_path / "late.py", source), steps=1000, stress=True).check()
    assert run.samples["threads"][-1] - run.samples["threads"][0] == 3
    assert run.samples["mapped"][-1] - run.samples["mapped"][0] < 10**6


def test_functions_with_state_are_read_though_the_rest_are_left_out(tmp_path):
    source = """
        def remember(seen=[]):
            seen.append(bytearray(300))

        def note(*, notes={}):
            notes[len(notes)] = bytearray(300)

        def count():
            count.calls.append(bytearray(300))

        count.calls = []

        def step():
            remember(), note(), count()
    """
    result = leakbook.load(write(tmp_path / "stateful.py", source), steps=300).check().result
    assert sorted(each.holder.split(".")[1] for each in result.findings) == ["count", "note", "remember"]


@pytest.mark.parametrize(
    ("store", "holders", "skipped"),
    [
        ("pass", set(), [True]),
        ("imported.append(bytearray(100))", {"idle.part7.imported"}, [True]),
        ("idle.part9.state.names.append(str(len(sold)) * 30)", {"idle.part9.state.names"}, [True, False]),
        ("len(sold) % 240 == 175 and idle.part9.keep()", {"idle.part9.imported"}, [True, False]),
        ("idle.part9.keep()", {"idle.part9.imported"}, [False]),
    ],
)
def test_a_package_whose_code_does_not_run_is_skipped_unless_it_holds_growth(
    tmp_path, monkeypatch, store, holders, skipped
):
    part = "import types\nimported, state = [], types.SimpleNamespace(names=[])\n"
    part += "def keep(): imported.append(bytearray(20_000))"
    for number in range(220):
        write(tmp_path / f"site-packages/idle/part{number}.py", part)
    source = f"""
        import sys
        sys.path.append({str(tmp_path / "site-packages")!r})
        for number in range(220):
            idle = __import__(f"idle.part{{number}}")
        from idle.part7 import imported
        sold = []

        def step():
            sold.append(bytearray(2000))
            {store}
    """
    pairs, compare = [], Explainer.compare
    monkeypatch.setattr(Explainer, "compare", lambda *given: pairs.append(compare(*given)) or pairs[-1])
    result = leakbook.load(write(tmp_path / "app.py", source), steps=900).check().result
    assert {each.holder for each in (*result.findings, *result.suspects)} == {"app.sold", *holders}
    assert [each.left_out_packages for each in pairs][:2] == skipped


def test_a_lesser_leak_inside_the_older_entries_of_a_large_container_is_found(tmp_path):
    source = """
        users, log = [[] for _ in range(30_000)], []

        def step():
            log.append(bytearray(4000))
            users[len(log)].append(bytes(400))
    """
    result = leakbook.load(write(tmp_path / "app.py", source), steps=1000).check().result
    assert [each.holder for each in result.findings] == ["app.log", "app.users[*]"]


@pytest.mark.parametrize(
    ("owner", "store"),
    [
        ("type('Model', (), {})", "setattr(owner, name, bytearray(300))"),
        ("type('Codes', (), {})()", "vars(owner)[name] = bytearray(300)"),
        ("type('Lookup', (dict,), {})()", "vars(owner)[name] = bytearray(300)"),
    ],
)
def test_an_object_that_gains_attributes_is_their_holder(tmp_path, owner, store):
    source = f"""
        import itertools
        owner, names = {owner}, map("name_{{}}".format, itertools.count())

        def step():
            name = next(names)
            {store}

        def innocent():
            name = next(names)
            {store}
            delattr(owner, name)
    """
    scenario = write(tmp_path / "app.py", source)
    (finding,) = leakbook.load(scenario, steps=1000).check().result.findings
    assert (finding.holder, finding.kept, finding.stored_at.source) == ("app.owner", "bytearray", store)
    assert leakbook.load(f"{scenario}:innocent", steps=1000).check().result.verdict != "leak"


def test_a_page_reads_the_end_of_a_large_heap_and_a_question_gets_all_of_it(tmp_path):
    source = """
        stock, sold = [bytearray(2000) for _ in range(30_000)], []

        def step():
            sold.append(bytearray(300))
    """
    case = leakbook.load(write(tmp_path / "large.py", source), steps=300)
    page, whole = case.measure().run, case.run()
    counts = [next(each for each in run.census if each.name == "bytearray") for run in (page, whole)]
    assert (page.is_heap_partial, whole.is_heap_partial) == (True, False)
    assert counts[0].before < 30_000 < counts[1].before
    assert counts[0].after - counts[0].before == page.census_steps
    assert page.result.findings[0].holder == whole.result.findings[0].holder == "large.sold"
    assert leakbook.open_heap(whole).retained("large.stock").holdings[0].bytes > 30_000 * 2000
    with pytest.raises(CaseError, match="only part of a large heap"):
        leakbook.open_heap(page.folder)
