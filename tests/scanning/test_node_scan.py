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
