"""The sampling profiler's stacks, at written lines and with no path of this machine."""

import json
from collections import Counter
from pathlib import Path

from leakbook.runtimes.v8.locations import NO_FILE, PROBE_FOLDER, script_path
from leakbook.runtimes.v8.mapped_sources import MappedSources

STACKS_SUFFIX = ".stacks.json"
Call = tuple[str, str, str]
"""A function, the place where it starts, and whose code it is."""


def save_stacks(profile: Path, sources: MappedSources) -> None:
    """Beside the profile, while the scripts that it refers to are still known."""
    sizes: Counter[tuple[Call, ...]] = Counter()
    pending = [(json.loads(profile.read_bytes())["head"], tuple[Call, ...]())]
    while pending:
        node, stack = pending.pop()
        call = node["callFrame"]
        path = script_path(call["url"])
        if PROBE_FOLDER in path:
            stack = ()
        elif path != NO_FILE:
            line, column = call["lineNumber"] + 1, call["columnNumber"] + 1
            frame = sources.frame_at(sources.locate(call["functionName"], path, line, column))
            if stack or frame.origin != "runtime":  # the event loop and the test runner start every stack
                stack = (*stack, (frame.function, frame.place, frame.origin))
        if stack and node["selfSize"]:
            sizes[stack] += node["selfSize"]
        pending += [(child, stack) for child in node["children"]]
    profile.with_suffix(STACKS_SUFFIX).write_text(json.dumps(sizes.most_common()), "utf-8")


def saved_stacks(capture: Path) -> list[tuple[tuple[Call, ...], int]]:
    """Outermost call first, each with its bytes. A run that an earlier release saved has none."""
    file = capture.with_suffix(STACKS_SUFFIX)
    saved = json.loads(file.read_bytes()) if file.is_file() else []
    return [(tuple(map(tuple, stack)), size) for stack, size in saved]
