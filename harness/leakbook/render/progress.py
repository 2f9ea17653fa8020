"""What a run is doing, as a line beneath the notebook cell that waits for it."""

import sys
import threading
import time
from typing import Any

from leakbook.model.contracts import Progress, silent

REDRAW_SECONDS = 0.25


def activity_line(activity: str, steps: int) -> str:
    return f"{activity}: {steps:,} steps" if steps else activity


def cell_progress() -> Progress:
    """Silent outside a Jupyter kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return CellProgress(shell) if hasattr(shell, "kernel") else silent


class CellProgress:
    """One output for each cell that measures, redrawn as the runs go on and emptied when the cell ends."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.lock = threading.Lock()
        self.output: Any = None
        self.seen: set[str] = set()
        self.began = self.drawn = 0.0

    def __call__(self, activity: str, steps: int) -> None:
        from IPython.display import DisplayHandle

        with self.lock:
            now = time.monotonic()
            if self.output is None:
                self.output, self.began = DisplayHandle(), now  # type: ignore[no-untyped-call]
                self.output.display({"text/plain": ""}, raw=True)
                self.shell.events.register("post_run_cell", self.clear)
            # A new activity is drawn at once, since it may be the one that blocks.
            if activity not in self.seen or now - self.drawn >= REDRAW_SECONDS:
                self.seen.add(activity)
                self.drawn = now
                line = f"{activity_line(activity, steps)}, {now - self.began:.0f} s"
                self.output.update({"text/plain": line}, raw=True)

    def clear(self, _: object) -> None:
        with self.lock:
            self.shell.events.unregister("post_run_cell", self.clear)
            self.output.update({"text/plain": ""}, raw=True)
            self.output = None
            self.seen.clear()
