"""Reads what the Python processes of one run of a command recorded."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from memray import FileReader

from leakbook.model.contracts import Description
from leakbook.model.results import Stack
from leakbook.model.samples import Table
from leakbook.runtimes.cpython.capture import CURVE_POINTS, target_stack
from leakbook.runtimes.cpython.inspector import CPythonInspector

IMPORTER = "<frozen importlib"


@dataclass
class Recording:
    """One process. It answers an inspector as its probe did before it exited."""

    capture: Path
    answers: dict[str, Any]
    curve: np.ndarray[Any, Any]
    """Rows of time since the epoch, heap and RSS."""
    pid: int = 0
    patience: float = 0
    is_closed: bool = False

    def call(self, operation: str, /, **arguments: Any) -> Any:
        return self.answers[operation]

    def is_responsive(self) -> bool:
        return True

    def close(self) -> None:
        """There is no line."""

    @property
    def inspector(self) -> CPythonInspector:
        return CPythonInspector(self, self.capture.parent, Path)

    def describe(self) -> Description:
        return self.inspector.describe()

    def at_peak(self) -> list[tuple[Stack, int]]:
        """What was in use at the heap's highest, without what imports had allocated."""
        sources = self.inspector.sources
        with FileReader(self.capture) as reader:
            records = reader.get_high_watermark_allocation_records(merge_threads=True)
            sites = [(target_stack(each.stack_trace(), sources), each.size) for each in records]
        return [
            (stack, size)
            for stack, size in sites
            if not any(each.file.startswith(IMPORTER) for each in stack)
        ]


def read_recordings(folder: Path) -> list[Recording]:
    """Largest heap first. A process that was killed, or left by `os._exit`, wrote none."""
    recordings = []
    for facts in folder.glob("*.json"):
        with suppress(OSError, ValueError), FileReader(capture := facts.with_suffix(".bin")) as reader:
            if rows := [(each.time / 1000, each.heap, each.rss) for each in reader.get_memory_snapshots()]:
                recordings.append(Recording(capture, json.loads(facts.read_bytes()), np.array(rows)))
    return sorted(recordings, key=lambda recording: -recording.curve[:, 1].max())


def total_curve(recordings: list[Recording], began: float) -> Table:
    first, last = min(each.curve[0, 0] for each in recordings), max(each.curve[-1, 0] for each in recordings)
    times = np.linspace(first, last, CURVE_POINTS)

    def total(column: int) -> list[float]:
        parts = [np.interp(times, each.curve[:, 0], each.curve[:, column], 0, 0) for each in recordings]
        return list(map(float, np.sum(parts, axis=0).round()))

    return {"seconds": (times - began).tolist(), "heap": total(1), "rss": total(2)}
