"""One leaking and one clean program through every front, on each interpreter, allocator and system."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import leakbook as api
from leakbook.environments.python_env import with_packages
from leakbook.probe.python import linux
from platforms import PLATFORMS
from reports import text_of
from support import REPOSITORY, check, leakbook, long, need, write

SHOP = """
    import os, time

    orders = []

    class Order:
        def __init__(self):
            self.lines = bytearray(300)

    def step(leaks=os.environ.get("LEAKS")):
        orders.append(Order())
        if not leaks:
            orders.pop()

    if __name__ == "__main__":
        while True:
            step()
            sum(range(50_000))
            time.sleep(0.02)
"""
CASE = """
    scenario = "shop.py"
    [variants.bad]
    env = { LEAKS = "1" }
    [variants.good]
"""
MARKED = """
    import pytest, shop

    @pytest.mark.no_leak(steps=300)
    @pytest.mark.parametrize("leaks", [True, False])
    def test_order(leaks):
        shop.step(leaks)
"""
REQUIRED = ["3.9", "conda", "free-threaded", "jemalloc", "portable"]
EVERY = [*REQUIRED, long("tcmalloc")]
STORING_LINE = 10


@pytest.fixture
def shop(tmp_path):
    for name, text in {"shop.py": SHOP, "case.toml": CASE, "test_shop.py": MARKED}.items():
        write(tmp_path / name, text)
    return tmp_path


def on(name, shop):
    """The options of a command there."""
    return {"cwd": shop, "env": os.environ | PLATFORMS[name].variables}


def python_of(name):
    return PLATFORMS[name].python() or Path(sys.executable)


@pytest.mark.parametrize("name", EVERY)
def test_check(name, shop):
    options = (".", "--steps", 300, "--python", python_of(name), "--variant")
    bad, good = (check(*options, variant, **on(name, shop)) for variant in ("bad", "good"))
    (finding,) = bad["findings"]
    assert (finding["holder"], finding["stored_at"]["line"]) == ("shop.orders", STORING_LINE)
    assert (finding["evidence"], good["verdict"]) == ("proved", "no-leak")
    assert bad["meter"] == good["meter"] == PLATFORMS[name].meter


@pytest.mark.parametrize("name", EVERY)
def test_report(name, shop):
    options = ("--phase", "baseline", "--steps", 300, "--python", python_of(name), "--json")
    done = leakbook("report", ".", *options, "--out", "out", **on(name, shop))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["phases"][0]["state"] == "leak"
    assert "good no leak" in text_of(shop / "out/00_baseline.html")


@pytest.mark.parametrize("name", [*REQUIRED[1:], long("tcmalloc")])
def test_the_marker(name, shop):
    """It runs inside the tests, so it needs a Python that leakbook itself runs on."""
    python = Path(sys.executable)
    variables = {"PYTHONPATH": str(REPOSITORY / "harness"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    if PLATFORMS[name].spec:
        python = with_packages(python_of(name), ["pytest", "humanize"], shop)
        variables["LEAKBOOK_PYTHON"] = sys.executable
    command = [python, "-m", "pytest", "-q", "-p", "leakbook.pytest_plugin", "-p", "no:cacheprovider"]
    done = subprocess.run(
        command, cwd=shop, env=on(name, shop)["env"] | variables, capture_output=True, text=True
    )
    assert "1 failed, 1 passed" in done.stdout and "FAILED test_shop.py::test_order[True]" in done.stdout
    assert f"shop.py:{STORING_LINE}" in done.stdout


def test_watch(shop):
    """All at once, since they mostly wait."""

    def watch(name, leaks):
        options = on(name, shop)
        options["env"] |= {"LEAKS": leaks}
        done = leakbook("watch", "--json", "--max-seconds", 200, "--", python_of(name), "shop.py", **options)
        result = json.loads(done.stdout)
        assert result.get("meter"), done.stderr
        return result["verdict"], [each["stored_at"]["line"] for each in result["findings"]]

    with ThreadPoolExecutor(2 * len(REQUIRED)) as pool:
        watches = {name: [pool.submit(watch, name, leaks) for leaks in ("1", "")] for name in REQUIRED}
    answers = {name: [each.result() for each in both] for name, both in watches.items()}
    assert answers == {name: [("leak", [STORING_LINE]), ("no-leak", [])] for name in REQUIRED}


def test_a_coarse_meter_needs_more_steps_to_clear(shop):
    short, enough = (
        check(".", "--variant", "good", "--steps", steps, **on("coarse", shop)) for steps in (1000, 100_000)
    )
    assert (short["verdict"], short["basis"], short["meter"]) == ("inconclusive", "meter", "tracemalloc")
    assert "--steps 100000" in short["try_next"] and enough["verdict"] == "no-leak"


def test_a_meter_that_fails_gives_way_and_none_is_a_refusal(shop):
    def doctor(meters):
        env = os.environ | {"LD_PRELOAD": "libjemalloc.so.2", "LEAKBOOK_METERS": meters}
        done = leakbook("doctor", "--json", env=env, cwd=shop)
        return done.returncode, json.loads(done.stdout)["meter"]

    status, meter = doctor("glibc,tracemalloc")
    assert (status, meter["found"], meter["state"]) == (0, "tracemalloc", "limited")
    status, meter = doctor("glibc")
    assert (status, meter["state"]) == (2, "broken") and "No meter saw" in meter["remedy"]


def test_mimalloc_in_the_callers_own_process(shop):
    script = "import leakbook, shop, tracemalloc\n"
    script += "results = [leakbook.check(lambda: shop.step(each), steps=300) for each in (True, False)]\n"
    script += "print([(each.verdict, each.meter) for each in results], tracemalloc.is_tracing())"
    env = os.environ | {"PYTHONMALLOC": "mimalloc"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=shop, env=env, text=True)
    assert printed.strip() == f"{[(each, 'glibc and tracemalloc') for each in ('leak', 'no-leak')]} False"


def test_the_portable_path_ends_a_daemon(shop):
    source = """
        import os, subprocess

        def setup():
            subprocess.run("setsid sleep 999 </dev/null >/dev/null 2>&1 & echo $! > pid", shell=True)

        def step(): pass
    """
    assert check(write(shop / "daemon.py", source), "--steps", 100, **on("portable", shop))["steps"] == 100
    pid = int((shop / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_only_one_module_of_each_runtime_knows_linux():
    facilities = re.compile(r"""["'`]/proc\b|prctl|SO_PEERCRED|sched_getaffinity|O_PATH|RUSAGE_THREAD""")
    sources = (
        file for file in (REPOSITORY / "harness").rglob("*.*") if file.suffix in (".py", ".cjs", ".mjs")
    )
    assert {file.name for file in sources if facilities.search(file.read_text())} == {"linux.py", "linux.cjs"}


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    """Kernel files of our own making."""
    monkeypatch.setattr(linux, "PROC", str(tmp_path / "proc"))
    monkeypatch.setattr(linux, "CGROUPS", str(tmp_path / "cgroup"))
    write(tmp_path / "proc/meminfo", "MemTotal: 64000000 kB\nMemAvailable: 60000000 kB")
    return tmp_path


CGROUPS = {
    "0::/pod/app": {
        "pod/memory.max": "900000000",
        "pod/memory.current": "500000000",
        "pod/memory.stat": "anon 1\ninactive_file 100000000",
        "pod/app/memory.max": "max",
        "pod/app/memory.current": "1",
        "pod/cpu.max": "max 100000",
        "pod/app/cpu.max": "50000 100000",
    },
    "4:memory:/app\n3:cpu,cpuacct:/app\n2:pids:/app": {
        "memory/memory.limit_in_bytes": "900000000",
        "memory/memory.usage_in_bytes": "500000000",
        "memory/memory.stat": "inactive_file 5\ntotal_inactive_file 100000000",
        "cpu,cpuacct/app/cpu.cfs_quota_us": "50000\n",
        "cpu,cpuacct/app/cpu.cfs_period_us": "100000",
        "cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
        "cpu,cpuacct/cpu.cfs_period_us": "100000",
    },
}


@pytest.mark.parametrize("membership", CGROUPS, ids=["v2", "v1"])
def test_a_containers_limits_bound_the_run(sandbox, membership):
    write(sandbox / f"proc/{os.getpid()}/cgroup", membership)
    for name, text in CGROUPS[membership].items():
        write(sandbox / "cgroup" / name, text)
    assert (linux.memory_room(os.getpid()), linux.usable_cores()) == ((500_000_000, 900_000_000, True), 0.5)
    scenario = write(sandbox / "fast.py", "kept = []\ndef step(): kept.append(b'x' * 1_000_000)")
    assert 250_000_000 < api.load(scenario).check().result.memory_limit_reached < 320_000_000


def test_gvisors_status_is_enough(sandbox):
    write(sandbox / "proc/self/status", "Name:\tpython\nVmSize:\t9000 kB\nVmRSS:\t4000 kB\nThreads:\t2\n")
    assert linux.own_usage() == {"rss": 4_096_000, "private": 4_096_000, "virtual": 9_216_000, "threads": 2}


TRIO = """
    import trio

    waiting = []

    async def setup():
        return trio.open_memory_channel(1)

    async def step(channels):
        await innocent(channels)
        waiting.append(trio.Event())

    async def innocent(channels):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(channels[0].send, bytearray(100))
            await channels[1].receive()
"""


@pytest.mark.parametrize("options", [("--concurrency", 1), long(("--concurrency", 4))])
def test_a_step_under_trio(tmp_path, options):
    scenario = write(tmp_path / "events.py", TRIO)
    bad, good = (
        check(f"{scenario}:{step}", "--with", "trio", "--steps", 500, *options)
        for step in ("step", "innocent")
    )
    assert ([each["holder"] for each in bad["findings"]], good["verdict"]) == (["events.waiting"], "no-leak")


@pytest.mark.parametrize("name", ["portable", long("jemalloc")])
def test_node(name, tmp_path):
    need("node")
    source = "const kept = [];\nexport const step = () => kept.push(new Array(40).fill(0));\n"
    scenario = write(tmp_path / "kept.mjs", source + "export const innocent = () => step() && kept.pop();")
    bad, good = (
        check(f"{scenario}:{step}", "--steps", 1000, **on(name, tmp_path)) for step in ("step", "innocent")
    )
    assert ([each["stored_at"]["line"] for each in bad["findings"]], good["verdict"]) == ([2], "no-leak")
