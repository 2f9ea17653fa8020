"""Each row runs leakbook and a peer in turn. Arguments pick groups of rows: see GROUPS."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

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
LIBRARIES = ("guppy3==3.2.0", "pandas", "scipy", "sqlalchemy", "fastapi", "httpx", "sympy")
"""Both sides run on one interpreter."""
TITLES = {
    "records": "250,000 records in a list",
    "keyed": "250,000 records in a dictionary, with JSON steps",
    "shards": "250,000 records in 2,500 dictionaries",
    "chain": "a chain a million deep",
    "dictionary": "one dictionary of two million keys",
    "types": "50,000 types",
    "science": "pandas and SciPy imported",
    "web": "pandas, SQLAlchemy and FastAPI imported",
    "algebra": "SymPy imported",
    "service": "a FastAPI service on SQLAlchemy",
    "serving": "the same service, with a request in each step",
}
SNAPSHOT_RECORDS = 185_000
PSLEAK_ENV = {"PYTHONMALLOC": "malloc", "PYTHONUNBUFFERED": "1"}


def leakbook(*arguments, expected, **more):
    return Side([BIN / "leakbook", *arguments], expected, **more)


def diagnosis(steps=1000, function="step", expected="bus.listeners", **env):
    options = ("--steps", steps, "--python", python_with(*LIBRARIES))
    return leakbook("check", f"{SHAPES}:{function}", *options, expected=expected, env=env)


def program_alone(**env):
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
    for shape, title in TITLES.items():
        ours, peer = diagnosis(SHAPE=shape), guppy(SHAPE=shape)
        compare(f"`check`, {title}, against guppy3", ours, peer, "time 0.5, memory 1.5", rounds=2)
    ours, peer, title = diagnosis(SHAPE="web"), guppy(SHAPE="web"), TITLES["web"]
    compare(
        f"`check`, {title}, beyond the program's own time",
        ours,
        peer,
        "time 0.5",
        2,
        program_alone(SHAPE="web"),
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
        "`heap`, three 140 MB snapshots, against memlab", heap(SNAPSHOT_RECORDS), peer, "CPU 0.33, wall 0.25"
    )


def report_rows(scratch):
    """Both sides run the same notebooks on the same saved runs."""
    out, runs = scratch / "report", scratch / "runs"
    env = {"LEAKBOOK_RUNS": str(runs), "PATH": f"{BIN}:{os.environ['PATH']}"}

    def report(*emptied):
        def empty():
            for folder in emptied:
                shutil.rmtree(folder, ignore_errors=True)

        return leakbook("report", EXAMPLE, "--out", out, expected="index.html", env=env, before=empty)

    each = 'papermill "$n" out.ipynb -p case_path "$1" && jupyter-nbconvert --to html out.ipynb'
    loop = f'for n in "$0"/0*.ipynb; do {each} || exit; done; echo finished'
    peer = Side(["sh", "-c", loop, NOTEBOOKS, EXAMPLE], "finished", env, scratch)
    compare("`report`, saved runs, against papermill and nbconvert", report(out), peer, "time 0.5", rounds=1)
    compare("`report`, no saved run, against saved runs", report(out, runs), report(out), "60 s", rounds=1)

    for shape in ("records", "web"):
        load = f"leakbook.load({str(SHAPES)!r}, steps=1000, python={str(python_with(*LIBRARIES))!r})"
        script = f"import leakbook; print({load}.measure(fresh=True))"
        saved = Side([sys.executable, "-c", script], "leaks", env | {"SHAPE": shape})
        title = f"the run behind a report, {TITLES[shape]}, against `check`"
        compare(title, saved, diagnosis(SHAPE=shape), "time 1.5", rounds=1)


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
    holders = diagnosis(1000, "small_holders", "queue.append", **SMALL)
    compare("`check`, a thousand small holders, against one", holders, diagnosis(**SMALL), "", rounds=1)
    slow = leakbook("check", f"{SHAPES}:slow", expected="bus.listeners", env=SMALL)
    compare("`check`, steps of a second, against 1,000 quick ones", slow, diagnosis(**SMALL), "", rounds=1)


def with_children(count):
    scenario = HERE / "scenarios" / "children.py"
    return leakbook(
        "check", scenario, "--steps", 1000, expected="children.done", env={"CHILDREN": str(count)}
    )


def with_routes(scratch, count):
    scenarios, case = HERE / "scenarios", scratch / f"routes-{count}.toml"
    server = f'command = ["python", "{scenarios}/routes.py"]\ntraffic = "{scenarios}/routes.py:visit"'
    names = json.dumps([f"/shelf/{number}" for number in range(1, count)])
    case.write_text(f"[server]\n{server}\nroutes = {names}")
    options = {"expected": "GET /shelf/kept", "env": {"ROUTES": str(count)}}
    return leakbook("check", case, "--steps", 100, **options)


def scale_rows(scratch):
    rows = {
        "`check`, 22 million objects": (diagnosis(SCALE="10"), diagnosis()),
        "`check`, a million steps": (diagnosis(10**6, **SMALL), diagnosis(10**5, **SMALL)),
        "`heap`, 1 GB snapshots": (heap(1_300_000), heap(130_000)),
        "`check`, 20 child processes": (with_children(20), with_children(2)),
        "`check`, 100 routes": (with_routes(scratch, 100), with_routes(scratch, 10)),
    }
    for title, (large, small) in rows.items():
        compare(f"{title}, against a tenth", large, small, "time 11", rounds=1)


def history_rows(scratch):
    def bisect(count):
        commits, guilty = histories.long_history(count)
        hashes = histories.make_history(repo := scratch / f"repo-{count}", commits)
        ends = ["--good", hashes[0], "--bad", "main"]
        return leakbook(
            "bisect",
            scenario,
            "--repo",
            repo,
            *ends,
            "--fresh",
            expected=f"{hashes[guilty][:8]}  confirmation  bad",
        )

    scenario = scratch / "scenario.py"
    scenario.write_text(textwrap.dedent(histories.SCENARIO))
    compare("`bisect`, 2,000 commits, against 200", bisect(2000), bisect(200), "time 11", rounds=1)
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
    sizes("`check` on a vitest test, by steps", check("agent-typescript"), 300, 3000)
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
