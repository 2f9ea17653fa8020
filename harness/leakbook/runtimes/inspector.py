"""The requests that every runtime's probe takes in the same form."""

from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

from leakbook.model import samples as column
from leakbook.model.contracts import Channel, Survivor, Watch

UNREAD = "unread"


class ProbeInspector:
    """The common part of an `Inspector`."""

    def __init__(self, channel: Channel, scratch: Path) -> None:
        self.channel, self.call, self.scratch = channel, channel.call, scratch
        self.traced_watches: Sequence[Watch] = ()

    def readings(self, operation: str) -> dict[str, float]:
        """JSON has no NaN, so a probe gives null for what it could not read."""
        readings = {name: value for name, value in self.call(operation).items() if value is not None}
        if readings.pop(UNREAD, None):
            self.read_from_outside(readings)
        if column.MAPPED in readings and operation == "sample":
            readings[column.UNTOUCHED] = max(-readings[column.OUTSIDE], 0)
        return readings

    def read_from_outside(self, readings: dict[str, float]) -> None:
        """The probe has given its pages less what the whole process has."""
        try:
            process = psutil.Process(self.channel.pid)
            memory, readings["threads"] = process.memory_info(), process.num_threads()
        except psutil.Error:  # it has just ended, which the next request will say
            self.call("greet")
            raise
        readings[column.RSS] = memory.rss
        readings[column.OUTSIDE] += memory.rss
        if column.MAPPED in readings:
            readings[column.MAPPED] += memory.vms

    def read_briefly(self) -> dict[str, float]:
        return self.readings("read_briefly")

    def lengths(self) -> dict[str, float]:
        return self.readings("lengths")

    def settle(self) -> None:
        self.call("settle")

    def start_rehearsal(self) -> bool:
        return False

    def move_clock(self, seconds: float, *, spares_later_timers: bool = False) -> None:
        self.call("move_clock", seconds=seconds, spares_later_timers=spares_later_timers)

    def trim(self, names: Sequence[str]) -> None:
        self.call("trim", names=names)

    def mark(self, names: Sequence[str], labels: Sequence[str]) -> None:
        self.call("mark", names=names, labels=labels)

    def gains(self) -> dict[str, float]:
        return self.readings("gains")

    def cut(self, name: str) -> None:
        self.call("cut", name=name)

    def pretend_full(self, name: str, entries: int) -> None:
        self.call("pretend_full", name=name, entries=entries)

    def stop_pretending(self) -> int:
        return int(self.call("stop_pretending"))

    def labelled_survivors(self, advance: Callable[[], None]) -> list[Survivor]:
        """None are known, unless the runtime can label a run."""
        return []

    def start_store_trace(self, watches: Sequence[Watch], *, descriptors: bool) -> None:
        self.traced_watches = watches
        self.call("trace_stores", names=[each.name for each in watches], descriptors=descriptors)

    def fewest_stores(self) -> int | None:
        count: int | None = self.call("fewest_stores")
        return count
