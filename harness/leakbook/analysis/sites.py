"""What identifies a finding, and which frames of a stack it cites."""

from __future__ import annotations

import hashlib
from dataclasses import replace

from leakbook.model.results import Finding, Stack


def fingerprint(*names: str) -> str:
    return hashlib.sha256("\n".join(names).encode()).hexdigest()[:12]


def with_site(finding: Finding, stack: Stack, *, inferred: bool) -> Finding:
    """The storing line is the innermost one outside the runtime. Its caller is the user's, if any is."""
    frames = [frame for frame in stack if frame.origin in ("own", "library")] or list(stack)
    if not frames:
        return finding
    if len(frames) > 2 and frames[-1].function == "<module>" and frames[-2].origin == "library":
        frames.pop()  # the program's entry point, beneath a framework
    callers = [frame for frame in frames[1:] if frame.origin == "own"]
    callers = callers or (frames[1:] if frames[0].origin == "library" else [])
    marks = ("stored_at", "called_from") if inferred or frames[0].inferred else ()
    return replace(finding, stored_at=frames[0], called_from=callers[0] if callers else None, inferred=marks)
