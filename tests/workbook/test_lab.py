"""`leakbook init`, the notebooks as they are stored, and `leakbook lab` in a real browser."""

import json
import os
import re
import subprocess

import nbformat
import pytest

from leakbook.workbook.notebooks import SHIPPED
from reports import browser_page, contents
from support import COMMAND, check, leakbook, write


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


def test_lab_runs_a_notebook_on_our_kernel_and_the_named_case(tmp_path):
    leakbook("init", "my case", cwd=tmp_path)
    foreign = {"argv": ["false"], "display_name": "another", "language": "python"}
    write(tmp_path / "jupyter/kernels/python3/kernel.json", json.dumps(foreign))
    private = ("PATH", "CONFIG_DIR", "DATA_DIR", "RUNTIME_DIR")
    env = os.environ | {f"JUPYTER_{name}": str(tmp_path / "jupyter") for name in private}
    offline = [
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [*COMMAND, "lab", "my case", "--no-browser", "--port=0", "--expose-app-in-browser", *offline]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(
                found[0] for line in server.stderr if (found := re.search(r"http://127\S+token=\w+", line))
            )
            with browser_page() as page:
                page.set_default_timeout(180_000)
                page.goto(address)
                page.get_by_text("Python 3 (leakbook) | Idle").wait_for()
                page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
                assert "Variant bad shows no leak" in page.locator(".leakbook .answer").text_content()
                page.locator(".jp-RenderedImage img").first.wait_for(state="attached")
                page.get_by_text("--phase baseline").first.wait_for(state="attached")
        finally:
            server.terminate()
            server.communicate()
