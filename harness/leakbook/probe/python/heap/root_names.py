"""What the roots of a path are called."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from types import FrameType, ModuleType

from ..stacks import is_ours
from .introspect import attributes, function_name, is_a, is_standard_file, namespace


def named_modules() -> Iterator[tuple[str, object]]:
    """In the order that their imports finished, so a name's home precedes its importers."""
    for name, module in list(sys.modules.items()):
        if is_a(type(module), ModuleType) and has_lasting_name(name, module):
            yield name, module


def has_lasting_name(name: str, module: object) -> bool:
    """A module that was loaded under a made-up name is just an entry of `sys.modules`."""
    file = namespace(module).get("__file__")
    if type(file) is not str:
        return name == "__main__" or name in sys.builtin_module_names
    folder, stem = os.path.split(file)
    stem = os.path.basename(folder) if stem.startswith("__init__.") else stem.partition(".")[0]
    return not is_ours(file) and (name.rpartition(".")[2] == stem or name in ("__main__", "scenario"))


def frames_outward(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        if not is_ours(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def thread_name(thread: object, frames: list[FrameType]) -> str:
    """By what it runs. A thread's own name may hold a value."""
    for frame in reversed(frames):
        if not is_standard_file(frame.f_code.co_filename):
            return frame.f_code.co_name
    known = attributes(thread)
    work = next((known[name] for name in ("function", "_target") if known.get(name) is not None), thread)
    return function_name(work)
