"""The requests that every runtime's probe takes in the same form."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from leakbook.model.contracts import Channel, Watch


class ProbeInspector:
    """The common part of an `Inspector`."""

    def __init__(self, channel: Channel, scratch: Path) -> None:
        self.call, self.scratch = channel.call, scratch
        self.traced_watches: Sequence[Watch] = ()

    def readings(self, operation: str) -> dict[str, float]:
        """JSON has no NaN, so a probe gives null for what it could not read."""
        return {name: value for name, value in self.call(operation).items() if value is not None}

    def lengths(self) -> dict[str, float]:
        return self.readings("lengths")

    def settle(self) -> None:
        self.call("settle")

    def move_clock(self, seconds: float) -> None:
        self.call("move_clock", seconds=seconds)

    def trim(self, names: Sequence[str]) -> None:
        self.call("trim", names=names)

    def start_store_trace(self, watches: Sequence[Watch], *, descriptors: bool) -> None:
        self.traced_watches = watches
        self.call("trace_stores", names=[each.name for each in watches], descriptors=descriptors)

    def fewest_stores(self) -> int | None:
        count: int | None = self.call("fewest_stores")
        return count
