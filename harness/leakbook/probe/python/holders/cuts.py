"""Takes from a holder what it has gained since a mark. Only for a process that is then thrown away."""

from __future__ import annotations

import heapq
import io
from array import array
from collections import OrderedDict, deque
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import Any, Protocol

from ..heap import introspect as look
from .places import Slot

POP_NEWEST: dict[type, Callable[[Any], object]] = {
    OrderedDict: OrderedDict.popitem,
    dict: dict.popitem,
    deque: deque.pop,
    set: set.pop,
}


class Cut(Protocol):
    def gained(self) -> int:
        """The entries since the mark. A link that has changed counts as one."""

    def make(self) -> None: ...


def base_of(container: object, *bases: Any) -> Any:
    return next((base for base in bases if look.is_a(type(container), base)), None)


def shorten(slot: Slot, length: int) -> None:
    """Drops the newest entries. A cache that is written in C can only be emptied."""
    container = slot.get()
    if type(container) is look.LruCache:
        look.LruCache.cache_clear(container)
    elif base := base_of(container, *POP_NEWEST):
        while base.__len__(container) > length:
            POP_NEWEST[base](container)
    elif base := base_of(container, list, bytearray, array):
        base.__delitem__(container, slice(length, None))
    elif base := base_of(container, io.BytesIO, io.StringIO):
        base.seek(container, base.truncate(container, length))
    elif (base := base_of(container, str, bytes, tuple)) and slot.set:
        slot.set(base.__getitem__(container, slice(length)))


class EntriesCut:
    """Of a container. Most grow at their end, but a set has no order, and a list may grow at its front."""

    def __init__(self, slot: Slot, length: Callable[[], int]) -> None:
        self.slot, self.length, container = slot, length, slot.get()
        if type(container) is look.LruCache:
            shorten(slot, 0)
        self.marked = length()
        self.members = set.copy(container) if base_of(container, set) else None
        self.ends = self.read_ends()

    def read_ends(self) -> list[int]:
        base = base_of(container := self.slot.get(), list, deque)
        return [id(base.__getitem__(container, end)) for end in (0, -1)] if base and self.length() else []

    def gained(self) -> int:
        return self.length() - self.marked

    def make(self) -> None:
        container, ends = self.slot.get(), self.read_ends()
        if self.members is not None and base_of(container, set):
            set.difference_update(container, set.difference(container, self.members))
        elif ends and self.ends and ends[0] != self.ends[0] and ends[1] == self.ends[1]:
            reverse = base_of(container, list, deque).reverse
            reverse(container)
            shorten(self.slot, self.marked)
            reverse(container)
        else:
            shorten(self.slot, self.marked)


class LinkCut:
    """Of a variable or attribute that leads to a chain: it gets its former value back."""

    def __init__(self, slot: Slot) -> None:
        self.slot, self.marked = slot, slot.get()

    def gained(self) -> int:
        return int(self.slot.get() is not self.marked)

    def make(self) -> None:
        assert self.slot.set
        self.slot.set(self.marked)


class RunningCut:
    """Of the tasks or timers of one name: those that are new are cancelled."""

    def __init__(self, running: Callable[[Container[int]], Iterator[Any]]) -> None:
        """`running` lists them, less those at the addresses that it is given."""
        self.running = running
        self.marked = {id(each): each for each in running(())}

    def new(self) -> list[Any]:
        return list(self.running(self.marked))

    def gained(self) -> int:
        return len(self.new())

    def make(self) -> None:
        loops = {id(loop): loop for loop in map(cancel, self.new()) if loop}
        for loop in loops.values():
            loop.call_soon_threadsafe(partial(drop_cancelled_timers, loop))


def cancel(running: Any) -> Any:
    """Gives its event loop, which may be another thread's. A greenlet has none."""
    if hasattr(running, "cancel"):
        running._loop.call_soon_threadsafe(running.cancel)
        return running._loop
    if hasattr(running, "kill"):  # a hub schedules it, and only that may switch to it
        running.kill(block=False)
    else:
        running.throw()
    return None


def drop_cancelled_timers(loop: Any) -> None:
    """The loop would keep them until they are due."""
    if hasattr(loop, "_scheduled"):
        loop._scheduled[:] = [timer for timer in loop._scheduled if not timer._cancelled]
        heapq.heapify(loop._scheduled)
        loop._timer_cancelled_count = 0
