"""A test of vitest, jest or node:test as a target."""

import subprocess

import pytest

import leakbook as library
from node_projects import FILE, LEAKING, contents, make_project
from node_support import OLDER, packages
from support import CASES, check, leakbook, long, write

OTHERS = [long("jest"), long("node:test"), *map(long, OLDER)]


@pytest.mark.parametrize("runner", ["vitest", *OTHERS])
def test_a_leak_is_found_and_the_runners_bookkeeping_is_none(tmp_path, runner):
    before = contents(make_project(tmp_path, runner))
    (finding,) = check(f"{FILE}::{LEAKING}", "--steps", 1000, cwd=tmp_path)["findings"]
    stored = finding["stored_at"]
    assert (stored["file"], stored["line"], stored["source"][-9:]) == ("src/bus.ts", 13, "// stores")
    assert LEAKING in finding["called_from"]["source"]
    assert finding["holder"].endswith("bus._events.abort")
    assert finding["objects_per_step"]["Agent"] == pytest.approx(1, rel=0.05)
    assert check(f"{FILE}::agents > stops", "--steps", 1500, cwd=tmp_path)["verdict"] == "no-leak"
    assert contents(tmp_path) == before


@pytest.mark.parametrize("runner", [long("vitest"), *OTHERS])
def test_what_cannot_be_looped_says_why(tmp_path, runner):
    make_project(tmp_path, runner)
    for name, message in {
        "runs thrice": 'The test "runs thrice" failed after 3 good runs',
        "is put off": "is skipped",
        "stop": 'has no test "stop". Name one of these:\n  agents > forgets',
    }.items():
        done = leakbook("check", f"{FILE}::{name}", cwd=tmp_path)
        assert done.returncode == 2
        assert message in done.stderr


def test_a_runner_that_is_missing_is_named(tmp_path):
    write(tmp_path / "a.test.ts", 'import { test } from "vitest";')
    assert "vitest is not installed" in leakbook("check", "a.test.ts::x", cwd=tmp_path).stderr
    write(tmp_path / "a.test.ts", 'it("x", () => {});')
    assert "imports none of vitest" in leakbook("check", "a.test.ts::x", cwd=tmp_path).stderr


@pytest.mark.long
@pytest.mark.parametrize("runner", ["vitest", "jest"])
def test_a_variants_package_wins_over_the_projects(tmp_path, runner):
    make_project(tmp_path, runner)
    for folder, text in {"node_modules/dep": "old", "newer": "new"}.items():
        write(tmp_path / folder / "package.json", '{"name": "dep", "version": "1.0.0"}')
        write(tmp_path / folder / "index.js", f'exports.which = "{text}";')
    header = 'import { test } from "vitest"; import { which } from "dep";'
    header = header if runner == "vitest" else 'const { which } = require("dep");'
    write(tmp_path / "dep.test.js", header + 'test("x", () => { throw new Error(`It is ${which}.`); });')
    assert "It is new." in leakbook("check", "dep.test.js::x", "--with", "./newer", cwd=tmp_path).stderr


@pytest.mark.long
@pytest.mark.parametrize("runner", ["vitest", "jest", "node:test"])
def test_the_regression_test_is_for_the_projects_runner(tmp_path, runner):
    make_project(tmp_path, runner)
    write(
        tmp_path / "case.toml",
        f'test = "{FILE}::{LEAKING}"\n[variants.bad]\n[variants.fixed]\npatch = "fix.patch"',
    )
    store = '    bus.on("abort", this.onAbort); // stores'
    hunk = f" constructor(readonly options: Options) {{\n-{store}\n+    bus.emit('made');\n   }}\n"
    write(tmp_path / "fix.patch", f"--- a/src/bus.ts\n+++ b/src/bus.ts\n@@ -12,3 +12,3 @@\n  {hunk}")
    test = library.load(tmp_path, steps=1000).fix().fix.test
    assert (test.runner, test.name[-16:]) == (runner, ".no-leak.test.ts")
    assert not test.passed["bad"]["memory is level"]
    assert all(test.passed["fixed"].values())
    types = [
        "--ignoreConfig",
        "--noEmit",
        "--strict",
        "--skipLibCheck",
        "--module",
        "preserve",
        "--types",
        "node,jest",
    ]
    command = [packages() / ".bin/tsc", *types, write(tmp_path / test.name, test.source)]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout == ""


@pytest.mark.long
def test_the_example_has_every_phase_and_a_flame_graph(tmp_path):
    done = leakbook("report", CASES / "agent-typescript", "--steps", 1000, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("0*.html"))) == 8
    assert "The fix works" in (tmp_path / "04_fix.html").read_text()
    flames = (tmp_path / "flamegraph.html").read_text()
    assert "src/agent.ts:20" in flames
    assert str(CASES) not in flames
