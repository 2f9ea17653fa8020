"""One event loop, and one task on it, for all of a scenario's async functions."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

TURNS_TO_SETTLE = 4
CLOSING_SECONDS = 1.0


class SharedLoop:
    """A loop for each step would hide leaked tasks and timers; a task for each, context variables."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        self.is_busy = False
        self.sleep = asyncio.sleep
        self.start_task()

    def start_task(self) -> None:
        self.job: asyncio.Future[tuple[Awaitable[Any], asyncio.Future[Any]]] = self.loop.create_future()
        self.task = self.loop.create_task(self.work())

    async def work(self) -> None:
        while True:
            awaitable, outcome = await self.job
            self.job = self.loop.create_future()
            try:
                value = await awaitable
                for _ in range(TURNS_TO_SETTLE):  # let callbacks and cancellations that are due finish
                    await asyncio.sleep(0)
                outcome.set_result((value, None))
            except BaseException as error:
                outcome.set_result((None, error))
                if asyncio.current_task() is not self.task:
                    return
            awaitable = outcome = value = None  # type: ignore[assignment]

    def run(self, awaitable: Awaitable[Any]) -> Any:
        outcome = self.loop.create_future()
        if self.is_busy:  # the last one was interrupted
            self.task.cancel()
            self.start_task()
        self.job.set_result((awaitable, outcome))
        self.is_busy = True
        value, error = self.loop.run_until_complete(outcome)
        self.is_busy = False
        if error is not None:
            raise error
        return value

    async def run_together(self, function: Callable[[int], Awaitable[None]], shares: Iterable[int]) -> None:
        await asyncio.gather(*map(function, shares))

    def interrupt(self) -> None:
        """From another thread."""
        self.loop.call_soon_threadsafe(self.loop.stop)

    def close(self) -> None:
        """Cancels what the steps left running, as `asyncio.run` would."""
        tasks, self.task = asyncio.all_tasks(self.loop), self.loop.create_task(asyncio.sleep(0))
        for task in tasks:
            task.cancel()
        self.loop.run_until_complete(asyncio.wait({self.task, *tasks}, timeout=CLOSING_SECONDS))
        self.loop.close()
        asyncio.set_event_loop(None)
