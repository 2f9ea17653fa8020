"""A scan of a JavaScript suite."""

import json

import pytest

from node_projects import FILE, HEADERS, LEAKING, TESTS, contents, make_project
from support import leakbook, write


@pytest.mark.long
@pytest.mark.parametrize("runner", ["vitest", "jest", "node:test"])
def test_a_scan_finds_the_leak_and_sets_aside_what_cannot_repeat(tmp_path, runner):
    make_project(tmp_path, runner)
    write(tmp_path / FILE, HEADERS[runner] + TESTS.replace("assert.equal(setups, 1);", ""))
    write(tmp_path / "tests/broken.test.ts", HEADERS[runner] + 'throw new Error("No database.");')
    before = contents(tmp_path)
    scan = json.loads(leakbook("scan", "--jobs", 1, "--steps", 1000, "--json", cwd=tmp_path).stdout)
    (finding,) = scan["findings"]
    assert (finding["location"], finding["triggers"]) == (["src/bus.ts", 13], [f"{FILE}::agents > {LEAKING}"])
    coverage = scan["coverage"]
    assert (coverage["collected"], coverage["screened"], coverage["broken"]) == (
        4,
        2,
        ["tests/broken.test.ts"],
    )
    assert (scan["verdict"], scan["suspects"], contents(tmp_path)) == ("leak", [], before)


STORE = """
    const rows = new Map<number, object>();

    export function put(id: number, row: object): void {
      rows.set(id, row);
    }

    export const poll = () => setInterval(() => {}, 60_000).unref();
"""
AMONG_MOCKS = """
    import { poll, put } from "../src/store";

    let id = 0;
    test("puts", () => { put(id++, { cells: new Array(100).fill(id) }); });
    test("polls", () => { poll(); });
    test("stubs", () => { expect(mocks.fn().mockReturnValue(2)()).toBe(2); });
    test("fakes", () => { mocks.useFakeTimers(); mocks.advanceTimersByTime(10); mocks.useRealTimers(); });
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("runner", "header"),
    [("jest", "const mocks = jest;"), ("vitest", 'import { expect, test, vi as mocks } from "vitest";')],
)
def test_leaks_among_mocks_and_fake_timers(tmp_path, runner, header):
    make_project(tmp_path, runner)
    write(tmp_path / "src/store.ts", STORE)
    write(tmp_path / "tests/store.test.ts", f"    {header}{AMONG_MOCKS}")
    result = json.loads(
        leakbook("scan", "tests/store.test.ts", "--steps", 1000, "--json", cwd=tmp_path).stdout
    )
    failing = [each for each in (*result["findings"], *result["suspects"]) if each["fails"]]
    assert sorted(each["location"] for each in failing) == [["src/store.ts", 4], ["src/store.ts", 7]]
