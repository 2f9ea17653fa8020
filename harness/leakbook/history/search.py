"""Bisection, as a pure search over a graph of revisions and a judge."""

from bisect import bisect
from collections.abc import Callable, Sequence

from leakbook.model.history import Call, Revision

Judge = Callable[[Sequence[Revision]], Sequence[Call]]
"""It may try the revisions of one call side by side."""


def search(
    revisions: Sequence[Revision], judge: Judge, first_guess: Revision | None = None, width: int = 1
) -> list[Revision]:
    """The revisions that may be the first bad one: just one, unless skips hide it.

    Parents come first, the last revision is bad, and parents outside the list are good.
    Among revisions that do not run, `width` are tried at once.
    """
    state = Search(revisions)
    batch = state.with_parents(first_guess) if first_guess else []
    while batch := batch or state.next_batch(width):
        for index, call in zip(batch, judge([revisions[index] for index in batch]), strict=True):
            state.record(index, call)
        batch = []
    return [revisions[index] for index in state.members()]


class Search:
    """The revisions that may still be the first bad one, and which of them to try next.

    A good revision clears its ancestors, and a bad one clears all but its ancestors. The best to try is the
    one whose worse outcome clears most. A set of revisions is an integer, with one bit for each.
    """

    def __init__(self, revisions: Sequence[Revision]) -> None:
        self.index = {revision.id: index for index, revision in enumerate(revisions)}
        self.ancestry: list[int] = []
        for index, revision in enumerate(revisions):
            reach = 1 << index
            for parent in self.parents(revision):
                reach |= self.ancestry[parent]
            self.ancestry.append(reach)
        self.bad = len(revisions) - 1
        self.candidates = self.ancestry[self.bad]
        self.skipped: list[int] = []
        self.skips_in_a_row = 0

    def parents(self, revision: Revision) -> list[int]:
        return [self.index[parent] for parent in revision.parents if parent in self.index]

    def with_parents(self, revision: Revision) -> list[int]:
        return [each for each in (self.index[revision.id], *self.parents(revision)) if each != self.bad]

    def members(self) -> list[int]:
        return [index for index, bit in enumerate(reversed(f"{self.candidates:b}")) if bit == "1"]

    def record(self, index: int, call: Call) -> None:
        self.skips_in_a_row = self.skips_in_a_row + 1 if call == "skip" else 0
        if not self.candidates >> index & 1:  # another of its batch has ruled it out
            return
        if call == "skip":
            self.skipped = sorted([*self.skipped, index])
        elif call == "good":
            self.candidates &= ~self.ancestry[index]
        else:
            self.bad, self.candidates = index, self.candidates & self.ancestry[index]

    def next_batch(self, width: int) -> list[int]:
        members = self.members()
        ruled_out = {}
        for index in set(members) - {self.bad, *self.skipped}:
            below = (self.ancestry[index] & self.candidates).bit_count()
            ruled_out[index] = min(below, len(members) - below)
        avoided = [index for index in self.skipped if self.candidates >> index & 1]
        batch: list[int] = []
        while ruled_out and len(batch) < min(width, max(1, self.skips_in_a_row)):
            # Broken revisions come in runs, so one far from any is likelier to give an answer.
            best = max(ruled_out, key=lambda index: (ruled_out[index] * distance(index, avoided), index))
            del ruled_out[best]
            batch.append(best)
            avoided = sorted([*avoided, best])
        return batch


def distance(index: int, ordered: list[int]) -> int:
    place = bisect(ordered, index)
    return min((abs(index - each) for each in ordered[max(0, place - 1) : place + 1]), default=1)
