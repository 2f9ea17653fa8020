"""`leakbook.check` and `leakbook.assert_no_leak`. Each runs in a fresh process, whose heap is small."""

import subprocess
import sys
import textwrap

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

from support import CASES, REPOSITORY, write

PRELUDE = "import asyncio, gc, signal, sys, time\nimport leakbook\nkept = []\n"


def run(folder, source):
    script = write(folder / "script.py", PRELUDE + textwrap.dedent(source))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    return done.stdout + done.stderr


def test_a_leak_fails_with_the_findings_text_and_leaves_the_process_as_it_was(tmp_path):
    source = """
        def step():
            kept.append(bytearray(500))

        def state():
            is_frozen = gc.get_freeze_count() > 1000
            return is_frozen, sys.gettrace(), sys.getprofile(), signal.getsignal(signal.SIGUSR2)

        gc.freeze()
        before = state()
        print(leakbook.assert_no_leak(lambda: bytearray(500), steps=300).verdict)
        try:
            leakbook.assert_no_leak(step, steps=300)
        finally:
            print("unchanged:", state() == before)
    """
    output = run(tmp_path, source)
    assert output.startswith("no-leak\nunchanged: True\n")
    assert "AssertionError: LEAK" in output
    assert "__main__.kept" in output
    assert "kept.append(bytearray(500))" in output


def test_async_functions_share_a_loop_and_their_state(tmp_path):
    source = """
        async def setup():
            return asyncio.get_running_loop()

        async def step(loop):
            loop.call_later(999, print)

        async def teardown(loop):
            print("same loop:", loop is asyncio.get_running_loop())

        result = leakbook.check(step, setup=setup, teardown=teardown, steps=300)
        print(result.verdict, round(result.resources_per_step["timers"]))
    """
    assert run(tmp_path, source) == "same loop: True\nleak 1\n"


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("leakbook.assert_no_leak(list, steps=3)", "AssertionError: INCONCLUSIVE"),
        ("leakbook.assert_no_leak(lambda: time.sleep(999), max_seconds=1)", "AssertionError: INCONCLUSIVE"),
        (
            "leakbook.assert_no_leak(lambda: asyncio.sleep(999), max_seconds=1)",
            "AssertionError: INCONCLUSIVE",
        ),
        ("leakbook.check(iter(range(50)).__next__)", "StopIteration"),
        ("leakbook.check(lambda: signal.raise_signal(signal.SIGINT))", "KeyboardInterrupt"),
        ("leakbook.check(lambda: (yield))", "is a generator"),
        ("leakbook.check([])", "Pass it without calling it"),
        ("leakbook.check(list, steps=0)", "above 0"),
    ],
)
def test_what_goes_wrong_is_raised_in_the_caller(tmp_path, call, expected):
    output = run(tmp_path, call)
    assert expected in output.rpartition("Traceback")[2]
    assert "leakbook/measure" not in output


def test_a_hanging_step_is_ended_beside_a_running_loop(tmp_path):
    source = """
        async def main():
            print(leakbook.check(lambda: asyncio.sleep(999), max_seconds=1).verdict)

        asyncio.run(main())
    """
    assert run(tmp_path, source) == "inconclusive\n"


def executed(notebook, folder):
    own_python = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(notebook, own_python, resources={"metadata": {"path": folder}})
    return client.execute(cleanup_kc=True)


def test_the_explore_notebook_answers_each_question(tmp_path):
    notebook = nbformat.read(REPOSITORY / "notebooks/explore.ipynb", as_version=4)
    notebook.cells[
        1
    ].source += f"\ncase_path, options = {str(CASES / 'agent-terminate')!r}, {{'steps': 2000}}"
    cells = [cell for cell in executed(notebook, tmp_path).cells[3:] if cell.cell_type == "code"]
    counts, changes, growth, why, retained, biggest, own = (
        cell.outputs[-1]["data"]["text/plain"] for cell in cells
    )
    assert "`dict`" in counts and "`Agent`" in changes and "agent_loop" in biggest
    assert all("agent_loop → .shutdown → .listeners" in each for each in (growth, why, retained))
    assert own.startswith("LEAK")


def test_functions_written_in_a_notebook(tmp_path):
    cells = [
        "import asyncio, leakbook\nkept = []",
        "async def step():\n    await asyncio.sleep(0)\n    kept.append(bytearray(500))",
        "leakbook.check(step, steps=400)",
        "await asyncio.sleep(0)\nleakbook.check(lambda: print(bytearray(50)), steps=2000)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    executed(notebook, tmp_path)
    leaking, clean = (cell.outputs[-1]["data"]["text/plain"] for cell in notebook.cells[2:])
    assert leaking.startswith("LEAK")
    assert "1. In[2]:3  __main__.kept" in leaking
    assert "stored at   In[2]:3  kept.append(bytearray(500))" in leaking
    assert clean.startswith("NO LEAK")


@pytest.mark.parametrize("seconds", [1.5, 2, 2.5])
def test_a_time_limit_may_fall_within_a_snapshot(tmp_path, seconds):
    source = f"""
        large, kept = [[[each] for each in range(150)] for _ in range(4000)], []
        print(leakbook.check(lambda: kept.append([]), max_seconds={seconds}).verdict)
    """
    assert run(tmp_path, source) in ("leak\n", "inconclusive\n")


def test_freed_blocks_that_malloc_keeps_for_the_thread_are_no_growth(tmp_path):
    source = """
        sizes = iter(range(520, 1020))

        def step():
            size = next(sizes)
            return len([bytearray(size) for _ in range(8)])

        result = leakbook.check(step, steps=300)
        print(result.verdict, abs(result.bytes_per_step) < 4)
    """
    assert run(tmp_path, source) == "no-leak True\n"
