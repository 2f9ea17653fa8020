"""Time as a quiet machine would have counted it, so that other work costs time and changes no verdict."""

import time
from collections.abc import Callable, Iterable

from leakbook.probe.python import linux


class QuietClock:
    """Elapsed time, less what the program's threads and ours spent ready to run and waiting for a core."""

    def __init__(self, pids: Callable[[], Iterable[int]]) -> None:
        self.pids = pids
        self.threads = self.read_threads()
        self.read_at = time.monotonic()
        self.seconds = 0.0

    def __call__(self) -> float:
        earlier, self.threads = self.threads, self.read_threads()
        elapsed, self.read_at = time.monotonic() - self.read_at, time.monotonic()
        changes = [
            (ran - earlier.get(thread, (0, 0))[0], waited - earlier.get(thread, (0, 0))[1])
            for thread, (ran, waited) in self.threads.items()
        ]
        ran, waited = (max(sum(column), 0) / 1e9 for column in zip(*changes, (0, 0), strict=True))
        # Threads wait side by side, and also for each other, so it has had at least the time that it ran.
        self.seconds += max(elapsed - waited, min(ran, elapsed))
        return self.seconds

    def read_threads(self) -> dict[str, tuple[int, int]]:
        """Nanoseconds on a core, and waiting for one."""
        return linux.scheduling_times(list(self.pids()))
