"""A name is shown only if it stands in the source. In each program, `zq7tenant` comes from outside."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from leakbook import load, open_heap
from leakbook.model.contracts import Description
from leakbook.model.results import Frame
from leakbook.runtimes.written_names import with_written_warnings, written_function
from node_support import node  # noqa: F401
from support import check, need, write

TENANT = "zq7tenant"
PYTHON = """
    import asyncio, collections, ctypes, dataclasses, os, re, library

    tenant = os.environ["TENANT"]
    Row, Lost = type("Row_" + tenant, (), {}), type("Lost_" + tenant, (), {})
    Slotted = type(tenant + "@example.com", (), {"__slots__": [tenant]})
    Record = dataclasses.make_dataclass("Record", ["field_" + tenant])
    globals()["rows_" + tenant], record, slotted = [], Record([]), Slotted()
    setattr(library.Registry, tenant, [])
    setattr(slotted, tenant, [])
    exec(f"async def wait_{tenant}(local_{tenant}): await asyncio.sleep(999)")
    tasks = []

    def expire(): pass
    expire.__qualname__ = "expire_" + tenant

    async def step():
        globals()["rows_" + tenant].append(Row())
        library.keep(re.match("", ""))
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(Lost()))
        tasks.append(asyncio.ensure_future(globals()["wait_" + tenant]([])))
        asyncio.get_running_loop().call_later(999, expire)
"""
LIBRARY = """
    class Entry(list): pass
    class Registry:
        __entries = []
    def keep(match):
        vars(Registry)["_Registry" + "__entries".lower()].append(Entry([match]))
"""
NODE = """
    const tenant = process.argv[2];
    class Store { known = [] }
    const store = new Store();
    store[tenant] = [];
    store[Symbol(tenant)] = [];
    const Row = eval(`(class Row_${tenant} { field_${tenant} = []; "${tenant}@example.com" = [] })`);
    const tagged = Object.create({ [Symbol.toStringTag]: "Tag_" + tenant });
    const seen = `seen_${tenant}`;
    const tick = new Function(`const ${seen} = []; return function tick_${tenant}() { ${seen} }`)();
    setTimeout(tick, 1e6).unref();
    const iterator = new Map().keys(), hash = require("crypto").createHash("md5");
    globalThis.kept = [store, new Row(), tagged, iterator, hash, (function* () {})()];
    require("v8").writeHeapSnapshot("one.heapsnapshot");
"""


def names_in(graph):
    return {*graph.labels, *(kind.name for kind in graph.kinds)}


def test_python_classes_attributes_and_functions(tmp_path, monkeypatch):
    monkeypatch.setenv("TENANT", TENANT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    write(tmp_path / "site-packages/library.py", LIBRARY)
    run = load(write(tmp_path / "jobs.py", PYTHON), steps=100).run()
    names = names_in(open_heap(run).last)
    assert [name for name in names if TENANT in name] == []
    assert {
        "<dynamic class>",
        "timer <dynamic function>",
        "task <dynamic function>",
        "local variable",
    } <= names
    assert {"Entry", "Match", "Record", "._Registry__entries", ".tasks", "TimerHandle"} <= names
    assert any(each.objects_per_step.get("<dynamic class>") == 1 for each in run.result.findings)


def test_code_that_is_in_no_file_keeps_its_names():
    program = "import json, leakbook\nclass Cart: pass\ncarts_ = []\ndef step(): carts_.append(Cart())\n"
    program += "print(json.dumps(leakbook.check(step, steps=300).findings[0].holder))"
    assert json.loads(subprocess.check_output([sys.executable, "-c", program])) == "__main__.carts_"


def test_node_keys_classes_and_timers(tmp_path, node):  # noqa: F811
    subprocess.run([node, write(tmp_path / "app.cjs", NODE), TENANT], cwd=tmp_path, check=True)
    os.unlink(tmp_path / "app.cjs")  # as for a snapshot from another machine
    heap = open_heap(tmp_path / "one.heapsnapshot")
    names = names_in(heap.last)
    assert [name for name in names if TENANT in name] == []
    assert {"Store", ".known", "._events", "Map Iterator", "Hash", "Generator"} <= names
    assert "timer callback in <anonymous>" in names
    assert 2 <= heap.tallies[0][0]["<dynamic class>"] <= 4  # two objects, and perhaps their prototypes


def test_warning_categories(tmp_path):
    file, at = write(tmp_path / "jobs.py", "class SlowQuery(Warning): pass"), Frame("jobs.py", 1, "")
    categories = ["SlowQuery", "ResourceWarning", "MaxListenersExceededWarning", f"A_{TENANT}", f"B_{TENANT}"]
    description = Description("", {}, (Path(file),), (), tuple((each, at, 2) for each in categories))
    shown = {category: count for category, _, count in with_written_warnings(description).warnings}
    assert shown == {"SlowQuery": 2, "ResourceWarning": 2, "MaxListenersExceededWarning": 2, "Warning": 4}


@pytest.mark.parametrize(
    ("name", "file", "is_shown"),
    [
        ("Shop.serve", "app.js", True),
        ("<lambda>", "app.js", True),
        (f"serve_{TENANT}", "app.js", False),
        (f"serve_{TENANT}", "<string>", False),
        ("__init__", "<string>", True),
        ("emit", "node:events", True),
        ("parse", "lib/reader.pyx", True),
    ],
)
def test_the_functions_of_stack_frames(tmp_path, name, file, is_shown):
    path = str(write(tmp_path / file, "function serve() {}")) if file == "app.js" else file
    assert written_function(name, path) == (name if is_shown else "<dynamic function>")


PROGRAMS = {
    "jobs.py": """
        import os, warnings
        tenant, kept = os.environ["TENANT"], []
        Slow = type("Slow_" + tenant, (Warning,), {})
        exec(f"def keep_{tenant}(): kept.append(bytearray(500))")
        def step():
            warnings.warn("slow", Slow)
            globals()["keep_" + tenant]()
    """,
    "jobs.mjs": """
        const tenant = process.env.TENANT, kept = [];
        const keep = { ["keep_" + tenant]() { kept.push(new Array(100).fill(0.5)); } }["keep_" + tenant];
        process.emitWarning("slow", "Slow_" + tenant);
        export function step() { keep(); }
    """,
}


@pytest.mark.parametrize("file", PROGRAMS)
def test_a_result_names_no_made_up_warning_or_function(tmp_path, monkeypatch, file):
    if file == "jobs.mjs":
        need("node")
    monkeypatch.setenv("TENANT", TENANT)
    result = check(write(tmp_path / file, PROGRAMS[file]), "--steps", 500)
    assert result["verdict"] == "leak"
    assert TENANT not in json.dumps(result)
