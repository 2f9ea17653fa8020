"""Runs pytest's tests again and again, and drops what pytest itself keeps of each run."""

from __future__ import annotations

import gc
import inspect
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from types import FunctionType
from typing import Any

from _pytest.config import apply_warning_filters, parse_warning_filter
from _pytest.fixtures import FixtureDef
from _pytest.runner import runtestprotocol

from ..meters import is_collector_on
from ..stacks import Refusal
from ..steps import Steps
from .closed_loops import ClosedLoops

KEEPS_PATH_NAMES = sys.version_info[:2] == (3, 12)
"""That release never frees a name that pathlib has seen, so each `tmp_path` must reuse the last one's."""


class Skipped(Refusal):
    pass


class FailedSubtests:
    """A pytest plugin. A subtest reports straight to the reporters, and its test's own report says passed."""

    def __init__(self) -> None:
        self.reports: list[Any] = []

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.reports.append(report)

    def take(self) -> list[Any]:
        reports, self.reports = self.reports, []
        return reports


@contextmanager
def warning_filters(item: Any) -> Iterator[None]:
    """Those of the ini file, -W and the test's marks. pytest's own context would record each warning."""
    with warnings.catch_warnings():
        config = item.config
        apply_warning_filters(config.getini("filterwarnings"), config.getoption("pythonwarnings") or [])
        for mark in item.iter_markers("filterwarnings"):
            for text in mark.args:
                warnings.filterwarnings(*parse_warning_filter(text, escape=False))
        yield


class Repetition:
    """Runs one test any number of times, with its function-scoped fixtures. Wider ones stay up.

    pytest expects to run a test once, and keeps its output, finalizers and folder until the session ends.
    `renew` makes the test as new before a run, and `forget` drops what pytest kept after it.
    """

    def __init__(self, item: Any, subtests: FailedSubtests, loops: ClosedLoops) -> None:
        self.item, self.subtests, self.loops = item, subtests, loops
        self.is_async = inspect.iscoroutinefunction(getattr(item, "function", None))
        self.lists = [item._report_sections, item.user_properties, item.own_markers]
        self.lengths = list(map(len, self.lists))
        self.fixtures: dict[int, Any] = {}
        self.last_folder: Any = None

    def run(self, following: Any) -> None:
        item = self.item
        self.renew()
        request, arguments = getattr(item, "_request", None), getattr(item, "funcargs", {})
        try:
            with warning_filters(item), self.loops.counting() if self.is_async else nullcontext():
                reports = runtestprotocol(item, log=False, nextitem=following)
        finally:
            self.fixtures.update((id(each), each) for each in getattr(request, "_fixture_defs", {}).values())
            self.forget(arguments.get("tmp_path"))
        for report in (*self.subtests.take(), *reports):
            if report.skipped:
                raise Skipped(f"{item.nodeid} is skipped or expected to fail. Name a test that passes.")
            if report.failed and not report.longreprtext.startswith("[XPASS(strict)]"):
                raise Refusal(report.longreprtext)

    def renew(self) -> None:
        """As pytest does for each test: a request of its own, and a new instance of its class."""
        item = self.item
        if hasattr(item, "_initrequest"):
            item._initrequest()
        instance = getattr(getattr(item, "_obj", None), "__self__", None)
        if instance is not None and type(instance) is getattr(item, "cls", None):
            item._obj = None
            vars(item).pop("_instance", None)

    def forget(self, folder: Any) -> None:
        for entries, length in zip(self.lists, self.lengths):
            del entries[length:]
        nodes = [finalizers for finalizers, _ in self.item.session._setupstate.stack.values()]
        for finalizers in (*nodes, *(fixture._finalizers for fixture in self.fixtures.values())):
            finalizers[:] = still_needed(finalizers)
        # pytest numbers a new folder after the highest that exists, by listing them all.
        spent, self.last_folder = folder if KEEPS_PATH_NAMES else self.last_folder, folder
        if spent and spent != self.item.config._tmp_path_factory._basetemp == spent.parent:
            shutil.rmtree(spent, ignore_errors=True)


def still_needed(finalizers: list[Any]) -> Iterator[Any]:
    """Each run adds a fixture's finalizer again. One is enough, and none once the fixture is torn down."""
    seen = set()
    for finalizer in finalizers:
        fixture = fixture_finished_by(finalizer)
        if not isinstance(fixture, FixtureDef):
            yield finalizer
        elif fixture.cached_result is not None and id(fixture) not in seen:
            seen.add(id(fixture))
            yield finalizer


def fixture_finished_by(finalizer: Any) -> object:
    """pytest 8 and later use a partial of the fixture's `finish`, and pytest 7 a lambda as well."""
    if type(finalizer) is partial:
        return getattr(finalizer.func, "__self__", None)
    if type(finalizer) is FunctionType and finalizer.__module__ == FixtureDef.__module__:
        cells = dict(zip(finalizer.__code__.co_freevars, finalizer.__closure__ or ()))
        return cells["fixturedef"].cell_contents if "fixturedef" in cells else None
    return None


class TestSteps(Steps):
    """One step runs each of the tests once."""

    def __init__(self, items: list[Any]) -> None:
        super().__init__()
        self.config = items[0].config
        self.subtests = FailedSubtests()
        self.loops = ClosedLoops()
        self.tests = [Repetition(item, self.subtests, self.loops) for item in items]
        self.functions["step"] = self.run_tests

    def run_tests(self) -> None:
        if not is_collector_on():  # as suites do for speed. The cycles that pytest leaves are no test's.
            gc.collect()
        tests, skipped = self.tests, []
        following = [test.item for test in (*tests[1:], tests[0])] if tests[1:] else [tests[0].item.parent]
        for test, after in zip(tests, following):
            try:
                test.run(after)
            except Skipped:
                skipped.append(test)
                if len(skipped) == len(tests):
                    raise

    def readings(self) -> dict[str, float]:
        return {"abandoned": self.loops.abandoned}

    def named_state(self) -> Iterator[tuple[str, object]]:
        for test in self.tests:
            for fixture in test.fixtures.values():
                if fixture.cached_result and not fixture.func.__module__.startswith("_pytest."):
                    yield f"fixture {fixture.argname}", fixture.cached_result[0]

    @contextmanager
    def unreported(self) -> Iterator[None]:
        """Switches off the plugins that record each run.

        Every reporter would keep the reports of subtests. pytest-memray would start a tracker around each
        call, and a process can have only one, which we need ourselves.
        """
        hooks, plugins = self.config.hook, self.config.pluginmanager
        plugins.register(self.subtests)
        try:
            with only(hooks.pytest_runtest_logreport, lambda plugin: plugin is self.subtests):  # noqa: SIM117
                with only(hooks.pytest_pyfunc_call, lambda plugin: not is_memray(plugin)):
                    yield
        finally:
            plugins.unregister(self.subtests)


def is_memray(plugin: object) -> bool:
    return type(plugin).__module__.startswith("pytest_memray")


@contextmanager
def only(hook: Any, is_wanted: Callable[[object], bool]) -> Iterator[None]:
    """For a while, the hook calls only these plugins."""
    everyone = list(hook._hookimpls)
    hook._hookimpls[:] = [each for each in everyone if is_wanted(each.plugin)]
    try:
        yield
    finally:
        hook._hookimpls[:] = everyone
