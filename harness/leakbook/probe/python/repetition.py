"""Runs pytest's tests again and again, and drops what pytest itself keeps of each run."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from _pytest.fixtures import FixtureDef
from _pytest.runner import runtestprotocol

from .stacks import Refusal
from .steps import Steps

KEEPS_PATH_NAMES = sys.version_info[:2] == (3, 12)
"""That release never frees a name that pathlib has seen, so each `tmp_path` must reuse the last one's."""


class Skipped(Refusal):
    pass


class Repetition:
    """One test, with its function-scoped fixtures. Wider ones stay up."""

    def __init__(self, item: Any) -> None:
        self.item = item
        self.lists = [item._report_sections, item.user_properties, item.own_markers]
        self.lengths = list(map(len, self.lists))
        self.fixtures: dict[int, Any] = {}
        self.last_folder: Any = None

    def run(self, following: Any) -> None:
        item = self.item
        self.renew()
        request, arguments = getattr(item, "_request", None), getattr(item, "funcargs", {})
        try:
            reports = runtestprotocol(item, log=False, nextitem=following)
        finally:
            self.fixtures.update((id(each), each) for each in getattr(request, "_fixture_defs", {}).values())
            self.forget(arguments.get("tmp_path"))
        for report in reports:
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
    """pytest adds a fixture's `finish` to all that it needs, every time. One, if it is live, will do."""
    seen = set()
    for finalizer in finalizers:
        fixture = getattr(finalizer.func, "__self__", None) if type(finalizer) is partial else None
        if not isinstance(fixture, FixtureDef):
            yield finalizer
        elif fixture.cached_result is not None and id(fixture) not in seen:
            seen.add(id(fixture))
            yield finalizer


class TestSteps(Steps):
    """One step runs each of the tests once."""

    def __init__(self, items: list[Any]) -> None:
        super().__init__()
        self.config = items[0].config
        self.tests = [Repetition(item) for item in items]
        self.functions["step"] = self.run_tests

    def run_tests(self) -> None:
        tests, skipped = self.tests, []
        following = [test.item for test in (*tests[1:], tests[0])] if tests[1:] else [tests[0].item.parent]
        for test, after in zip(tests, following):
            try:
                test.run(after)
            except Skipped:
                skipped.append(test)
                if len(skipped) == len(tests):
                    raise

    def named_state(self) -> Iterator[tuple[str, object]]:
        for test in self.tests:
            for fixture in test.fixtures.values():
                if fixture.cached_result and not fixture.func.__module__.startswith("_pytest."):
                    yield f"fixture {fixture.argname}", fixture.cached_result[0]

    @contextmanager
    def unreported(self) -> Iterator[None]:
        """A subtest reports itself, and every reporter would keep that."""
        reporters = self.config.hook.pytest_runtest_logreport._hookimpls
        everyone, reporters[:] = list(reporters), []
        try:
            yield
        finally:
            reporters[:] = everyone
