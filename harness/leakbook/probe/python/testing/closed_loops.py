"""Counts the tasks and timers that a test leaves waiting, which only the end of its event loop cancels."""

from __future__ import annotations

import sys
from _thread import get_ident
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..heap.introspect import function_name
from ..meters import pending_tasks, pending_timers

RUNNERS_TASK = "TestRunner._run_tests_and_fixtures"
"""anyio runs its tests in this one, which then waits for the next."""


class ClosedLoops:
    def __init__(self) -> None:
        self.abandoned = 0

    @contextmanager
    def counting(self) -> Iterator[None]:
        """For an async test. In any other, the loop is the program's own, and ends in production too."""
        runners, thread = sys.modules.get("asyncio.runners"), get_ident()
        if runners is None:
            yield
            return
        cancel_all = runners._cancel_all_tasks

        def count_and_cancel(loop: Any) -> None:
            if get_ident() == thread:
                self.note(loop)
            cancel_all(loop)

        vars(runners)["_cancel_all_tasks"] = count_and_cancel
        try:
            yield
        finally:
            vars(runners)["_cancel_all_tasks"] = cancel_all

    def note(self, loop: Any) -> None:
        """A task that is cancelled, or ready to go on, waits for nothing."""
        tasks = [each for each in pending_tasks(loop, []) if function_name(each.get_coro()) != RUNNERS_TASK]
        waits = (getattr(task, "_fut_waiter", None) for task in tasks)
        self.abandoned += max(sum(not each.done() for each in waits if each), len(pending_timers(loop)))
