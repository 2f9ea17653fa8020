"""Each row runs leakbook and a peer in turn. Arguments pick groups of rows: see GROUPS."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import nbformat

import histories
from leakbook.environments.cache import built
from leakbook.environments.python_env import with_packages
from timing import Side, compare
from watching import watch_rows

HERE = Path(__file__).parent.resolve()
BIN = Path(sys.executable).parent
SHAPES = HERE / "scenarios" / "shapes.py"
EXAMPLE = HERE.parent / "data" / "cases" / "agent-terminate"
NOTEBOOKS = HERE.parent / "notebooks"
SMALL = {"SHAPE": "nothing"}
LIBRARIES = ("guppy3", "pandas", "scipy", "sqlalchemy", "fastapi", "httpx", "sympy")
"""Both sides run on one interpreter."""
SNAPSHOT_RECORDS = 185_000
PSLEAK_ENV = {"PYTHONMALLOC": "malloc", "PYTHONUNBUFFERED": "1"}


def leakbook(*arguments, expected, **more):
    return Side([BIN / "leakbook", *arguments], expected, **more)


def diagnosis(steps=1000, function="step", expected="bus.listeners", **env):
    options = ("--steps", steps, "--python", python_with(*LIBRARIES))
    return leakbook("check", f"{SHAPES}:{function}", *options, expected=expected, env=env)


def bare(**env):
    """The program's own time."""
    loop = "import shapes\nfor _ in range(1000): shapes.step()\nimport os; os._exit(0)"
    return Side([python_with(*LIBRARIES), "-c", loop], env=env, cwd=SHAPES.parent)


def python_with(*requirements):
    return with_packages(Path(sys.executable), requirements, HERE)


def guppy(**env):
    return Side(
        [python_with(*LIBRARIES), HERE / "peers" / "with_guppy.py", SHAPES.parent],
        "listeners",
        env,
    )


def snapshots(records):
    def write(folder):
        script = HERE / "scenarios" / "records.cjs"
        subprocess.run(["node", "--max-old-space-size=12000", script, str(records)], cwd=folder, check=True)

    return sorted(built("benchmarks", ["snapshots", records], write).glob("*.heapsnapshot"))


def heap(records):
    return leakbook("heap", *snapshots(records), expected="listeners")


def check_rows(scratch):
    compare(
        "`check --steps 1000`, 250,000 records, against guppy3", diagnosis(), guppy(), "time 0.5, memory 1"
    )


def heap_rows(scratch):
    def install(folder):
        subprocess.run(
            ["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, "memlab@2.0.7"], check=True
        )

    memlab = built("benchmarks", "memlab@2.0.7", install) / "node_modules" / ".bin" / "memlab"
    files = zip(("--baseline", "--target", "--final"), snapshots(SNAPSHOT_RECORDS), strict=True)
    options = [word for pair in files for word in pair]
    node = ["node", "--expose-gc", "--max-old-space-size=4096"]  # as in its shebang, which Linux cannot run
    peer = Side([*node, memlab, "find-leaks", *options, "--work-dir", scratch], "leak")
    compare(
        "`heap`, three 140 MB snapshots, against memlab", heap(SNAPSHOT_RECORDS), peer, "time 0.33, memory 1"
    )


def report_rows(scratch):
    chart = "import matplotlib.pyplot as plt, pandas as pd\npd.Series(range(100)).plot()\nplt.show()"
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(chart)], metadata=kernel),
        scratch / "in.ipynb",
    )
    each = "papermill in.ipynb $n.ipynb && jupyter-nbconvert --to html $n.ipynb"
    loop = f'PATH="$0:$PATH"; for n in 1 2 3 4 5 6 7 8; do {each} || exit; done'
    out = scratch / "report"
    ours = leakbook(
        "report", EXAMPLE, "--out", out, expected="index.html", before=lambda: shutil.rmtree(out, True)
    )
    peer = Side(["sh", "-c", loop, BIN], "8.html", cwd=scratch)
    compare("`report`, unchanged case, against papermill and nbconvert", ours, peer, "time 0.5")


def step_rows(scratch):
    for function, steps, title in (
        ("clean", 1_500_000, "only allocates"),
        ("mixed", 150_000, "encodes and parses JSON"),
    ):
        loop = f"import shapes\nfor _ in range({steps}): shapes.{function}()"
        bare = Side([sys.executable, "-B", "-c", loop], env=SMALL, cwd=SHAPES.parent)
        ours = diagnosis(steps, function, "NO LEAK", **SMALL)
        compare(f"a step that {title}, against the bare loop", ours, bare, "time 1.3")


def quick_rows(scratch):
    command = [python_with("psleak==0.1.7"), HERE / "peers" / "with_psleak.py", SHAPES, "clean"]
    psleak = Side(command, "no-leak", SMALL | PSLEAK_ENV)
    clean = leakbook("check", f"{SHAPES}:clean", expected="NO LEAK", env=SMALL)
    compare("`check`, quick and clean, against psleak", clean, psleak, "", rounds=1)
    test = "import pytest\n@pytest.mark.no_leak\ndef test_sort(): assert sorted(map(str, range(20)))"
    (scratch / "test_one.py").write_text(test)
    compare(
        "one `no_leak` test, against psleak",
        Side([BIN / "pytest", "-q"], "1 passed", cwd=scratch),
        psleak,
        "",
        rounds=1,
    )
    bare = Side([sys.executable, "-c", "pass"])
    compare(
        "`--help`, against an empty Python", leakbook("--help", expected="Usage"), bare, "0.2 s", rounds=9
    )


def shape_rows(scratch):
    shapes = {
        "shards": "250,000 records in 2,500 dictionaries",
        "chain": "a chain a million deep",
        "dictionary": "one dictionary of two million keys",
        "types": "50,000 types",
        "science": "pandas and SciPy imported",
    }
    for shape, title in shapes.items():
        compare(f"`check`, {title}, against guppy3", diagnosis(SHAPE=shape), guppy(SHAPE=shape), "", rounds=1)
    holders = diagnosis(1000, "small_holders", "990 smaller findings", **SMALL)
    compare("`check`, a thousand small holders, against one", holders, diagnosis(**SMALL), "", rounds=1)
    slow = leakbook("check", f"{SHAPES}:slow", expected="bus.listeners", env=SMALL)
    compare("`check`, steps of a second, against 1,000 quick ones", slow, diagnosis(**SMALL), "", rounds=1)


def scale_rows(scratch):
    rows = {
        "`check`, 22 million objects": (diagnosis(SCALE="10"), diagnosis()),
        "`check`, a million steps": (diagnosis(10**6, **SMALL), diagnosis(10**5, **SMALL)),
        "`heap`, 1 GB snapshots": (heap(1_300_000), heap(130_000)),
    }
    for title, (large, small) in rows.items():
        compare(f"{title}, against a tenth", large, small, "time 12, memory 12", rounds=1)


def history_rows(scratch):
    def bisect(count):
        commits, guilty = histories.long_history(count)
        hashes = histories.make_history(repo := scratch / f"repo-{count}", commits)
        ends = ["--good", hashes[0], "--bad", "main"]
        return leakbook(
            "bisect", scenario, "--repo", repo, *ends, "--fresh", expected=f"BAD  {hashes[guilty]}"
        )

    scenario = scratch / "scenario.py"
    scenario.write_text(textwrap.dedent(histories.SCENARIO))
    compare("`bisect`, 2,000 commits, against 200", bisect(2000), bisect(200), "time 12, memory 12", rounds=1)
    together, in_turn = (
        leakbook("compare", EXAMPLE, "--fresh", "--steps", 10_000, *jobs, expected="bad leaks")
        for jobs in ([], ["--jobs", 1])
    )
    compare("`compare`, two variants, against `--jobs 1`", together, in_turn, "", rounds=1)


def interface_rows(scratch):
    def sizes(title, side, small, large):
        compare(f"{title}, {large:,} against {small:,}", side(large), side(small), "", rounds=1)

    def check(case):
        return lambda steps: leakbook("check", EXAMPLE.with_name(case), "--steps", steps, expected="LEAK  ")

    def marked(records):
        test = "import pytest, shapes\n@pytest.mark.no_leak(steps=1000)\ndef test_cart(): shapes.step()"
        (scratch / "test_cart.py").write_text(test)
        env = {"SCALE": str(records / 250_000), "PYTHONPATH": str(SHAPES.parent)}
        return Side([BIN / "pytest", "-q"], "bus.listeners", env, scratch)

    def explore(records):
        case = {"case_path": str(scratch / f"{records}"), "options": {"steps": 1000}}
        Path(case["case_path"]).mkdir()
        settings = f'scenario = "{SHAPES}"\n[variants.bad.env]\nSCALE = "{records / 250_000}"'
        Path(case["case_path"], "case.toml").write_text(settings)
        command = [BIN / "papermill", NOTEBOOKS / "explore.ipynb", "-", "-y", json.dumps(case)]
        return Side(command, "Cart", {"PATH": f"{BIN}:{os.environ['PATH']}"})

    sizes("`check` on a server, by requests", check("orders-server"), 1000, 10_000)
    sizes("`check` on a test, by steps", check("cart-test"), 1000, 10_000)
    sizes("`check` on Node.js, by steps", check("stream-replay"), 1000, 10_000)
    sizes("a leaking `no_leak` test, by records", marked, 25_000, 250_000)
    sizes("the `explore` notebook on a saved run, by records", explore, 25_000, 250_000)


def scan_rows(scratch):
    def suite(tests):
        test = "def test_{0}(): assert len(json.loads(json.dumps(list(range({0} % 7 * 2000))))) >= 0\n"
        (folder := scratch / f"suite-{tests}").mkdir()
        for file in range(10):
            source = "import json\n" + "".join(map(test.format, range(tests // 10)))
            (folder / f"test_{file}.py").write_text(source)
        return folder

    python = python_with("pytest", "pytest-memray")
    small, large = suite(300), suite(3000)

    def scan(folder):
        return leakbook("scan", "--python", python, expected="NO LEAK", cwd=folder)

    def plain(folder, *options):
        return Side([python, "-m", "pytest", "-q", *options], "passed", cwd=folder)

    compare("`scan`, 300 clean tests, against pytest", scan(small), plain(small), "wall 5", rounds=1)
    compare("`scan`, 3,000 clean tests, against pytest", scan(large), plain(large), "wall 5", rounds=1)
    peer = plain(large, "--memray")
    compare("`scan`, 3,000 clean tests, against pytest-memray", scan(large), peer, "wall 0.5", rounds=1)
    compare("`scan`, 3,000 tests, against a tenth", scan(large), scan(small), "time 11", rounds=1)


GROUPS = {
    "check": check_rows,
    "heap": heap_rows,
    "report": report_rows,
    "step": step_rows,
    "quick": quick_rows,
    "shapes": shape_rows,
    "scale": scale_rows,
    "history": history_rows,
    "interfaces": interface_rows,
    "scan": scan_rows,
    "watch": watch_rows,
}

if __name__ == "__main__":
    print("| work | CPU ratio | wall ratio | memory ratio | leakbook | peer | target |\n" + "|---" * 7 + "|")
    for name in sys.argv[1:] or GROUPS:
        with tempfile.TemporaryDirectory() as folder:
            GROUPS[name](Path(folder))
