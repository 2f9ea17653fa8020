"""A program is all of its processes and worker threads. Each leaks on the line marked "stores"."""

import os

import pytest

from support import check, long, need, write

WORK = """
    import sys
    kept = []
    def work():
        kept.append(bytes(2000))  # stores
        # mends: kept.clear()
    if __name__ == "__main__":
        for _ in sys.stdin:
            work()
            print(flush=True)
"""
POOL = """
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor
    from work import work
    def setup(): return ProcessPoolExecutor(2, multiprocessing.get_context("{}"))
    def step(pool): pool.submit(work).result()
"""
PIPED = """
    import subprocess, sys
    def setup(): return subprocess.Popen([sys.executable, {}"work.py"], stdin=-1, stdout=-1, bufsize=0)
    def step(child): child.stdin.write(b"\\n"); child.stdout.readline()
"""
NODE = """
    import { fork } from "node:child_process";
    import { once } from "node:events";
    import { Worker, parentPort } from "node:worker_threads";
    const kept = [];
    function work() {
      kept.push(new Array(200).fill(0)); // stores
      // mends: kept.length = 0;
    }
    parentPort?.on("message", () => (work(), parentPort.postMessage(1)));
    if (process.send) process.on("message", () => (work(), process.send(1)));
    export const setup = () => START(new URL(import.meta.url));
    export const step = (other) => ((other.send ?? other.postMessage).call(other, 1), once(other, "message"));
"""


def both_ways(folder, files, *options):
    """The result as it is written, once the mended one has been cleared."""
    results = []
    for mend in (True, False):
        for name, text in files.items():
            target = write(
                folder / name, text.replace("# mends: ", "").replace("// mends: ", "") if mend else text
            )
        results.append(check(target, *options))
    assert [each["verdict"] for each in results] == ["no-leak", "leak"], results[0]["reason"]
    return results[1]


@pytest.mark.parametrize(
    "scenario",
    [POOL.format("fork"), POOL.format("spawn"), PIPED.format("")],
    ids=["fork", "spawn", "subprocess"],
)
def test_a_python_child_gives_its_holder_and_line(tmp_path, scenario):
    (finding,) = both_ways(tmp_path, {"work.py": WORK, "scenario.py": scenario}, "--steps", 1000)["findings"]
    assert finding["holder"].endswith(".kept")
    assert "# stores" in finding["stored_at"]["source"]


@pytest.mark.parametrize("start", ["new Worker", long("fork")])
def test_a_node_worker_or_child_gives_its_holder_and_line(tmp_path, start):
    need("node")
    (finding,) = both_ways(tmp_path, {"scenario.mjs": NODE.replace("START", start)}, "--steps", 1000)[
        "findings"
    ]
    assert finding["holder"] == "scenario.mjs → kept"
    assert "// stores" in finding["stored_at"]["source"]


def test_a_child_that_no_probe_enters_is_followed_by_its_memory(tmp_path):
    result = both_ways(tmp_path, {"work.py": WORK, "scenario.py": PIPED.format('"-I", ')}, "--steps", 5000)
    assert result["bytes_per_step"] == pytest.approx(2050, rel=0.1)
    assert result["findings"] == []


def test_zombies_are_a_resource(tmp_path):
    scenario = """
        import os
        def step():
            pid = os.posix_spawnp("true", ["true"], {})
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            # mends: os.waitpid(pid, 0)
    """
    result = both_ways(tmp_path, {"scenario.py": scenario}, "--steps", 60)
    assert result["resources_per_step"]["zombies"] == pytest.approx(1)


def test_shared_memory_segments_are_a_resource_and_are_removed_afterwards(tmp_path):
    scenario = f"""
        import itertools
        from multiprocessing.shared_memory import SharedMemory
        numbers = itertools.count()
        def step():
            segment = SharedMemory(f"leakbook-test-{os.getpid()}-{{next(numbers)}}", True, 4096)
            segment.close()
            # mends: segment.unlink()
    """
    result = both_ways(tmp_path, {"scenario.py": scenario}, "--steps", 100)
    assert result["resources_per_step"]["segments"] == pytest.approx(1)
    assert not [name for name in os.listdir("/dev/shm") if name.startswith(f"leakbook-test-{os.getpid()}")]


@pytest.mark.long
def test_the_holder_is_found_again_in_a_worker_that_replaced_the_first(tmp_path):
    write(tmp_path / "work.py", WORK)
    scenario = """
        import itertools
        from concurrent.futures import ProcessPoolExecutor
        from work import work
        steps, pools = itertools.count(), []
        def step():
            if next(steps) in (0, 8000):
                pools and pools.pop().shutdown()
                pools.append(ProcessPoolExecutor(1))
            pools[0].submit(work).result()
    """
    result = check(write(tmp_path / "scenario.py", scenario))
    assert ([each["holder"] for each in result["findings"]], result["bounded"]) == (["work.kept"], [])
