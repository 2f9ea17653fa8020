"""The call into a native addon, where the program uses only one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from leakbook.model.results import Frame, Stack
from leakbook.runtimes.sources import Sources
from leakbook.runtimes.v8.allocations import body, calling, frame_showing
from leakbook.runtimes.v8.locations import NO_FILE, PROBE_FOLDER, script_path


def addon_stack(calls: Sequence[dict[str, Any]], sources: Sources) -> Stack:
    """Of its busiest function. Between two addons, nothing tells which one leaks."""
    if len({call["file"] for call in calls}) != 1:
        return ()
    call = max(calls, key=lambda call: call["samples"])
    frames = [
        Frame(Path(call["file"]).name, 0, call["stack"][0]["functionName"], origin="native", inferred=True)
    ]
    for callee, caller in pairwise(takewhile(lambda each: PROBE_FOLDER not in each["url"], call["stack"])):
        if (path := script_path(caller["url"])) != NO_FILE:
            line = caller["lineNumber"] + 1
            lines = list(body(path, line, caller["columnNumber"] + 1))
            sign = calling(callee["functionName"])
            frames.append(frame_showing(sign, lines, sources, (caller["functionName"], path, line)))
    return tuple(frames)
