"""Node.js scenarios, end to end."""

import json
from pathlib import Path

import pytest

import leakbook as library
from node_support import node, path_with  # noqa: F401
from support import check, leakbook, long, need, write

OLDER_ARE_LONG = pytest.mark.parametrize("node", ["on PATH", long("20"), long("24")], indirect=True)

# Each leaks on the line marked "stores". With the line marked "mends", it is the innocent look-alike.
LEAKS = {
    "scenario.mjs → bus._events.abort": """
        import { EventEmitter } from "node:events";
        const bus = new EventEmitter();
        export function step() {
          const listener = () => {};
          bus.on("abort", listener); // stores
          // mends: bus.off("abort", listener);
        }
    """,
    "setup().#pending": """
        class Client {
          #pending = new Map();
          #next = 0;
          async ask(question) {
            this.#pending.set(-1, question);
            this.#pending.delete(-1);
            const id = this.#next++;
            this.#pending.set(id, question); // stores
            // mends: this.#pending.delete(id);
          }
        }
        export const setup = () => new Client();
        export const step = (client) => client.ask({ about: "tea" });
    """,
    "scenario.mjs → uploads": """
        const uploads = {};
        let count = 0;
        export function step() {
          uploads[`upload-${++count}`] = Buffer.alloc(20000); // stores
          // mends: delete uploads[`upload-${count - 20}`];
        }
    """,
    "timer poll in scenario.mjs": """
        export function step() {
          const poll = () => {};
          const timer = setInterval(poll, 1e6).unref(); // stores, inferred
          // mends: clearInterval(timer);
        }
    """,
    "scenario.mjs → target[kEvents]['close']": """
        const target = new EventTarget();
        export function step() {
          const listener = () => {};
          target.addEventListener("close", listener); // stores, inferred
          // mends: target.removeEventListener("close", listener);
        }
    """,
    "scenario.mjs → closed[[reactions]]": """
        let closed = new Promise(() => {});
        export async function step() {
          const work = Promise.resolve({ rows: [] });
          await Promise.race([work, closed]); // stores, inferred
          // mends: closed = new Promise(() => {});
        }
    """,
    "scenario.mjs → latest": """
        let latest = null;
        export function step() {
          let previous = latest;
          const unused = () => previous;
          latest = { method() {} }; // stores, inferred
          // mends: previous = null;
        }
    """,
    None: """
        import { closeSync, openSync, readFileSync } from "node:fs";
        export function step() {
          readFileSync(new URL(import.meta.url));
          const descriptor = openSync("/dev/null"); // stores
          // mends: closeSync(descriptor);
        }
    """,
}


@pytest.fixture(autouse=True)
def needs_node():
    need("node")


@pytest.mark.parametrize("holder", LEAKS)
def test_a_leak_is_named_with_its_line(tmp_path, holder):
    result = check(write(tmp_path / "scenario.mjs", LEAKS[holder]), "--steps", 300)
    (finding,) = result["findings"]
    assert finding["holder"] == holder
    assert "// stores" in finding["stored_at"]["source"]
    assert ("stored_at" in finding["inferred"]) == ("inferred" in finding["stored_at"]["source"])
    assert str(tmp_path) not in json.dumps(finding)


@pytest.mark.parametrize("holder", LEAKS)
def test_its_look_alike_is_cleared(tmp_path, holder):
    scenario = write(tmp_path / "scenario.mjs", LEAKS[holder].replace("// mends: ", ""))
    assert check(scenario, "--steps", 1000)["verdict"] == "no-leak"


def test_each_release_measures_commonjs_with_a_package(tmp_path, node):  # noqa: F811
    folder = tmp_path / "it's {a} café"
    write(folder / "shelf" / "package.json", '{"name": "shelf", "version": "1.2.3"}')
    write(folder / "shelf" / "index.js", "const kept = [];\nexports.keep = (item) => kept.push(item);")
    scenario = """
        const { keep } = require("shelf");
        class Book {}
        module.exports = {
          setup: async () => ({ same: (await import("shelf")).keep === keep }),
          step(state) {
            const book = new Book();
            keep(book);
            process.on("never", Boolean);
            setTimeout(Boolean, 1e6).unref();
          },
          gauges: (state) => ({ same: state.same }),
        };
    """
    write(folder / "scenario.cjs", scenario)
    write(
        folder / "case.toml",
        f'scenario = "scenario.cjs"\n[variants.bad]\nwith = ["./shelf"]\nnode = "{node}"',
    )
    run = library.load(folder).run("bad", steps=300)
    finding = next(each for each in run.result.findings if each.kept == "Book")
    assert (finding.holder, finding.stored_at.place) == ("shelf/index.js → kept", "shelf/index.js:2")
    assert (finding.called_from.line, finding.allocated_at[0].line) == (7, 6)
    assert run.result.resources_per_step["timers"] == pytest.approx(1)
    assert run.result.gauges_per_step["listeners"] == pytest.approx(1)
    assert set(run.samples["gauge:same"]) == {1}
    assert [(each.category, each.at.line) for each in run.result.warnings] == [
        ("MaxListenersExceededWarning", 8)
    ]
    assert run.provenance.versions == {"shelf": "1.2.3"}
    assert run.curve["heap"][-1] > run.curve["heap"][0]


@pytest.mark.parametrize(
    "cache",
    [
        "const MOST = 5_000, cache = new Map();\n"
        "const keep = (key) => { cache.set(key, {}); if (cache.size > MOST) cache.delete(key - MOST); };",
        "class Cache { #max = 5000; #items = new Map(); get size() { return this.#items.size; }\n"
        "  delete(key) { this.#items.delete(key); }\n"
        "  set(key) { this.#items.set(key, {});\n"
        "    if (this.size > this.#max) this.delete(key - this.#max); } }\n"
        "const cache = new Cache(), keep = (key) => cache.set(key);",
    ],
    ids=["evicting", "declared"],
)
def test_a_cache_that_is_still_filling_is_no_leak(tmp_path, cache):
    scenario = write(tmp_path / "scenario.mjs", f"{cache}\nlet n = 0;\nexport const step = () => keep(n++);")
    result = check(scenario, "--steps", 500)
    assert result["verdict"] == "no-leak"
    assert "of 5,000 entries" in result["bounded"][0]["detail"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "let n = 0; export function step() { if (++n == 7) throw new Error('boom'); }",
            "step 7:\nError: boom",
        ),
        ("export function step() { process.exit(0); }", "exited with status 0"),
        ("export function step() { Promise.reject(new Error('stray')); }", "stray"),
        ("export async function step() { for await (const _ of process.stdin); }", "read"),
        ("export function* step() {}", "generator"),
        ("export function run() {}", "exports no function step()"),
        ("export function step(state) {}", "no setup()"),
        ("export function step() {}; export const gauges = () => ({ a: 'b' });", "names and numbers"),
        ("import 'not-installed'; export function step() {}", "not-installed"),
    ],
)
def test_a_scenario_that_cannot_run_says_why(tmp_path, source, message):
    done = leakbook("check", write(tmp_path / "scenario.mjs", source), "--steps", 100)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_step_that_never_settles_is_inconclusive(tmp_path):
    scenario = write(tmp_path / "scenario.mjs", "export const step = () => new Promise(() => {});")
    assert check(scenario, "--max-seconds", 2)["verdict"] == "inconclusive"


@pytest.mark.parametrize("asked", [False, True])
def test_install_scripts_run_only_when_asked(tmp_path, asked):
    package = {
        "name": "built",
        "version": "1.0.0",
        "scripts": {"postinstall": "echo 'exports.ran = 1' > index.js"},
    }
    write(tmp_path / "built" / "package.json", json.dumps(package))
    write(tmp_path / "built" / "index.js", "exports.ran = 0")
    write(tmp_path / "scenario.cjs", "exports.step = () => {}; exports.gauges = () => require('built');")
    variant = f'with = ["./built"]\ninstall_scripts = {json.dumps(asked)}'
    write(tmp_path / "case.toml", f'scenario = "scenario.cjs"\n[variants.only]\n{variant}')
    assert library.load(tmp_path).check(steps=30).samples["gauge:ran"][-1] == asked
    assert not (tmp_path / "node_modules").exists()


def test_a_patch_changes_a_copy_of_an_installed_package(tmp_path):
    packages = tmp_path / "node_modules"
    write(packages / "box" / "index.js", "module.exports = [];")
    write(
        packages / "shelf" / "index.js", 'const box = require("box");\nexports.keep = () => box.push({});\n'
    )
    write(tmp_path / "case" / "scenario.mjs", 'export { keep as step } from "shelf";')
    patch = """
        --- a/shelf/index.js
        +++ b/shelf/index.js
        @@ -1,2 +1,2 @@
         const box = require("box");
        -exports.keep = () => box.push({});
        +exports.keep = () => box.length;
    """
    write(tmp_path / "case" / "fix.patch", patch)
    write(
        tmp_path / "case" / "case.toml",
        'scenario = "scenario.mjs"\n[variants]\nbad = {}\nfixed.patch = "fix.patch"',
    )
    assert check(tmp_path / "case", "--variant", "fixed", "--steps", 300)["verdict"] == "no-leak"
    assert check(tmp_path / "case", "--variant", "bad", "--steps", 300)["verdict"] == "leak"


def test_a_missing_node_is_named(tmp_path):
    write(tmp_path / "scenario.mjs", "export function step() {}")
    write(tmp_path / "case.toml", 'scenario = "scenario.mjs"\n[variants.only]\nnode = "3"')
    done = leakbook("check", tmp_path)
    assert (done.returncode, "There is no Node.js 3" in done.stderr) == (2, True)


@OLDER_ARE_LONG
def test_each_release_measures_an_unmodified_server(tmp_path, node):  # noqa: F811
    server = """
        const log = [];
        require("node:http").createServer((request, response) => {
          log.push(new Array(200).fill(0));
          response.end("ok");
        }).listen(process.env.PORT, "127.0.0.1");
    """
    write(tmp_path / "server.js", server)
    write(tmp_path / "package.json", '{"scripts": {"start": "node server.js"}}')
    write(tmp_path / "case.toml", '[server]\ncommand = ["npm", "start"]')
    finding = check(tmp_path, "--steps", 300, env=path_with(Path(node).parent))["findings"][0]
    assert (finding["holder"], finding["stored_at"]["line"]) == ("server.js → log", 3)


@OLDER_ARE_LONG
def test_steps_that_wait_keep_their_allocation_stacks(tmp_path, node):  # noqa: F811
    scenario = """
        class Book {}
        const shelf = [];
        export async function step() {
          shelf.push(new Book());
          await new Promise((resolve) => setTimeout(resolve, 2));
        }
    """
    write(tmp_path / "scenario.mjs", scenario)
    write(tmp_path / "case.toml", f'scenario = "scenario.mjs"\n[variants.bad]\nnode = "{node}"')
    run = library.load(tmp_path).run("bad", steps=200)
    graph = library.open_heap(run).last
    traced = [graph.kind_of(each).name for each in graph.traced.nonzero()[0]]
    assert traced.count("Book") == run.census_steps
