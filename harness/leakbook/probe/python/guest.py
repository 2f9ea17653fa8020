"""Steps that run inside their caller's process, which may be in the middle of an event loop of its own."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from .steps import Steps

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor


class GuestSteps(Steps):
    def __init__(self) -> None:
        super().__init__()
        self.aside: ThreadPoolExecutor | None = None

    def wait(self, awaitable: Awaitable[Any]) -> Any:
        wait = super().wait
        return self.outside_running_loop(lambda: wait(awaitable))

    def outside_running_loop(self, function: Callable[[], Any]) -> Any:
        """A thread can run only one loop, so ours gets another thread while the caller's is running."""
        if "asyncio" not in sys.modules or sys.modules["asyncio"]._get_running_loop() is None:
            return function()
        from concurrent.futures import ThreadPoolExecutor

        self.aside = self.aside or ThreadPoolExecutor(1)
        outcome = self.aside.submit(function)
        try:
            return outcome.result()
        finally:
            if self.loop and not outcome.done():  # interrupted
                self.loop.interrupt()

    def start_loop(self, kind: Callable[[], Any]) -> None:
        self.loop = self.outside_running_loop(kind)

    def close_loop(self) -> None:
        self.outside_running_loop(super().close_loop)

    def close(self) -> None:
        if self.loop:
            self.close_loop()
        if self.aside:
            self.aside.shutdown()
