"""A saved run is measured again when anything that its program read has changed."""

import pytest

import leakbook
from support import long, need, write

SCENARIOS = {
    "scenario.py": """
        import os, pathlib
        settings = pathlib.Path(os.environ["SETTINGS"])
        size = int(settings.read_text() if settings.exists() else 0) + int(os.getenv("EXTRA", 0))
        kept = []
        def step():
            pathlib.Path("log").write_text(str(len(kept)))
            if size: kept.append(bytes(size))
    """,
    "scenario.mjs": """
        import { existsSync, readFileSync } from "node:fs";
        const { SETTINGS, EXTRA = 0 } = process.env;
        const size = Number(existsSync(SETTINGS) ? readFileSync(SETTINGS, "utf8") : 0) + Number(EXTRA);
        const kept = [];
        export const step = () => size && kept.push(new Array(size).fill(0));
    """,
}


@pytest.mark.parametrize("name", ["scenario.py", long("scenario.mjs")])
def test_a_file_or_a_variable_that_was_read(tmp_path, monkeypatch, name):
    need("node")
    settings = tmp_path / "elsewhere" / "settings"
    monkeypatch.setenv("SETTINGS", str(settings))
    case = leakbook.load(write(tmp_path / "case" / name, SCENARIOS[name]), steps=200)
    assert case.run().result.verdict == "no-leak"

    monkeypatch.setenv("NEVER_READ", "1")
    write(tmp_path / "case" / "notes.md", "Unrelated.")
    assert case.run().age is not None

    write(settings, "500")
    assert case.run().result.verdict == "leak"
    write(settings, "0")
    assert case.run().result.verdict == "no-leak"
    monkeypatch.setenv("EXTRA", "70500")
    run = case.run()
    assert run.result.verdict == "leak"
    assert "70500" not in str(run.inputs)
