"""Tests as targets: node ids, the `no_leak` marker and `--no-leak`."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from leakbook.environments.cache import built
from leakbook.environments.python_env import layered_over, with_packages
from leakbook.environments.uv import run_uv
from support import CASES, check, leakbook, long, write

CONFIG = """
    [pytest]
    asyncio_default_fixture_loop_scope = function
"""
BOOKKEEPING = """
    import asyncio, logging, threading, unittest, uuid, warnings
    import pytest

    pytestmark = pytest.mark.no_leak(steps=300)

    @pytest.fixture(scope="session")
    def wide():
        yield

    @pytest.fixture
    def narrow(wide, request):
        request.addfinalizer(bytearray(500).clear)
        request.applymarker(pytest.mark.filterwarnings("default"))
        yield bytearray(500)

    def test_finalizers_output_logs_and_warnings(narrow, caplog, record_property, tmp_path, subtests):
        print("x" * 200)
        logging.warning("order %s", uuid.uuid4())
        warnings.warn("old", DeprecationWarning)
        record_property("answer", 42)
        (tmp_path / "new").mkdir()
        with subtests.test():
            pass

    def test_thread():
        thread = threading.Thread(target=int)
        thread.start()
        thread.join()

    @pytest.mark.asyncio
    async def test_asyncio(narrow):
        await asyncio.sleep(0)

    @pytest.mark.anyio
    async def test_anyio(narrow):
        await asyncio.sleep(0)

    class TestFresh:
        def test_instance(self):
            assert not vars(self)
            self.used = True

    class Classic(unittest.TestCase):
        def test_cleanup(self):
            self.addCleanup(bytearray(500).clear)
"""
MIXED = """
    import pytest

    pytestmark = pytest.mark.no_leak(steps=300)
    kept, calls = [], []

    def test_leaks():
        kept.append(bytearray(500))

    @pytest.mark.asyncio
    @pytest.mark.parametrize("keep", [True, False])
    async def test_async(keep):
        buffer = bytearray(500)
        if keep:
            kept.append(buffer)

    @pytest.mark.no_leak(steps=3)
    def test_too_few_steps():
        pass

    def test_only_once():
        calls.append(1)
        assert len(calls) == 1

    def test_fails_by_itself():
        assert 1 + 1 == 3

    @pytest.mark.skip
    def test_skipped():
        pass

    @pytest.mark.may_leak
    def test_left_out():
        kept.append(bytearray(500))

    @pytest.mark.no_leak(stepz=3)
    def test_misspelt():
        pass

    @pytest.mark.xfail(strict=True)
    def test_known_leak():
        kept.append(bytearray(500))
"""


def run_pytest(folder, source, *options, python=sys.executable):
    """The failure text of each test, which is empty if it passed; and pytest's output."""
    write(folder / "pytest.ini", CONFIG)
    write(folder / "test_it.py", source)
    command = [python, "-m", "pytest", "--junitxml=out.xml", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
    cases = ElementTree.parse(folder / "out.xml").iter("testcase")
    failures = {
        case.get("name"): "".join(each.text for each in case if each.tag in ("failure", "error"))
        for case in cases
    }
    return failures, done.stdout


def test_the_example_names_the_listener_and_its_fixture():
    finding = check(CASES / "cart-test", "--steps", 300)["findings"][0]
    assert finding["holder"] == "carts.catalogue.listeners"
    assert finding["called_from"]["source"] == "cart = Cart(catalogue)"
    assert check(CASES / "cart-test", "--variant", "fixed", "--steps", 300)["verdict"] == "no-leak"


@pytest.mark.long
def test_a_whole_suite_is_not_blamed_for_pytests_bookkeeping_under_xdist_and_coverage(tmp_path):
    failures, output = run_pytest(tmp_path, BOOKKEEPING, "-n", "1", "--cov=.")
    assert len(failures) == 6
    assert not any(failures.values()), output
    assert "100%" in next(line for line in output.splitlines() if line.startswith("TOTAL"))


def test_the_marker_fails_on_all_but_a_clean_verdict(tmp_path):
    failures, output = run_pytest(tmp_path, MIXED, "--cov=.")
    assert "test_it.kept" in failures["test_leaks"]
    assert "kept.append(bytearray(500))" in failures["test_leaks"]
    assert "_pytest" not in failures["test_leaks"]
    assert "kept.append(buffer)" in failures["test_async[True]"]
    assert "INCONCLUSIVE" in failures["test_too_few_steps"]
    assert "steps=1000" in failures["test_too_few_steps"]
    assert "make it repeatable" in output
    assert "assert (1 + 1) == 3" in failures["test_fails_by_itself"]
    assert "stepz" in failures["test_misspelt"]
    assert "6 failed, 2 passed, 1 skipped, 1 xfailed" in output


@pytest.mark.long
def test_a_suite_is_checked_only_when_asked(tmp_path):
    source = "kept = []\ndef test_it(): kept.append(bytearray(500))"
    assert run_pytest(tmp_path, source)[0] == {"test_it": ""}
    assert "test_it.kept" in run_pytest(tmp_path, source, "--no-leak", "--no-leak-seconds=12")[0]["test_it"]


def test_loading_the_plugin_imports_nothing_else():
    script = "import sys, json, pytest; was = set(sys.modules); import leakbook.pytest_plugin\n"
    script += "print(json.dumps(sorted(set(sys.modules) - was)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert loaded == ["leakbook", "leakbook.pytest_plugin", "leakbook.version"]


@pytest.mark.parametrize(
    ("selection", "verdict"),
    [("test_async[True]", "leak"), ("test_async[False]", "no-leak"), long("test_async", "leak")],
)
def test_node_ids_whatever_the_projects_addopts(tmp_path, selection, verdict):
    write(tmp_path / "pytest.ini", CONFIG + "    addopts = -n 2 --cov=. --junitxml=out.xml")
    write(tmp_path / "tests" / "test_it.py", MIXED)
    before = set(tmp_path.rglob("*"))
    assert check(f"tests/test_it.py::{selection}", "--steps", 300, cwd=tmp_path)["verdict"] == verdict
    assert set(tmp_path.rglob("*")) == before


def test_a_wide_fixture_stays_up_and_names_what_it_holds(tmp_path):
    source = """
        import pytest

        @pytest.fixture(scope="module")
        def database():
            yield []
            open("closed", "x").close()

        def test_it(database):
            database.append(bytearray(500))
    """
    write(tmp_path / "test_it.py", source)
    result = check("test_it.py::test_it", "--steps", 300, cwd=tmp_path)
    assert result["findings"][0]["holder"] == "fixture database"
    assert (tmp_path / "closed").exists()


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("test_it.py::test_only_once", "during step 2"),
        ("test_it.py::test_skipped", "is skipped"),
        ("test_it.py::test_absent", "not found"),
        ("test_absent.py::test_it", "There is no file"),
    ],
)
def test_a_test_that_cannot_be_looped_gives_its_cause(tmp_path, target, cause):
    write(tmp_path / "test_it.py", MIXED)
    done = leakbook("check", target, cwd=tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr


def test_a_dict_in_memory_that_pytest_freed_is_not_traced_to_pytest(tmp_path):
    test = write(tmp_path / "test_rows.py", "rows = []\ndef test_row():\n    rows.append({'id': None})\n")
    (finding,) = check(f"{test}::test_row", "--steps", 500)["findings"]
    assert finding["stored_at"]["line"] == 3
    assert [each["file"] for each in finding["allocated_at"][:1]] in ([], ["test_rows.py"])


def test_tests_that_outlast_the_time_limit_are_inconclusive(tmp_path):
    source = """
        import itertools, time, pytest

        calls, cut_off = itertools.count(), []

        @pytest.mark.no_leak(max_seconds=1)
        def test_hangs_once_and_in_its_clean_up():
            if next(calls) == 0:
                try:
                    time.sleep(999)
                finally:
                    time.sleep(999)

        @pytest.mark.no_leak(max_seconds=3)
        def test_slow():
            cut_off.append(True)
            time.sleep(0.8)
            cut_off.pop()

        def test_no_slow_step_was_cut_off():
            assert not cut_off
    """
    hanging, slow, whole = run_pytest(tmp_path, source)[0].values()
    assert hanging.startswith("INCONCLUSIVE") and slow.startswith("INCONCLUSIVE") and not whole


def test_pytest_7_is_not_blamed_for_its_finalizers(tmp_path):
    source = """
        import unittest

        def test_folder(tmp_path):
            pass

        class Classic(unittest.TestCase):
            def test_it(self):
                assert not hasattr(self, "used")
                self.used = True
    """
    python = with_packages(Path(sys.executable), ["pytest==7.4.4"], tmp_path)
    write(tmp_path / "test_it.py", source)
    write(tmp_path / "case.toml", 'pytest = "test_it.py"')
    assert check(tmp_path, "--python", python, "--steps", 300)["verdict"] == "no-leak"


@pytest.mark.parametrize("name", ["test_fixture", "Classic::test_method"])
def test_a_failing_subtest_is_not_cleared(tmp_path, name):
    source = """
        import unittest

        def test_fixture(subtests):
            with subtests.test():
                raise ValueError("wrong total")

        class Classic(unittest.TestCase):
            def test_method(self):
                with self.subTest():
                    raise ValueError("wrong total")
    """
    done = leakbook("check", f"{write(tmp_path / 'test_it.py', source)}::{name}", "--steps", 300)
    assert done.returncode == 2
    assert "ValueError: wrong total" in done.stderr


def test_warning_filters_apply_as_in_pytest(tmp_path):
    source = """
        import uuid, warnings, pytest

        @pytest.mark.filterwarnings("error::UserWarning")
        def test_mark():
            with pytest.raises(UserWarning):
                warnings.warn("old")

        def test_ini_and_no_mark():
            warnings.warn(f"order {uuid.uuid4()}")
            with pytest.raises(FutureWarning):
                warnings.warn("new", FutureWarning)

        @pytest.mark.filterwarnings("ignore::FutureWarning")
        def test_mark_over_ini():
            warnings.warn("new", FutureWarning)
    """
    write(tmp_path / "pytest.ini", CONFIG + "    filterwarnings = error::FutureWarning")
    write(tmp_path / "test_it.py", source)
    write(tmp_path / "case.toml", 'pytest = "test_it.py"')
    assert check(tmp_path, "--steps", 300)["verdict"] == "no-leak"


def test_a_leak_is_explained_under_pytest_memray(tmp_path):
    def build(folder):
        python = layered_over(Path(sys.executable), folder / "env", tmp_path)
        install = ("pip", "install", "--python", python, "--no-deps", "pytest-memray")
        run_uv(*install, failure="Could not install pytest-memray.", folder=tmp_path)

    source = """
        import pytest
        kept = []

        @pytest.mark.no_leak(steps=300)
        def test_leaks():
            kept.append(bytearray(500))

        @pytest.mark.no_leak(steps=300)
        @pytest.mark.limit_memory("1 KB")
        def test_too_large():
            bytearray(1_000_000)
    """
    python = built("test-tools", ["pytest-memray", sys.executable], build) / "env/bin/python"
    failures, output = run_pytest(tmp_path, source, "--memray", python=python)
    assert "test_it.kept" in failures["test_leaks"]
    assert "LEAK" not in failures["test_too_large"] and "Test was limited to 1.0KiB" in output


def test_a_fault_of_ours_fails_one_test_and_the_run_goes_on(tmp_path):
    source = """
        import pytest
        from leakbook.probe.python.meters import Meters

        del Meters.settle

        @pytest.mark.no_leak(steps=300)
        def test_measured(tmp_path):
            pass

        def test_next(tmp_path):
            pass
    """
    failures, output = run_pytest(tmp_path, source)
    assert (
        "a fault in leakbook" in failures["test_measured"] and "AttributeError" in failures["test_measured"]
    )
    assert "1 failed, 1 passed" in output


def test_a_walk_that_a_time_limit_cut_off_can_be_released_again():
    from leakbook.probe.python.heap.literals import Literals
    from leakbook.probe.python.heap.walk import Walk

    walk = Walk(None, Literals())
    walk.graph.enqueue([[object()]])
    walk.drain(5)
    walk.release()
    walk.release()
    assert not walk.by_type and not vars(walk.graph)


CLOSED_LOOPS = """
    import asyncio, unittest
    import pytest

    pytestmark = pytest.mark.no_leak(steps=1000)

    def poll():
        return asyncio.create_task(asyncio.sleep(3600))

    @pytest.mark.asyncio
    async def test_task():
        poll()
        await asyncio.sleep(0)

    @pytest.mark.anyio
    async def test_timer():
        asyncio.get_running_loop().call_later(3600, int)

    class Classic(unittest.IsolatedAsyncioTestCase):
        async def test_classic(self):
            poll()
            await asyncio.sleep(0)

    @pytest.mark.asyncio
    async def test_cancelled():
        task = poll()
        await asyncio.sleep(0)
        task.cancel()

    def test_own_loop():
        async def main():
            poll()
            await asyncio.sleep(0)

        asyncio.run(main())

    @pytest.mark.asyncio(loop_scope="module")
    async def test_lasting_loop():
        poll()
"""


def test_what_only_the_end_of_a_tests_loop_cancels_is_not_cleared(tmp_path):
    failures, output = run_pytest(tmp_path, CLOSED_LOOPS)
    assert "task sleep" in failures.pop("test_lasting_loop"), output
    assert (failures.pop("test_cancelled"), failures.pop("test_own_loop")) == ("", ""), output
    assert ["leaves tasks or timers waiting (1 per step)" in each for each in failures.values()] == [
        True
    ] * 3, output
