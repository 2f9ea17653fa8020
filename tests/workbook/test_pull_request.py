"""The pull request and the regression test of an uncommitted fix, in a project that has only pytest."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

import leakbook
from histories import make_history, state_of
from leakbook.environments.python_env import with_packages
from leakbook.model.difference import FileDiff
from leakbook.render.blocks import Answer
from leakbook.render.pages import Entry, overall
from reports import SHOP, WHOLE_FIX, report, text_of
from support import check, write

pytestmark = pytest.mark.xdist_group("pull_request")
STEPS = 200
SCENARIO = '''
    import importlib.util
    import shop

    assert not importlib.util.find_spec("papermill"), "this is leakbook's interpreter"

    def step():
        """One order, from `<b>` to #12."""
        open(".env").close()
        shop.order()
'''
FIXED = SHOP + WHOLE_FIX + '\n\nimport tidy\nFENCE = """\n```\n"""\nAPI_KEY = "hunter2"\n'
FROM_0_2_0 = """
    import pytest
    from leakbook.regression import describe, recheck

    CASE = "orders.py"

    @pytest.fixture(scope="module")
    def result():
        return recheck(CASE, near=__file__, steps=200)

    def test_memory_is_level(result):
        assert result.verdict == "no-leak", describe(result)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("against") / "shop"
    make_history(root, [("Open", {"shop.py": SHOP, ".env": "A=1\n", "unused.py": "\n"})])
    changes = {
        "shop.py": FIXED,
        "tidy.py": "NEW = 1\n",
        ".env": "A=hunter2\n",
        "unused.py": "A = 'hunter2'\n",
    }
    for name, text in {**changes, "orders.py": SCENARIO}.items():
        write(root / name, text)
    python, out, before = (
        with_packages(Path(sys.executable), ["pytest"], root),
        root.parent / "out",
        state_of(root),
    )
    options = ("--against", "main", "--phase", "pull_request", "--steps", STEPS)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    report("orders.py", out, *options, cwd=root, env=os.environ | {"VIRTUAL_ENV": str(python.parent.parent)})
    assert state_of(root) == before
    return SimpleNamespace(
        root=root, out=out, python=python, env=env, text=(out / "pull-request.md").read_text()
    )


def test_it_opens_with_the_cause_the_step_and_the_diff(project):
    page = MarkdownIt().enable("table").render(project.text)
    cause, step, _ = re.findall(r"<p>(.*)</p>", page.partition("<h2>The change")[0])
    assert "<h1>Fix a leak in <code>shop.listeners</code>" in page and "shop.py:22" in cause
    assert step.endswith("“One order, from <code>&lt;b&gt;</code> to #12.”")
    (diff,) = (each.content for each in MarkdownIt().parse(project.text) if each.info == "diff")
    assert re.findall(r"\+\+\+ b/(.*)", diff) == ["shop.py", "tidy.py"]
    assert "+    listeners.remove(cart)\n" in diff and "+```\n" in diff and "+NEW = 1" in diff
    assert "| `.env` | +1 | -1 | not imported |" in project.text
    assert not [file for file in project.out.glob("*.*") if b"hunter2" in file.read_bytes()]
    assert "remedy" not in project.text and "- [ ]" not in project.text


def test_its_commands_run_as_printed(project):
    page = text_of(project.out / "06_pull_request.html")
    first = re.search(r"^leakbook check (.*)", project.text, re.M)[1]
    assert first == f"orders.py --against main --variant bad --steps {STEPS}"
    assert check(*shlex.split(first), "--python", project.python, cwd=project.root)["verdict"] == "leak"
    assert "leakbook report orders.py --against main --phase pull_request" in page


def test_the_regression_test_needs_only_pytest_and_the_command(project, pull_request, tmp_path):
    root = shutil.copytree(project.root, tmp_path / "shop")
    write(root / pull_request.fix.test.name, pull_request.fix.test.source)
    start = f"import sys; sys.path[0] = {str(Path(leakbook.__file__).parents[1])!r}; import leakbook.__main__"
    script = f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", start])} "$@"\n'
    write(tmp_path / "bin/leakbook", script).chmod(0o755)

    def suite(path, **variables):
        command, env = [project.python, "-m", "pytest", "-q"], project.env | {"PATH": path, **variables}
        return subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)

    missing = suite(str(tmp_path))
    assert missing.returncode == 1 and "uv tool install" in missing.stdout
    assert not re.search("passed|skipped", missing.stdout)
    fixed = suite(f"{tmp_path / 'bin'}:{os.defpath}")
    assert fixed.returncode == 0, fixed.stdout
    write(root / "shop.py", SHOP)
    leaking = suite(os.defpath, LEAKBOOK_COMMAND=str(tmp_path / "bin/leakbook"))
    assert leaking.returncode == 1 and "stored at   shop.py:22" in leaking.stdout


def test_a_regression_test_from_0_2_0_still_measures(tmp_path):
    test = write(tmp_path / "test_old.py", FROM_0_2_0)
    write(tmp_path / "shop.py", SHOP)
    write(tmp_path / "orders.py", "from shop import order as step")
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", test], capture_output=True, text=True)
    assert "1 failed" in done.stdout and "shop.listeners" in done.stdout


@pytest.fixture
def pull_request(project, monkeypatch):
    """From the report's saved runs."""
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("VIRTUAL_ENV", str(project.python.parent.parent))
    return leakbook.load("orders.py", against="main", steps=STEPS).pull_request()


def with_result(run, **changes):
    return replace(run, result=replace(run.result, **changes))


def with_stress(view, label, **changes):
    stress = view.stress.stress
    runs = stress.runs | {label: with_result(stress.runs[label], **changes)}
    return replace(view, stress=replace(view.stress, stress=replace(stress, runs=runs)))


def test_only_what_was_shown_is_ticked(pull_request):
    def ticks(view):
        return [item.done for item in view.evidence().items]

    fix = pull_request.fix
    unproven = replace(fix, fix=replace(fix.fix, before=with_result(fix.before, verdict="inconclusive")))
    assert ticks(pull_request) == [True, True]
    assert ticks(replace(pull_request, fix=unproven)) == [False, False]
    assert ticks(with_stress(pull_request, "fixed", peak_rss=10**10)) == [True, False]

    unsure = with_stress(pull_request, "fixed, 8 at once", verdict="inconclusive", try_next="Run longer.")
    assert ticks(unsure) == [True, False]
    assert "No verdict for fixed, 8 at once" in unsure.stress.plot().title
    entries = {
        "fix": Entry(Answer("fixed", "good", "It works."), ""),
        "stress": Entry(unsure.stress.answer(), ""),
    }
    assert overall(entries).next == "For the stress run, run longer."


def test_a_long_diff_gives_way_to_its_size_and_releases_are_named(pull_request):
    change = pull_request.fix.change()
    files = (
        FileDiff("big.py", 900, 0, "@@ -0,0 +1,900 @@\n" + "+x\n" * 900),
        *change.difference.between_refs,
    )
    before, after = (
        replace(run, provenance=replace(run.provenance, versions={"lib": version}))
        for run, version in ((change.before, "1.0"), (change.after, "1.1"))
    )
    text = replace(
        change, before=before, after=after, difference=replace(change.difference, between_refs=files)
    ).markdown()
    assert "| `big.py` | +900 | -0 | too long |" in text and "+x" not in text and "b/shop.py" in text
    assert "The fix uses `lib 1.1` in place of `lib 1.0`." in text
