"""Several processes, inspected as one: their readings add up, and their heaps hang from one root."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from leakbook.model.contracts import Description, Inspector, Sighting, Watch
from leakbook.model.results import RESOURCES, Frame, Stack
from leakbook.model.run import Table

if TYPE_CHECKING:
    from leakbook.model.graph import HeapGraph

Followed = tuple[dict[str, Sighting], list[tuple[Stack, int]]]

IDLE_SHARE = 0.02
"""Of the most that any process gained. A snapshot of one that gained less would be wasted."""


class Workers:
    def __init__(self) -> None:
        self.members: list[Inspector] = []
        self.first: dict[Inspector, dict[str, float]] = {}
        self.last: dict[Inspector, dict[str, float]] = {}
        self.compared: list[Inspector] = []

    def add(self, member: Inspector) -> None:
        self.members.append(member)

    def sample(self) -> dict[str, float]:
        total: Counter[str] = Counter()
        for member in self.members:
            self.last[member] = member.sample()
            self.first.setdefault(member, self.last[member])
            total.update(self.last[member])
        return dict(total)

    def gained(self, member: Inspector, *meters: str) -> float:
        last, first = self.last.get(member, {}), self.first.get(member, {})
        return max(last.get(meter, 0) - first.get(meter, 0) for meter in meters)

    def growing(self) -> list[Inspector]:
        """The one that grew most comes first."""
        gains = {member: max(self.gained(member, "live", "outside"), 0) for member in self.members}
        enough = IDLE_SHARE * max(gains.values())
        chosen = [each for each in self.members if gains[each] >= enough or self.gained(each, *RESOURCES) > 0]
        return sorted(chosen, key=lambda member: -gains[member])

    def settle(self) -> None:
        for member in self.members:
            member.settle()

    def unsettle(self) -> None:
        for member in self.members:
            member.unsettle()

    def compare(self, advance: Callable[[], None], *, whole: bool) -> tuple[HeapGraph, HeapGraph, bool]:
        from leakbook.workloads.merging import merged

        self.compared = self.growing()
        outcomes: list[tuple[HeapGraph, HeapGraph, bool]] = []

        def around(member: Inspector, inner: Callable[[], None]) -> None:
            outcomes.insert(0, member.compare(inner, whole=whole))

        for member in reversed(self.compared):  # nested, so that all observe the same steps
            advance = partial(around, member, advance)
        advance()
        before, after, left_out = zip(*outcomes, strict=True)
        return merged(before), merged(after), any(left_out)

    def follow(self, watches: Sequence[Watch], advance: Callable[[], bool]) -> Followed:
        from leakbook.workloads.merging import share_of

        sightings: dict[str, Sighting] = {}
        opened: Counter[Stack] = Counter()

        def follow_from(index: int) -> bool:
            """The first request for more steps starts the next process's watch."""
            if index == len(self.compared):
                return advance()
            inner: list[bool] = []

            def more() -> bool:
                inner.append(advance() if inner else follow_from(index + 1))
                return inner[-1]

            seen, descriptors = self.compared[index].follow([share_of(w, index) for w in watches], more)
            if not inner and index + 1 < len(self.compared):
                more()
            sightings.update({name: joined(each, sightings.get(name)) for name, each in seen.items()})
            opened.update(dict(descriptors))
            return True

        follow_from(0)
        return sightings, opened.most_common()

    def native_stack(self, near: Stack, advance: Callable[[], None]) -> Stack:
        return self.compared[0].native_stack(near, advance)

    def find_assignment(self, name: str, near: Stack) -> Frame | None:
        return next(filter(None, (member.find_assignment(name, near) for member in self.compared)), None)

    def start_profile(self, capture: Path) -> None:
        self.profiled = self.growing()[0]
        self.profiled.start_profile(capture)

    def stop_profile(self) -> Table:
        return self.profiled.stop_profile()

    def describe(self) -> Description:
        each = [member.describe() for member in self.members]
        return replace(
            each[0],
            versions={name: version for one in each for name, version in one.versions.items()},
            files=tuple(dict.fromkeys(file for one in each for file in one.files)),
            warnings=tuple(warning for one in each for warning in one.warnings),
        )


def joined(one: Sighting, other: Sighting | None) -> Sighting:
    if other is None:
        return one
    return replace(
        one,
        stack=one.stack or other.stack,
        entries=None if one.entries is None else one.entries + (other.entries or 0),
        bound=one.bound and other.bound and one.bound + other.bound,
    )
