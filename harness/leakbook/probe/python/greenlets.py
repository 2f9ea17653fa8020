"""The greenlets that are waiting. Each is a task, though no registry lists them."""

from __future__ import annotations

import sys
from itertools import compress
from typing import Any
from weakref import ref


class Greenlets:
    def __init__(self) -> None:
        self.known: list[ref[Any]] = []

    @property
    def base(self) -> Any:
        return getattr(sys.modules.get("greenlet"), "greenlet", None)

    def find(self, objects: list[Any]) -> None:
        """Those that are found are remembered, since a freeze hides them from the collector's list."""
        if self.base:
            found = compress(objects, map(self.base.__subclasscheck__, map(type, objects)))
            known = {id(each): each for each in (*self.waiting(), *found)}
            self.known = list(map(ref, known.values()))

    def waiting(self) -> list[Any]:
        alive = (each for reference in self.known if (each := reference()) is not None)
        return [each for each in alive if self.frame_of(each) and self.base.parent.__get__(each) is not None]

    def frame_of(self, greenlet: Any) -> Any:
        """None unless it has started and is suspended."""
        return self.base.gr_frame.__get__(greenlet)
