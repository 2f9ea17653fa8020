"""One event loop, and one task on it, for all of a scenario's async functions."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from typing import Any

TURNS_TO_SETTLE = 4


class SharedLoop:
    """A loop for each step would hide leaked tasks and timers; a task for each, context variables."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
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
            awaitable = outcome = value = None  # type: ignore[assignment]

    def run(self, awaitable: Awaitable[Any]) -> Any:
        outcome = self.loop.create_future()
        self.job.set_result((awaitable, outcome))
        value, error = self.loop.run_until_complete(outcome)
        if error is not None:
            raise error
        return value
