"""Recognises a leak in another run: after a fix, in another variant, or in another revision."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from leakbook.model.history import Call
from leakbook.model.results import Finding, Frame, Result
from leakbook.model.units import size

SIMILAR_RATES = 1.35
"""Two runs of one leak differ by less, though a container's spare room comes and goes."""
LIKENESSES_AT_ANOTHER_RATE = 4
"""Of five. With the rate against it, a rename needs nearly every other sign."""
WORSENED = 1.5
"""Well clear of what two runs of one leak differ by."""
TOO_SLOW, FEWEST_STEPS = 4, 100
"""A run of that many steps, whose whole growth is that many times slower, cannot be hiding the leak."""


def same_line(one: Frame | None, other: Frame | None) -> bool:
    if not one or not other:
        return False
    return one.function == other.function or (bool(one.source) and one.source == other.source)


def allocation(finding: Finding) -> Frame | None:
    return next((frame for frame in finding.allocated_at if frame.origin in ("own", "library")), None)


def is_same(one: Finding, other: Finding) -> bool:
    """One holder can have two leaks, which keep different things from different lines."""
    if one.fingerprints.isdisjoint(other.fingerprints):
        return False
    return one.kept == other.kept or same_line(one.stored_at, other.stored_at)


def is_renamed(before: Finding, after: Finding) -> bool:
    """Asked only of a finding that vanishes in the very change in which the other appears."""
    low, high = sorted([before.bytes_per_step, after.bytes_per_step])
    likenesses = [
        before.kept == after.kept,
        same_line(before.stored_at, after.stored_at),
        same_line(allocation(before), allocation(after)),
        before.name.rpartition(".")[2] == after.name.rpartition(".")[2],
        sorted(map(round, before.objects_per_step.values()))
        == sorted(map(round, after.objects_per_step.values())),
    ]
    return sum(likenesses) >= (1 if high <= low * SIMILAR_RATES else LIKENESSES_AT_ANOTHER_RATE)


def is_surely_renamed(before: Finding, after: Finding) -> bool:
    """Short of this, the change may as well have swapped one leak for another of the same size."""
    was, now = (each.name.rpartition(".")[2] for each in (before, after))
    lines = (before.stored_at, after.stored_at), (allocation(before), allocation(after))
    has_same_line = any(
        one and other and one.source and other.source in (one.source, one.source.replace(was, now))
        for one, other in lines
    )
    return is_renamed(before, after) and before.kept == after.kept and has_same_line


def matches(
    before: Sequence[Finding], after: Sequence[Finding]
) -> list[tuple[Finding | None, Finding | None]]:
    """Each finding with what it became, under its own name or another. New ones come last."""
    found: dict[int, Finding] = {}
    unmatched = list(after)
    for is_match in (is_same, is_renamed):
        for index, was in enumerate(before):
            if index not in found and (
                now := next((each for each in unmatched if is_match(was, each)), None)
            ):
                found[index] = now
                unmatched.remove(now)
    return [
        *((was, found.get(index)) for index, was in enumerate(before)),
        *((None, now) for now in unmatched),
    ]


def absent_from(result: Result, findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if not any(is_same(each, other) for other in result.findings)]


@dataclass(frozen=True)
class TrackedLeak:
    """The one leak that a bisection follows. It calls a run bad only if this leak is in it."""

    forms: tuple[Finding, ...]
    """As it is at the bad end, then under its former names. Empty if no finding explains it."""
    bytes_per_step: float
    floor: float = -math.inf
    """The rate that a revision must pass to be bad, where the good end has a little of it too."""

    @property
    def finding(self) -> Finding | None:
        return self.forms[0] if self.forms else None

    def find(self, result: Result) -> Finding | None:
        return next(
            (each for each in result.findings if any(is_same(each, form) for form in self.forms)), None
        )

    def rate(self, result: Result) -> float:
        if not self.forms:
            return result.unexplained_bytes_per_step
        found = self.find(result)
        return found.bytes_per_step if found else 0.0

    def judge(self, result: Result) -> tuple[Call, str]:
        found, rate = self.find(result), self.rate(result)
        if result.verdict == "no-leak":
            return "good", "no leak"
        if result.verdict == "inconclusive" and self.is_too_slow(result):
            return "good", f"at most {size(result.interval[1])} per step"
        if result.verdict == "inconclusive":
            return "skip", result.reason
        if (found or not self.forms) and rate > self.floor:
            return "bad", f"{found.name if found else 'memory'} grows by {size(rate)} per step"
        if found or not self.forms:
            return "good", f"only {size(rate)} per step"
        if not result.findings:
            return "skip", "It leaks, but no finding says whether it is the same leak."
        return "good", f"only another leak: {result.findings[0].name}"

    def is_too_slow(self, result: Result) -> bool:
        """Noise may keep a run from a clean verdict, and yet be far too little to hide this leak."""
        counts_rise = any(rate > 0 for rate in result.resources_per_step.values())
        return (
            result.steps >= FEWEST_STEPS
            and not counts_rise
            and result.interval[1] < self.bytes_per_step / TOO_SLOW
        )

    def through_rename(self, before: Result, after: Result) -> TrackedLeak | None:
        """With one more former name, if the change that seems to start the leak only renamed it."""
        found = self.find(after)
        vanished = absent_from(after, before.findings) if found and not self.find(before) else []
        former = next((each for each in vanished if found and is_surely_renamed(each, found)), None)
        return replace(self, forms=(*self.forms, former)) if former else None


def pick_leak(good: Result, bad: Result, among: Iterable[Finding]) -> TrackedLeak | None:
    """The largest finding that is new, or else one that has worsened, or else unexplained growth."""
    findings = list(among)
    for finding in absent_from(good, findings):
        return TrackedLeak((finding,), finding.bytes_per_step)
    for finding in findings:
        was = TrackedLeak((finding,), 0).rate(good)
        if finding.bytes_per_step > WORSENED * was > 0:
            return TrackedLeak((finding,), finding.bytes_per_step, math.sqrt(was * finding.bytes_per_step))
    was, now = good.unexplained_bytes_per_step, bad.unexplained_bytes_per_step
    if now > max(WORSENED * was, bad.bytes_per_step / 2):
        return TrackedLeak((), now, (was + now) / 2)
    return None
