"""The snapshot reader, on made-up files and on what Node and Chrome really write."""

import json
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakbook.analysis.heap.census import count_by_type
from leakbook.analysis.heap.findings import find_leads
from leakbook.analysis.heap.tree import build_tree
from leakbook.errors import StoreError
from leakbook.heaps import open_heap
from leakbook.runtimes.v8 import parsing
from node_support import node  # noqa: F401
from support import need, write

NODE_TYPES = ["hidden", "array", "string", "object", "code", "closure", "native", "synthetic", "object shape"]
EDGE_TYPES = ["context", "element", "property", "internal", "hidden", "shortcut", "weak"]
NODE_FIELDS = ["type", "name", "id", "self_size", "edge_count", "detachedness"]
V8_NAMES = [
    *["", "0", "5", "6", "Cart", "Map", "WeakMap", "Module", "Timeout", "Promise", "process", "(GC roots)"],
    *["(Global handles)", "system / Context", "(constant pool)", "LeakbookRoots", "state", "filename"],
    *["table", "elements", "properties", "map", "context", "previous", "shared", "script", "name", "source"],
    *[
        "scope_info",
        "global_object",
        "extension",
        "value",
        "exports",
        "_idleNext",
        "_onTimeout",
        "/app.js",
        "1 / pair in WeakMap (table)",
    ],
]


def snapshot_text(nodes, edges, fields=NODE_FIELDS, **layout):
    """Nodes are (type, name, size), and edges (source, type, name, target)."""
    strings = {}
    flat_nodes, flat_edges = [], []
    for index, (kind, name, size) in enumerate(nodes):
        own = [edge for edge in edges if edge[0] == index]
        row = {
            "type": NODE_TYPES.index(kind),
            "name": strings.setdefault(name, len(strings)),
            "self_size": size,
        }
        row |= {"id": 2 * index + 1, "edge_count": len(own)}
        flat_nodes += [row.get(field, 0) for field in fields]
        for _, how, label, target in own:
            named = 7 if how in ("element", "hidden") else strings.setdefault(label, len(strings))
            flat_edges += [EDGE_TYPES.index(how), named, target * len(fields)]
    meta = {
        "node_fields": fields,
        "node_types": [NODE_TYPES if field == "type" else "number" for field in fields],
        "edge_fields": ["type", "name_or_index", "to_node"],
        "edge_types": [EDGE_TYPES, "string_or_number", "node"],
    }
    header = {"meta": meta, "node_count": len(nodes), "edge_count": len(edges)}
    sections = {"nodes": flat_nodes, "edges": flat_edges, "locations": [], "strings": list(strings)}
    return json.dumps({"snapshot": header, **sections}, **layout)


@st.composite
def heaps(draw, types=NODE_TYPES, names=V8_NAMES, edge_types=EDGE_TYPES):
    objects = st.tuples(st.sampled_from(types), st.sampled_from(names), st.integers(0, 400))
    nodes = [("synthetic", "", 0), *draw(st.lists(objects, max_size=25))]
    anywhere = st.integers(0, len(nodes) - 1)
    edges = st.tuples(anywhere, st.sampled_from(edge_types), st.sampled_from(names), anywhere)
    return nodes, draw(st.lists(edges, max_size=90))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("snapshots") / "one.heapsnapshot"

    def read(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_heap(path).last

    return read


@given(
    heaps(["object"], ["Date", "Error"], ["property", "element", "weak"]),
    st.permutations([*NODE_FIELDS, "trace_node_id"]),
    st.sampled_from([None, 0]),
)
def test_objects_and_strong_references_survive_in_any_layout(read, heap, fields, indent):
    nodes, edges = heap
    graph = read(snapshot_text(nodes, edges, fields, indent=indent))
    assert [(graph.kind_of(n).name, graph.size[n]) for n in range(1, len(graph))] == [
        n[1:] for n in nodes[1:]
    ]
    strong = {
        (source, target) for source, how, _, target in edges if how != "weak" and 0 != source != target != 0
    }
    assert {pair for pair in zip(graph.source, graph.target, strict=True) if pair[0]} == strong


@given(heaps())
def test_any_heap_gives_a_graph_that_analysis_accepts(read, heap):
    graph = read(snapshot_text(*heap))
    assert (np.diff(graph.address.astype(int)) > 0).all()
    assert sorted(build_tree(graph).order) == list(range(len(graph)))
    assert not find_leads(graph, graph, 1)


@given(heaps(), st.data())
def test_a_file_cut_anywhere_is_called_truncated(read, heap, data):
    text = snapshot_text(*heap)
    with pytest.raises(StoreError, match="truncated"):
        read(text[: data.draw(st.integers(len('{"snapshot": '), len(text) - 1))])


@given(heaps(), st.data())
def test_a_changed_byte_is_read_or_refused(read, heap, data):
    text = bytearray(snapshot_text(*heap).encode())
    text[data.draw(st.integers(0, len(text) - 1))] = data.draw(st.sampled_from(b'09-,.[]"{}e\x00\xff'))
    try:
        assert len(read(bytes(text))) >= 1
    except StoreError as error:
        assert "one.heapsnapshot" in str(error)


def test_a_negative_number_is_damage(read):
    with pytest.raises(StoreError, match="damaged"):
        read(snapshot_text([("synthetic", "", 0), ("object", "Cart", -8)], []))


def test_numbers_may_straddle_the_pieces_that_are_read(read, monkeypatch):
    nodes = [("synthetic", "", 0), *(("object", "Cart", 10**7 + n) for n in range(500))]
    monkeypatch.setattr(parsing, "CHUNK_BYTES", 601)
    assert read(snapshot_text(nodes, [])).size.tolist() == [size for _, _, size in nodes]


@pytest.mark.parametrize(
    "text", [b"", b"\x1f\x8b\x08\x00", b'{"head": {}, "samples": []}', b'{"snapshot": 3}']
)
def test_a_foreign_file_is_refused(read, text):
    with pytest.raises(StoreError, match="not a V8 heap snapshot"):
        read(text)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.heapsnapshot").open("wb") as file:
        file.truncate(parsing.LARGEST_FILE + 1)
    with pytest.raises(StoreError, match="up to 4 GB"):
        open_heap(tmp_path / "huge.heapsnapshot")


def holders(folder, steps):
    graphs = [open_heap(folder / f"{name}.heapsnapshot").last for name in ("before", "after")]
    return {lead.finding.holder: lead.finding for lead in find_leads(*graphs, steps)}, graphs[1]


def test_node_holders_read_as_in_the_source(tmp_path, node):  # noqa: F811
    write(tmp_path / "registry.cjs", "var children = new Map(); exports.add = (id) => children.set(id, {});")
    write(tmp_path / "hooks.mjs", "export const hooks = new Set();\nexport const hook = () => hooks.add({});")
    program = """
        import { EventEmitter } from "node:events";
        import { writeHeapSnapshot } from "node:v8";
        import registry from "./registry.cjs";
        import { hook } from "./hooks.mjs";
        class Cart {}
        class Shop { #carts = []; open() { this.#carts.push(new Cart()); } }
        const counter = (() => { const seen = {}; return (key) => (seen[key] = 1); })();
        const shop = new Shop(), bus = new EventEmitter().setMaxListeners(0);
        const notes = new WeakMap(), keys = [];
        const byUser = new Map([[process.argv[2], []], ["guest", []]]);
        function step(n) {
          registry.add(process.argv[2] + n); hook(); shop.open(); counter(process.argv[2] + n);
          if (n >= 0) { const before = {}, shop = new Shop(); bus.on("abort", () => [before, shop]); }
          (globalThis.orders ??= []).push({});
          byUser.get(process.argv[2]).push({}); byUser.get("guest").push({});
          keys.push({}); notes.set(keys.at(-1), Buffer.alloc(5000));
          notes.set({}, new WeakRef(new Cart()));
          setTimeout(function expire() {}, 1e6).unref();
        }
        globalThis.step = step;
        for (const [round, name] of ["before", "after"].entries()) {
          for (let n = 0; n < 100; n++) step(round * 100 + n);
          await new Promise(setImmediate);
          writeHeapSnapshot(`${name}.heapsnapshot`);
        }
    """
    subprocess.run([node, write(tmp_path / "app.mjs", program), "hunter"], cwd=tmp_path, check=True)
    found, after = holders(tmp_path, 100)
    assert {holder for holder, finding in found.items() if finding.entries_per_step == 1} == {
        "registry.cjs → children",
        "hooks.mjs → hooks",
        "globalThis.orders",
        "app.mjs → shop.#carts",
        "app.mjs → counter → closure seen",
        "app.mjs → bus._events.abort",
        "app.mjs → byUser[*]",
        "app.mjs → byUser['guest']",
        "app.mjs → keys",
        "timer expire in app.mjs",
    }
    assert found["app.mjs → keys"].bytes_per_step > 5000  # a WeakMap's values belong to their keys
    assert found["app.mjs → bus._events.abort"].path[-2:] == ("[*]", "closure shop")
    assert count_by_type(after)[0]["Cart"] == 200
    names = " ".join([*after.labels, *(kind.name for kind in after.kinds)])
    assert "hunter" not in names and str(tmp_path) not in names


def test_chrome_holders_read_as_in_the_source(tmp_path):
    from playwright.sync_api import sync_playwright

    script = """
        class Row { constructor(element) { this.element = element; } }
        const rows = new Map([["open", []]]);
        function step(user) {
          const element = document.createElement("div");
          element.id = user;
          rows.get("open").push(new Row(element));
        }
    """
    write(tmp_path / "app.js", script)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=need("chromium")).new_page()
        page.goto(write(tmp_path / "index.html", '<script src="app.js"></script>').as_uri() + "?hunter")
        session, chunks = page.context.new_cdp_session(page), []
        session.on("HeapProfiler.addHeapSnapshotChunk", lambda event: chunks.append(event["chunk"]))
        for name in ("before", "after"):
            page.evaluate("user => { for (let n = 0; n < 100; n++) step(user + n) }", "hunter")
            session.send("HeapProfiler.takeHeapSnapshot")
            (tmp_path / f"{name}.heapsnapshot").write_text("".join(chunks))
            chunks.clear()
    found, after = holders(tmp_path, 100)
    holder, finding = next(iter(found.items()))
    assert (holder, finding.kept, finding.entries_per_step) == ("app.js → rows['open']", "Row", 1)
    assert "hunter" not in " ".join([*after.labels, *(kind.name for kind in after.kinds)])
