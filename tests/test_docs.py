"""The examples in the README and the manual."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from leakbook.analysis.mechanisms import REMEDIES
from leakbook.case.settings import WORKLOADS, Settings, Variant
from leakbook.cli import commands
from support import REPOSITORY, check, need, write

DOCS = REPOSITORY / "docs"
PAGES = [REPOSITORY / "README.md", *sorted(DOCS.glob("*.md"))]
AUTHOR = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def blocks(page, language=""):
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    return [each for each in tokens if each.type == "fence" and each.info.startswith(language)]


def without_figures(text):
    """Line numbers stay."""
    return " ".join(re.sub(r"(?<![:\d])\d[\d,.]*", "N", text).split())


def test_the_tutorial_goes_as_it_says(tmp_path):
    env = os.environ | AUTHOR | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    options = {"cwd": tmp_path, "env": env, "text": True, "capture_output": True}
    for block in blocks(DOCS / "tutorial.md"):
        language, _, file = block.info.partition(" ")
        if file:
            write(tmp_path / file, block.content)
        elif language == "diff":
            subprocess.run(["git", "apply"], input=block.content, check=True, **options)
        else:
            for command, *shown in map(str.splitlines, re.split(r"^\$ ", block.content, flags=re.M)[1:]):
                if re.match("leakbook (report|monitor)", command):  # `check` shows that a run adapts
                    command += " --steps 300"
                done = subprocess.run(command, shell=True, **options)
                assert done.returncode == "".join(shown).startswith("LEAK"), done.stdout + done.stderr
                for line in shown:
                    assert without_figures(line) in without_figures(done.stdout)
    assert "```mermaid" in (tmp_path / "reports/checkout/pull-request.md").read_text()


@pytest.mark.parametrize(("page", "suffix"), [("scenarios.md", "py"), ("node.md", "mjs")])
def test_the_example_scenario_is_clean(tmp_path, page, suffix):
    if suffix == "mjs":
        need("node")
    scenario = write(tmp_path / f"scenario.{suffix}", blocks(DOCS / page)[0].content)
    assert check(scenario, "--steps", 30_000 if suffix == "py" else 1000)["verdict"] == "no-leak"


def test_the_heap_example_ends_with_its_frame(monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    *opening, last = blocks(DOCS / "heaps.md", "python")[0].content.splitlines()
    exec("\n".join(opening), names := {})
    assert eval(last, names).holder[0].startswith("agent_loop.shutdown.listeners[*]")


def test_every_case_file_is_valid():
    examples = [tomllib.loads(block.content) for page in PAGES for block in blocks(page, "toml")]
    assert examples
    for keys in (each.get("tool", {}).get("leakbook", each) for each in examples):
        if keys.keys() & {"load", "traffic", "openapi"}:
            keys = {"server": {"command": "server", **keys}}
        Settings.model_validate(keys if keys.keys() & {*WORKLOADS, "test"} else {"scenario": "a.py", **keys})


def test_every_command_parses():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    lines = re.findall(r"(?:^|^\$ |`|run: )leakbook (\w+ [^`\n]+)", text, re.M)
    lines = [line for line in lines if line.split()[0] in commands.list_commands(None)]
    assert len(lines) > 20
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        commands.get_command(None, name).make_context(name, words, click.Context(commands))
        assert all((REPOSITORY / word).exists() for word in words if word.startswith("data/"))


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [each.lower().replace(" ", "-").rstrip("?") for each in headings], (
                    page.name,
                    anchor,
                )


def test_the_reference_is_whole():
    keys = [
        field.alias or name for model in (Settings, Variant) for name, field in model.model_fields.items()
    ]
    wanted = {"commands.md": commands.list_commands(None), "findings.md": REMEDIES, "scenarios.md": keys}
    for page, names in wanted.items():
        assert [name for name in names if name not in (DOCS / page).read_text("utf-8")] == []
