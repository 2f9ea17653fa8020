"""Serves a scan: runs any one test of a suite when asked, and reads the meters between runs."""

from __future__ import annotations

import gc
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import Any

from .. import linux
from ..agent import Agent
from ..meters import clear_type_cache
from ..stacks import LABEL, Refusal
from .repetition import Repetition, Skipped, TestSteps

THREAD_SECONDS = 2e-5
"""Less is the time between reading the two clocks."""


def local_id(node: Any) -> str:
    """As pytest takes it in the working folder. Its own ids start at the root folder."""
    _, colons, names = node.nodeid.partition("::")
    return f"{os.path.relpath(node.path)}{colons}{names}"


def run(test: Repetition) -> None:
    test.run(test.item.parent)


@cache
def labelled(label: str) -> Callable[[Repetition], None]:
    return FunctionType(run.__code__.replace(co_name=LABEL + label), globals())


def other_threads_seconds() -> float:
    return time.process_time() - time.thread_time()


class SuiteAgent(Agent):
    steps: TestSteps

    def __init__(self) -> None:
        super().__init__()
        self.broken: list[str] = []
        self.last: Any = None

    def note_collection(self, report: Any) -> None:
        if report.failed:
            self.broken.append(report.nodeid)

    def on_list_tests(self) -> dict[str, Any]:
        items = [test.item for test in self.steps.tests]
        return {
            "tests": list(map(local_id, items)),
            "excluded": [local_id(item) for item in items if item.get_closest_marker("may_leak")],
            "test_files": list({str(item.path) for item in items if hasattr(item, "function")}),
            "broken": self.broken,
            "can_trace": True,
        }

    def on_run_test(self, index: int, label: str | None) -> dict[str, Any]:
        """Fixtures of a wider scope stay up until a test outside that scope runs."""
        self.release_walk()
        test, outcome, failure = self.steps.tests[index], "passed", ""
        if test.item is not self.last:
            self.tear_down(test.item)
        began, elsewhere = time.perf_counter(), other_threads_seconds()
        try:
            (labelled(label) if label else run)(test)
        except Skipped:
            outcome = "skipped"
        except Refusal as refusal:
            outcome, failure = "failed", str(refusal)
        return {
            "outcome": outcome,
            "seconds": time.perf_counter() - began,
            "failure": failure,
            "used_threads": other_threads_seconds() - elsewhere > THREAD_SECONDS,
        }

    def on_end_pass(self) -> None:
        self.tear_down(self.steps.tests[0].item.session)

    def tear_down(self, following: Any) -> None:
        self.last = following
        with suppress(Exception):  # it is no fault of the test that comes next
            following.session._setupstate.teardown_exact(following)

    def on_read_briefly(self) -> dict[str, float]:
        """A whole sample would cost more than most tests do."""
        clear_type_cache()
        if gc.collect():
            gc.collect()
        readings, native = self.meters.read_memory(), self.meters.heap.native
        malloc = native.read().in_use if native else 0
        return {**readings, "malloc": malloc, "processes": linux.count_own_children()}
