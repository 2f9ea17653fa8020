"""Variants with `ref`, `repo` and `build`, and `leakbook compare`."""

import json
import os
import subprocess
import sys

import pytest

from histories import CLEAN, LEAKING, SCENARIO, git, make_history, state_of
from leakbook import load
from leakbook.environments import variants
from leakbook.errors import LeakbookError
from support import leakbook, write

STEPS = 200


def shop(repo, module="shop/__init__.py"):
    return make_history(repo, [("Open", {module: CLEAN}), ("Keep carts", {module: LEAKING})])


def case_in(folder, variants, scenario=SCENARIO):
    write(folder / "scenario.py", scenario)
    write(folder / "case.toml", f'scenario = "scenario.py"\n{variants}')
    return folder


def verdict(case, variant, **options):
    return load(case, steps=STEPS, **options).check(variant).result.verdict


def environment_with(folder, path_entry):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    packages = next(folder.glob("lib/*/site-packages"))
    write(packages / "editable.pth", f"{path_entry}\n")
    return folder / "bin" / "python"


@pytest.mark.parametrize("place", [".", "leaks/carts"])
def test_a_ref_against_the_working_tree_leaves_the_repository_alone(tmp_path, place):
    repo = tmp_path / "my répo"
    shop(repo)
    case = case_in(repo / place, '[variants.good]\nref = "main~1"\n[variants.bad]\n')
    before = state_of(repo)
    as_in_a_hook = {"GIT_DIR": str(repo / ".git"), "GIT_INDEX_FILE": str(repo / ".git/index")}
    done = leakbook("compare", case, "--steps", 100, "--json", env=os.environ | as_in_a_hook)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert {name: each["verdict"] for name, each in result["variants"].items()} == {
        "good": "no-leak",
        "bad": "leak",
    }
    assert {row["name"]: row["counts"] for row in result["types"]}["Cart"] == {"good": 0, "bad": 100}
    assert state_of(repo) == before


def test_a_variant_that_cannot_run_is_shown_beside_the_rest(tmp_path):
    shop(tmp_path)
    case = case_in(tmp_path, '[variants.old]\nref = "nowhere"\n[variants.bad]\nref = "main"\n')
    done = leakbook("compare", case, "--steps", 100)
    assert done.returncode == 2
    assert "shop.open_carts" in done.stdout and "has no commit 'nowhere'" in done.stdout


def test_identity_follows_a_ref_that_moves(tmp_path):
    first, second = shop(tmp_path)
    git(tmp_path, "branch", "topic", first)
    case = load(case_in(tmp_path, '[variants.bad]\nref = "topic"\n')).case
    was = variants.identity(case, case.variant("bad"))
    assert variants.identity(case, case.variant("bad")) == was
    git(tmp_path, "branch", "--force", "topic", second)
    assert variants.identity(case, case.variant("bad")) != was


def test_the_checkout_wins_over_an_editable_install_in_any_layout(tmp_path):
    shop(tmp_path / "repo", "code/app/shop/__init__.py")
    python = environment_with(tmp_path / "env", tmp_path / "repo/code/app")
    case = case_in(tmp_path / "case", '[variants.good]\nrepo = "../repo"\nref = "main~1"\n[variants.bad]\n')
    assert [verdict(case, name, python=python) for name in ("good", "bad")] == ["no-leak", "leak"]


def test_a_run_that_imports_the_working_tree_is_refused(tmp_path):
    shop(tmp_path / "repo")
    scenario = (
        f"import sys; sys.path.insert(0, {str(tmp_path / 'repo')!r})\nimport shop\ndef step(): shop.serve()"
    )
    case = case_in(tmp_path / "case", '[variants.good]\nrepo = "../repo"\nref = "main~1"\n', scenario)
    with pytest.raises(LeakbookError, match=r"imported shop/__init__\.py from outside"):
        verdict(case, "good")


def test_a_run_that_imports_an_installed_copy_is_refused(tmp_path):
    shop(tmp_path / "repo", "code/app/shop/__init__.py")
    write(tmp_path / "installed/shop.py", LEAKING)
    python = environment_with(tmp_path / "env", tmp_path / "installed")
    case = case_in(tmp_path / "repo/leaks", '[variants.good]\nref = "main~1"\n')
    with pytest.raises(LeakbookError, match="none of this variant's own code"):
        verdict(case, "good", python=python)


def test_a_function_of_the_project_is_taken_from_the_commit(tmp_path):
    shop(tmp_path, "shop.py")
    write(tmp_path / "case.toml", 'scenario = "shop.py:serve"\n[variants.good]\nref = "main~1"\n')
    assert verdict(tmp_path, "good") == "no-leak"


def test_a_patch_goes_in_before_the_build_which_runs_in_the_copy(tmp_path):
    repo = tmp_path / "repo"
    shop(repo, "shop.in")
    write(tmp_path / "fix.patch", git(repo, "diff", "main", "main~1") + "\n")
    build = 'repo = "repo"\nbuild = "cp shop.in shop.tmp && mv shop.tmp shop.py"\n'
    case = case_in(
        tmp_path, f'[variants.bad]\n{build}[variants.fixed]\n{build}ref = "main"\npatch = "fix.patch"\n'
    )
    before = state_of(repo)
    assert [verdict(case, name) for name in ("bad", "fixed")] == ["leak", "no-leak"]
    assert state_of(repo) == before


@pytest.mark.parametrize("how", ['build = "pip install --quiet ."', 'with = ["."]'])
def test_installing_the_project_installs_the_commit_and_spares_the_users_environment(tmp_path, how):
    project = '[project]\nname = "shop"\nversion = "1"\n[tool.setuptools.package-dir]\nshop = "odd"\n'
    commits = [
        ("Open", {"odd/__init__.py": CLEAN, "pyproject.toml": project}),
        ("Keep", {"odd/__init__.py": LEAKING}),
    ]
    make_history(tmp_path / "repo", commits)
    python = environment_with(tmp_path / "env", tmp_path / "nothing")
    case = case_in(tmp_path / "repo", f'[variants.good]\nref = "main~1"\n{how}\n')
    assert verdict(case, "good", python=python) == "no-leak"
    assert not list((tmp_path / "env").rglob("shop*"))
