"""Stacks and tracebacks of the target, without the probe's own frames."""

from __future__ import annotations

import os
import traceback
from types import FrameType

PACKAGE = __name__.rpartition(".")[0]
HOME = os.path.dirname(os.path.abspath(__file__)) + os.sep

LABEL = "run: "
"""Starts the name of a frame that is there only to show in a trace."""

Place = tuple[str, str, int]
"""Function, file and line, in memray's order."""


def is_ours(filename: str) -> bool:
    return filename.startswith(HOME)


def stack_of(frame: FrameType | None, line: int) -> tuple[Place, ...]:
    places = []
    while frame and not is_ours(frame.f_code.co_filename):
        places.append((frame.f_code.co_name, frame.f_code.co_filename, line or 0))
        frame = frame.f_back
        line = frame.f_lineno if frame else 0
    return tuple(places)


class Refusal(Exception):
    """The target cannot be measured as it is written. The message says all; no traceback is shown."""


def format_failure(error: BaseException) -> str:
    if isinstance(error, Refusal):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    ours = [index for index, frame in enumerate(report.stack) if is_ours(frame.filename)]
    theirs = [frame for frame in report.stack[ours[-1] + 1 :] if not frame.filename.startswith("<frozen")]
    if theirs or isinstance(error, SyntaxError):
        report.stack[:] = theirs
    return "".join(report.format()).rstrip()
