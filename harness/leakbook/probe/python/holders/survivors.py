"""Which stores last. Two paths may store into one container, and only one of them fail to clean up."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Hashable, Iterable
from itertools import islice
from typing import Any, Generic, TypeVar

from ..heap import introspect as look

Site = TypeVar("Site", bound=Hashable)

NEAR_AN_END = 64
"""Entries. A store that so many others have followed has lasted."""


def entries_near_ends(containers: Iterable[Any]) -> set[int]:
    """Their addresses. A large set has no ends."""
    found: set[int] = set()
    for each in containers:
        base: Any = next((base for base in (dict, list, deque, set) if look.is_a(type(each), base)), None)
        if base and (base is not set or set.__len__(each) <= NEAR_AN_END):
            for end in (base.__iter__, base.__iter__ if base is set else base.__reversed__):
                found.update(map(id, islice(end(each), NEAR_AN_END)))
    return found


class Survivors(Generic[Site]):
    """Counts stores by their site, and takes back each one whose entry is removed again."""

    def __init__(self) -> None:
        self.counts: Counter[Site] = Counter()
        self.recent: deque[tuple[Site, set[int]]] = deque(maxlen=NEAR_AN_END // 2)
        self.entries: set[int] = set()

    def on_store(self, site: Site, containers: Iterable[Any]) -> None:
        before, self.entries = self.entries, entries_near_ends(containers)
        self.counts[site] += 1
        self.recent.append((site, self.entries - before))

    def on_removal(self, containers: Iterable[Any]) -> None:
        """Where the entry is not known, it is taken to be the last one stored."""
        if not self.review(containers) and self.recent and not self.recent[-1][1]:
            self.counts -= Counter([self.recent.pop()[0]])

    def review(self, containers: Iterable[Any]) -> bool:
        """Whether any entry has gone."""
        self.entries = entries_near_ends(containers)
        gone = [each for each in self.recent if each[1] and each[1].isdisjoint(self.entries)]
        for store in gone:
            self.recent.remove(store)
        self.counts -= Counter(site for site, _ in gone)
        return bool(gone)
