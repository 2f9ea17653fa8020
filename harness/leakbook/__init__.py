"""Finds memory leaks, down to the line that stores them. Importing this loads nothing else."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leakbook.version import __version__

if TYPE_CHECKING:
    from leakbook.errors import LeakbookError
    from leakbook.heaps import open_heap
    from leakbook.in_process import assert_no_leak, check
    from leakbook.investigation import load
    from leakbook.live import open_recording, watch
    from leakbook.suites import open_scan, scan

__all__ = [
    "LeakbookError",
    "__version__",
    "assert_no_leak",
    "check",
    "load",
    "open_heap",
    "open_recording",
    "open_scan",
    "scan",
    "watch",
]

HOMES = {
    "LeakbookError": "errors",
    "assert_no_leak": "in_process",
    "check": "in_process",
    "load": "investigation",
    "open_heap": "heaps",
    "open_recording": "live",
    "open_scan": "suites",
    "scan": "suites",
    "watch": "live",
}


def __getattr__(name: str) -> Any:
    if name not in HOMES:
        raise AttributeError(f"module 'leakbook' has no attribute {name!r}")
    return getattr(import_module(f"leakbook.{HOMES[name]}"), name)
