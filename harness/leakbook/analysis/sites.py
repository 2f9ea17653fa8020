"""What identifies a finding, and which frames of a stack it cites."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from leakbook.analysis.mechanisms import CACHED_METHOD_REMEDY
from leakbook.model.contracts import HolderReport
from leakbook.model.results import Finding, Stack

MOST_CALLERS = 8
"""Enough to get from a shared helper to its handler."""
FEWEST_STORES, MOST_OTHER_LINES = 2, 3
"""One entry may be a request's that is still in flight."""


def fingerprint(*names: str) -> str:
    return hashlib.sha256("\n".join(names).encode()).hexdigest()[:12]


def written_frames(stack: Stack) -> Stack:
    """Without the runtime's, or the program's entry point beneath a framework."""
    frames = tuple(frame for frame in stack if frame.origin in ("own", "library"))
    is_entry_point = len(frames) > 2 and frames[-1].function == "<module>" and frames[-2].origin == "library"
    return frames[:-1] if is_entry_point else frames


def with_callers(finding: Finding, frames: Stack) -> Finding:
    callers = tuple(dict.fromkeys(frame for frame in frames if frame.origin == "own"))[:MOST_CALLERS]
    return replace(finding, called_from=callers[0] if callers else None, callers=callers)


def with_site(finding: Finding, stack: Stack, *, inferred: bool) -> Finding:
    """The storing line is the innermost one outside the runtime. Its callers are the user's own frames."""
    frames = written_frames(stack) or stack
    if not frames:
        return finding
    is_inferred = inferred or frames[0].inferred
    return replace(
        with_callers(finding, frames[1:]),
        stored_at=frames[0],
        inferred=("stored_at", "called_from") if is_inferred else (),
        evidence="inferred" if is_inferred else "seen",
    )


def with_store(finding: Finding, report: HolderReport) -> Finding:
    """For a cached method, the line to change is the decorator."""
    if report.cached_method:
        finding = with_site(finding, (report.cached_method, *report.stack), inferred=not report.stack)
        return replace(finding, remedy=CACHED_METHOD_REMEDY)
    return with_other_lines(with_site(finding, report.stack, inferred=False), report.stores)


def with_other_lines(finding: Finding, stores: Sequence[tuple[Stack, int]]) -> Finding:
    """Of each other stack that feeds it, the user's innermost line that the finding does not show yet."""
    shown = {finding.stored_at, *finding.callers}
    stacks = (written_frames(stack) for stack, count in stores[1:] if count >= FEWEST_STORES)
    lines = (
        next((each for each in stack if each.origin == "own" and each not in shown), None) for stack in stacks
    )
    return replace(finding, also_fed_by=tuple(dict.fromkeys(filter(None, lines)))[:MOST_OTHER_LINES])
