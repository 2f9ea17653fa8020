"""One trio run, and one task in it, for all of a scenario's async functions."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable, Iterable
from queue import SimpleQueue
from typing import Any

from .loop import TURNS_TO_SETTLE


class TrioLoop:
    """In trio's guest mode, so that it runs on this thread, and only while a function is awaited."""

    task = None

    def __init__(self) -> None:
        self.trio = trio = sys.modules["trio"]
        self.callbacks: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self.outcomes: list[tuple[Any, BaseException | None]] = []
        self.jobs, waiting = trio.open_memory_channel(1)
        self.sleep = trio.sleep
        trio.lowlevel.start_guest_run(
            self.work, waiting, run_sync_soon_threadsafe=self.callbacks.put, done_callback=self.on_end
        )

    async def work(self, jobs: Any) -> None:
        async for awaitable in jobs:
            try:
                outcome: tuple[Any, BaseException | None] = await awaitable, None
            except BaseException as error:
                outcome = None, error
            for _ in range(TURNS_TO_SETTLE):
                await self.sleep(0)
            self.outcomes.append(outcome)
            del awaitable, outcome

    def on_end(self, outcome: Any) -> None:
        self.outcomes.append((None, getattr(outcome, "error", None)))

    def run(self, awaitable: Awaitable[Any]) -> Any:
        self.jobs.send_nowait(awaitable)
        return self.next_outcome()

    def next_outcome(self) -> Any:
        while not self.outcomes:
            self.callbacks.get()()
        value, error = self.outcomes.pop()
        if error is not None:
            raise error
        return value

    async def run_together(self, function: Callable[[int], Awaitable[None]], shares: Iterable[int]) -> None:
        async with self.trio.open_nursery() as nursery:
            for share in shares:
                nursery.start_soon(function, share)

    def close(self) -> None:
        self.jobs.close()
        self.next_outcome()

    def interrupt(self) -> None:
        self.callbacks.put(lambda: self.outcomes.append((None, None)))
