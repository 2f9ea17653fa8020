"""`--against REF`: the ref as bad, and the working tree as fixed."""

import os

import pytest

from histories import CLEAN, LEAKING, SCENARIO, git, make_history, state_of
from leakbook import load
from leakbook.environments import variants
from leakbook.errors import LeakbookError
from support import need, write

STEPS = 100
TEST = "import shop\n\ndef test_old(): pass\n"
NEW_FIXTURE = "import pytest, shop\n\n@pytest.fixture\ndef serve(): return shop.serve\n"
STEP = "\n    def step(): serve()\n"


def repository(folder, committed, working):
    make_history(folder, [("Keep carts", committed)])
    for name, text in working.items():
        write(folder / name, text)
    return folder


@pytest.mark.parametrize(
    ("target", "committed", "working"),
    [
        pytest.param("shop.py:serve", {"shop.py": LEAKING}, {"shop.py": CLEAN}, id="function"),
        pytest.param(
            "shop.py", {"shop.py": LEAKING + STEP}, {"shop.py": CLEAN + STEP}, id="fix in the scenario"
        ),
        pytest.param(
            "tests/test_shop.py::test_new",
            {"shop.py": LEAKING, "tests/test_shop.py": TEST, "conftest.py": "\n"},
            {
                "shop.py": CLEAN,
                "tests/test_shop.py": TEST + "def test_new(serve): serve()\n",
                "conftest.py": NEW_FIXTURE,
            },
            id="new test and fixture",
        ),
        pytest.param(
            "leaks",
            {"src/shop/__init__.py": "    from . import _version\n" + LEAKING, ".gitignore": "_version.py\n"},
            {
                "src/shop/__init__.py": CLEAN,
                "src/shop/_version.py": "",
                "leaks/scenario.py": SCENARIO,
                "leaks/case.toml": 'scenario = "scenario.py"\n[variants.bad]\n',
            },
            id="new case and an ignored module",
        ),
    ],
)
def test_the_ref_runs_its_own_code_under_todays_steps(tmp_path, monkeypatch, target, committed, working):
    monkeypatch.chdir(repository(tmp_path, committed, working))
    before = state_of(tmp_path), (tmp_path / ".git/index").read_bytes()
    case = load(target, against="main", steps=STEPS)
    assert [each.holder for each in case.check("bad").result.findings] == ["shop.open_carts"]
    assert not case.variant("fixed").ref
    assert (state_of(tmp_path), (tmp_path / ".git/index").read_bytes()) == before


def test_a_branch_may_have_committed_its_scenario_and_helper(tmp_path):
    need("node")
    shop = "const carts = [];\nexport const serve = () => { carts.push(new Array(99).fill(1)); %s };\n"
    repository(tmp_path, {"shop.mjs": shop % ""}, {"shop.mjs": shop % "carts.pop();"})
    write(tmp_path / "helper.mjs", 'export { serve } from "./shop.mjs";\n')
    scenario = write(tmp_path / "s.mjs", 'export { serve as step } from "./helper.mjs";\n')
    git(tmp_path, "checkout", "--quiet", "-b", "fix")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "--quiet", "--message", "Fix")
    assert load(scenario, against="main", steps=1000).check("bad").result.verdict == "leak"


def test_printed_commands_outlive_the_commit_of_the_fix(tmp_path, monkeypatch):
    monkeypatch.chdir(repository(tmp_path, {"shop.py": LEAKING}, {"shop.py": CLEAN, "s.py": SCENARIO}))
    case = load("s.py", against="HEAD")
    assert (
        case.command("report") == f"leakbook report s.py --against {git(tmp_path, 'rev-parse', 'HEAD')[:12]}"
    )
    assert case.monitoring().command == "leakbook monitor s.py"


def test_a_saved_run_is_not_reused_once_the_ref_runs_another_scenario(tmp_path):
    files = {"s.py": SCENARIO, "shop.py": LEAKING}
    repository(tmp_path, files, {"s.py": SCENARIO + "\n    # more\n"})

    def identity():
        case = load(tmp_path / "s.py", against="main")
        return variants.identity(case.case, case.variant("bad"))

    with_its_own = identity()
    write(tmp_path / "shop.py", CLEAN)
    assert identity() != with_its_own


@pytest.mark.parametrize(
    ("target", "ref", "working", "message"),
    [
        ("s.py", "mian", {}, "has no commit 'mian'. Check the spelling"),
        ("s.py", "main", {"README.md": "More.\n"}, "same code as main.*leave out --against"),
        (
            "shop.py:new",
            "main",
            {"shop.py": CLEAN + "\n    def new(): serve()\n"},
            "step to a file of its own",
        ),
        (".", "main", {"case.toml": '[variants.fixed]\npatch = "a"'}, "fixed names another fix. Leave out"),
        (".", "main", {"case.toml": '[variants.bad]\nref = "v1"'}, "bad has its own ref"),
        (".", "main", {"case.toml": "[variants.a]\n[variants.b]"}, "has its own: a, b"),
    ],
)
def test_nothing_is_measured_without_a_comparison(tmp_path, monkeypatch, target, ref, working, message):
    working = {
        name: f'scenario = "s.py"\n{text}' if name == "case.toml" else text for name, text in working.items()
    }
    committed = {"shop.py": LEAKING, "README.md": "Shop.\n"}
    monkeypatch.chdir(repository(tmp_path, committed, {"s.py": SCENARIO, **working}))
    os.utime("shop.py", (1, 1))  # touched, and not changed
    with pytest.raises(LeakbookError, match=message):
        load(target, against=ref)


def test_outside_a_repository_the_error_says_what_to_do(tmp_path):
    with pytest.raises(LeakbookError, match=r"not in a repository\. Keep the target inside your clone"):
        load(write(tmp_path / "s.py", SCENARIO), against="main")
