"""`leakbook init`, the notebooks as they are stored, and `leakbook lab` in a real browser."""

import json
import os
import re
import shlex
import time
from types import SimpleNamespace

import nbformat
import psutil
import pytest
from playwright.sync_api import expect

from leakbook.workbook import notebooks
from leakbook.workbook.lab import split_arguments
from leakbook.workbook.notebooks import SHIPPED
from reports import browser_page, contents
from support import CASES, COMMAND, check, leakbook, write

pytestmark = pytest.mark.xdist_group("lab")


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook_is_stored_without_outputs(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    assert sum("parameters" in cell.metadata.get("tags", ()) for cell in notebook.cells) == 1


def test_init_makes_a_case_that_runs_and_overwrites_nothing(tmp_path):
    case = tmp_path / 'new "café" {0}'
    assert leakbook("init", case).returncode == 0
    assert check(case, "--steps", 200)["verdict"] == "no-leak"
    scenario = case / "scenario.py"
    write(scenario, scenario.read_text().replace('    del app["sessions"][session]\n', ""))
    assert check(case, "--steps", 200)["verdict"] == "leak"

    write(case / "notebooks/04_fix.ipynb", "mine")
    before = contents(case)
    (case / "notebooks/05_stress.ipynb").unlink()
    assert json.loads(leakbook("init", case, "--json").stdout)["written"] == ["notebooks/05_stress.ipynb"]
    assert contents(case) == before


def test_lab_without_a_case_says_how_to_make_one(tmp_path):
    done = leakbook("lab", cwd=tmp_path)
    assert done.returncode == 2 and "leakbook init" in done.stderr


def test_copies_leave_outputs_behind(tmp_path, monkeypatch):
    output = nbformat.v4.new_output("stream", text="LEAK")
    saved = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell("x", outputs=[output], execution_count=1)]
    )
    monkeypatch.setattr(
        notebooks, "SHIPPED", write(tmp_path / "shipped/a.ipynb", nbformat.writes(saved)).parent
    )
    notebooks.copy_missing(tmp_path / "mine")
    assert "LEAK" not in (tmp_path / "mine/a.ipynb").read_text()


@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("--no-browser shop", "shop"),
        ("--port 9000 shop -y", "shop"),
        ("shop --ip=::1", "shop"),
        ("--port 9000", None),
    ],
)
def test_the_target_may_stand_among_the_options(line, target):
    assert split_arguments(line.split()) == (target, [word for word in line.split() if word != target])


SCENARIO = """
    import os, time

    def setup():
        if os.path.exists("block"):
            open(f"blocked-{os.getpid()}", "w").close()
            time.sleep(600)

    def step():
        pass
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The baseline notebook of a case that is two folders down, open in a browser."""
    root = tmp_path_factory.mktemp("lab")
    case = write(root / "leaks/my case/scenario.py", SCENARIO).parent
    write(case / "case.toml", 'scenario = "scenario.py"\n[variants.bad]\n[variants.fixed]\n')
    (root / "data").symlink_to(CASES.parent)
    foreign = {"argv": ["false"], "display_name": "another", "language": "python"}
    write(root / "jupyter/kernels/python3/kernel.json", json.dumps(foreign))
    private = ("PATH", "CONFIG_DIR", "DATA_DIR", "RUNTIME_DIR")
    env = os.environ | {f"JUPYTER_{name}": str(root / "jupyter") for name in private}
    options = [
        "--port=0",
        "--expose-app-in-browser",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [*COMMAND, "lab", "--no-browser", "leaks/my case", *options]
    log = root / "lab.log"
    with log.open("w") as errors, psutil.Popen(command, cwd=root, env=env, stderr=errors) as server:
        try:
            while not (address := re.search(r"http://127\S+token=\w+\s", log.read_text())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            with browser_page(viewport={"width": 1200, "height": 4000}) as page:
                page.set_default_timeout(120_000)
                page.goto(address[0].strip())
                page.get_by_text("Python 3 (leakbook) | Idle").wait_for()
                yield SimpleNamespace(page=page, root=root, case=case, server=server)
        finally:
            server.terminate()


def start_cell(lab, source):
    """In a new cell at the top. Gives its output area."""
    script = """source => {
        const notebook = jupyterapp.shell.currentWidget.content;
        notebook.model.sharedModel.insertCell(0, {cell_type: "code", source: "import leakbook\\n" + source});
        notebook.deselectAll();
        notebook.activeCellIndex = 0;
        notebook.widgets[0].node.dataset.source = source;
        jupyterapp.commands.execute("notebook:run-cell");
    }"""
    lab.page.evaluate(script, source)
    return lab.page.locator(f"[data-source={json.dumps(source)}] .jp-OutputArea")


def test_lab_runs_the_cases_own_notebook_and_prints_commands_that_run(lab):
    page = lab.page
    page.evaluate("""() => {
        const cells = [...jupyterapp.shell.currentWidget.content.model.cells];
        const parameters = cells.find(cell => cell.getMetadata("tags"));
        parameters.sharedModel.setSource("case_path, options = None, {'steps': 300}");
        jupyterapp.commands.execute("notebook:run-all-cells");
    }""")
    ending = page.locator(".leakbook pre", has_text="--phase baseline").text_content()
    assert ending == "leakbook report 'leaks/my case' --phase baseline --steps 300"
    assert "Variant bad shows no leak" in page.locator(".leakbook .answer").last.text_content()
    assert page.locator(".jp-RenderedImage img").count() == 2
    printed = page.locator(".leakbook code", has_text="leakbook check").text_content()
    assert leakbook(*shlex.split(printed)[1:], cwd=lab.root).returncode == 0
    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    assert "shows no leak" in (lab.case / "notebooks/00_baseline.ipynb").read_text()
    assert "shows no leak" not in (SHIPPED / "00_baseline.ipynb").read_text()


def test_a_cell_finds_what_is_beside_it_and_what_is_beside_the_shell(lab):
    write(lab.case / "notebooks/helper.py", "WORD = open('word.txt').read()")
    write(lab.case / "notebooks/word.txt", "beside")
    source = "import helper; print(helper.WORD, leakbook.load('data/cases/agent-terminate'))"
    assert "beside <case agent-terminate" in start_cell(lab, source).locator("pre").text_content()


def test_a_plain_mistake_is_one_sentence(lab):
    shown = start_cell(lab, "leakbook.load(max_memory='lots')").locator("pre").text_content()
    assert shown.strip() == "CaseError: 'lots' is not a size. Write it like 500MB or 0.5 GiB."


def test_a_blocked_run_shows_progress_and_one_stop_ends_it(lab):
    block, before = write(lab.case / "block", ""), set(lab.server.children(recursive=True))
    output = start_cell(lab, "leakbook.load(steps=200).compare()")
    output.get_by_text(re.compile(r"(bad|fixed): starting")).wait_for()
    while not any(lab.case.glob("blocked-*")):
        lab.page.wait_for_timeout(100)
    lab.page.evaluate("void jupyterapp.commands.execute('notebook:interrupt-kernel')")
    output.get_by_text("KeyboardInterrupt").first.wait_for()
    assert set(lab.server.children(recursive=True)) <= before
    block.unlink()
    output = start_cell(lab, "leakbook.load(steps=200).compare()  # again")
    assert "bad and fixed do not leak" in output.locator(".answer").text_content()
    expect(output.locator(".jp-RenderedText pre")).to_have_text("", timeout=60_000)
