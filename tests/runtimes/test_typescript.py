"""TypeScript and other compiled code: the line that is cited is the one that was written."""

import json
import subprocess

import pytest

from node_support import node, packages  # noqa: F401
from support import check, leakbook, long, write

SHOP = """
    import { EventEmitter } from "node:events";

    export interface Options {
      owner: string;
      /** 🛒 */
      currency?: string;
    }

    export enum State { Open, Paid }

    const prices = new EventEmitter().setMaxListeners(0);

    export class Cart {
      state = State.Open;

      constructor(private readonly options: Options) {}

      follow(): () => void {
        const onChange = (): void => { this.state = State.Open; };
        prices.on("change", onChange); // stores
        return () => prices.off("change", onChange);
      }
    }

    export function complain(): void {
      process.emitWarning("old", "DeprecationWarning"); // warns
    }
"""
STEP = """
    import { Cart, complain } from "./shop";
    complain();
    export function step(): void {
      const stop = new Cart({ owner: "ada" }).follow();
      // mends: stop();
    }
"""
TSCONFIG = {"target": "es2022", "module": "node16", "outDir": "dist", "rootDir": "src", "sourceMap": True}
BUNDLE = ["esbuild", "src/step.ts", "--bundle", "--platform=node", "--outfile=dist/step.js"]
BUILDS = {
    "tsc": ["tsc", "--noCheck"],
    "bundle": [*BUNDLE, "--sourcemap=inline"],
    "minified": [*BUNDLE, "--sourcemap", "--minify"],
}


def line_of(file, mark):
    return next(number for number, text in enumerate(file.read_text().splitlines(), 1) if mark in text)


def install(project, *names):
    for name in names:
        (project / "node_modules").mkdir(exist_ok=True)
        (project / "node_modules" / name).symlink_to(packages() / name)


def build(project, how):
    program, *arguments = BUILDS[how]
    subprocess.run([packages() / ".bin" / program, *arguments], cwd=project, check=True, capture_output=True)
    return write(project / "case.toml", 'scenario = "dist/step.js"').parent


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "package.json", "{}")
    write(tmp_path / "tsconfig.json", json.dumps({"compilerOptions": TSCONFIG, "include": ["src"]}))
    write(tmp_path / "src/shop.ts", SHOP)
    write(tmp_path / "src/step.ts", STEP)
    return tmp_path


def warning(target, **options):
    """Its place goes through the same maps as a finding's, and needs few steps."""
    (raised,) = check(target, "--steps", 2, **options)["warnings"]
    return raised["at"]


def assert_cites_the_store(project, result):
    (finding,) = result["findings"]
    stored, shop = finding["stored_at"], project / "src/shop.ts"
    assert (stored["file"], stored["line"]) == ("src/shop.ts", line_of(shop, "// stores"))
    assert stored["source"].endswith("// stores")
    assert stored["function"] == "follow"
    assert (finding["called_from"]["file"], finding["called_from"]["line"]) == ("src/step.ts", 4)
    assert finding["holder"].endswith("prices._events.change")
    assert finding["kept"] == "Cart"
    assert result["warnings"][0]["at"]["line"] == line_of(shop, "// warns")


@pytest.mark.parametrize("how", [long("tsc"), long("bundle"), "minified"])
def test_a_build_is_cited_by_its_sources(project, how):
    assert_cites_the_store(project, check(build(project, how), "--steps", 300))


@pytest.mark.parametrize("loader", [long(()), long(("tsx",)), long(("ts-node", "typescript"))])
def test_a_scenario_runs_on_the_projects_loader_or_on_ours(project, loader):
    install(project, *loader)
    assert_cites_the_store(project, check(project / "src/step.ts", "--steps", 1500))
    write(project / "src/step.ts", STEP.replace("// mends: ", ""))
    assert check(project / "src/step.ts", "--steps", 1000)["verdict"] == "no-leak"


def test_a_scenario_has_the_paths_of_its_tsconfig(project, node):  # noqa: F811
    install(project, "tsx")
    write(project / "tsconfig.json", '{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}} // with a comment')
    write(project / "leaks/step.ts", STEP.replace("./shop", "@/shop"))
    write(project / "leaks/case.toml", f'scenario = "step.ts"\n[variants.bad]\nnode = "{node}"')
    assert warning(project / "leaks")["source"].endswith("// warns")


def test_nodes_own_type_stripping_keeps_the_lines(tmp_path):
    write(tmp_path / "tsconfig.json", '{"compilerOptions": {"erasableSyntaxOnly": true}}')
    text = "type Kind = {\n  name: string;\n};\nprocess.emitWarning('old' as string); // warns\n"
    at = warning(write(tmp_path / "step.ts", text + "export function step(): void {}\n"))
    assert (at["file"], at["line"], at["source"][-8:]) == ("step.ts", 4, "// warns")


@pytest.mark.parametrize(
    ("how", "fault"),
    [
        ("tsc", "edited"),
        long("bundle", "edited"),
        ("minified", "rebuilt"),
        long("tsc", "deleted"),
        long("tsc", "broken"),
    ],
)
def test_a_stale_or_missing_map_gives_the_generated_line(project, how, fault):
    case, shop = build(project, how), project / "src/shop.ts"
    (source_map,) = [*project.glob("dist/shop.js.map")] or [project / "dist/step.js.map"]
    if fault == "edited":
        shop.write_text("// A new line.\n" + shop.read_text())
    elif fault == "rebuilt":
        old_map, old_text = source_map.read_bytes(), shop.read_text()
        shop.write_text("console.log('a longer bundle than the map knows');\n" + old_text)
        build(project, how)
        source_map.write_bytes(old_map)
        shop.write_text(old_text)
    else:
        source_map.unlink() if fault == "deleted" else source_map.write_text("{")
    at = warning(case)
    assert at["file"].startswith("dist/")
    assert "emitWarning" in (project / at["file"]).read_text().splitlines()[at["line"] - 1]


def test_code_that_was_compiled_with_no_map_shows_no_text(tmp_path):
    write(tmp_path / "shop.js", "// A comment.\n// Another.\nprocess.emitWarning('old');\n")
    scenario = """
        require.extensions[".js"] = (module, file) => module._compile("process.emitWarning('old');", file);
        require("./shop.js");
        exports.step = () => {};
    """
    at = warning(write(tmp_path / "step.cjs", scenario))
    assert (at["file"], at["line"], at["source"]) == ("shop.js (compiled)", 1, "")


@pytest.mark.long
def test_eviction_code_is_read_through_types(project):
    install(project, "tsx")
    cache = """
        const LIMIT: number = 50_000;
        abstract class Store<Value> {
          protected readonly rows = new Map<number, Value>();
          put(key: number, value: Value): void {
            if (this.rows.size >= LIMIT) this.rows.delete(this.rows.keys().next().value!);
            this.rows.set(key, value as Value);
          }
        }
        const store = new (class extends Store<object> {})();
        let count = 0;
        export const step = (): void => store.put(count++, { count });
    """
    result = check(write(project / "cache.ts", cache), "--steps", 2000)
    assert (result["verdict"], result["bounded"][0]["kind"]) == ("no-leak", "bounded cache")


@pytest.mark.long
def test_a_workspaces_programs_are_found(project):
    (project / "node_modules").symlink_to(packages())
    server = """
        import { createServer } from "node:http";
        import { step } from "../../src/step";
        createServer((_, response) => response.end(step())).listen(Number(process.env.PORT), "127.0.0.1");
    """
    write(project / "apps/web/server.ts", server)
    case = write(project / "apps/web/case.toml", '[server]\ncommand = ["tsx", "server.ts"]')
    assert check(case, "--steps", 300)["findings"][0]["stored_at"]["source"].endswith("// stores")


def test_init_writes_typescript_in_a_typescript_project(project):
    install(project, "tsx")
    assert leakbook("init", project / "leaks").returncode == 0
    assert [file.name for file in project.glob("leaks/scenario.*")] == ["scenario.ts"]
    assert check(project / "leaks", "--steps", 1000)["verdict"] == "no-leak"


@pytest.mark.long
@pytest.mark.parametrize("mends", [False, True])
def test_listeners_are_counted_on_signals_made_after_the_first_step(tmp_path, mends):
    scenario = """
        let signal, count = 0;
        export function step() {
          if (count++ === 3) signal = new AbortController().signal;
          const onAbort = () => {};
          signal?.addEventListener("abort", onAbort);
          // mends: signal?.removeEventListener("abort", onAbort);
        }
    """
    file = write(tmp_path / "step.mjs", scenario.replace("// mends: ", "") if mends else scenario)
    result = check(file, "--steps", 1000)
    assert result["verdict"] == ("no-leak" if mends else "leak")
    assert result["gauges_per_step"]["listeners"] == pytest.approx(0 if mends else 1)
