"""Turns a function, file and line into a frame that can be shared: no home path, and its source kept."""

import linecache
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from leakbook.model.results import Frame, Origin, Stack
from leakbook.runtimes.written_names import written_function

CONTEXT_LINES = 3
LONGEST_LINE = 500
"""A minified bundle may be one line."""
LIBRARY_FOLDER = re.compile(r".*/(?:site-packages|dist-packages|node_modules)/")


VITEST = ("vitest/", "@vitest/", "vite-node/", "tinyspy/")
JEST = ("jest-circus/", "jest-each/", "jest-mock/", "jest-runtime/")
TEST_RUNNER = ("_pytest/", "pluggy/", "pytest_asyncio/", *VITEST, *JEST)
"""It calls the step, so it is never the caller that a reader looks for."""


class Sources:
    def __init__(self, import_roots: Iterable[str], standard_library: str | None = None) -> None:
        self.roots = sorted(map(Path, import_roots), key=lambda root: -len(root.parts))
        self.standard_library = standard_library
        self.paths: dict[str, str] = {}
        self.frames: dict[tuple[str, str, int], Frame] = {}
        linecache.checkcache()

    def frame(self, function: str, path: str, line: int) -> Frame:
        if (function, path, line) not in self.frames:
            file, origin = self.shown_place(path)
            self.paths[file] = path
            first = max(1, line - CONTEXT_LINES)
            lines = [] if origin == "native" else linecache.getlines(path)
            context = tuple(text.rstrip()[:LONGEST_LINE] for text in lines[first - 1 : line + CONTEXT_LINES])
            source = lines[line - 1].strip()[:LONGEST_LINE] if 0 < line <= len(lines) else ""
            name = written_function(function, path)
            self.frames[function, path, line] = Frame(file, line, name, source, origin, context, first)
        return self.frames[function, path, line]

    def stack(self, places: Iterable[Sequence[str | int]]) -> Stack:
        return tuple(self.frame(str(function), str(path), int(line)) for function, path, line in places)

    def shown_place(self, path: str) -> tuple[str, Origin]:
        """In a frame. A holder's name always goes by `place`, since `accept` and histories keep it."""
        return self.place(path)

    def place(self, path: str) -> tuple[str, Origin]:
        if path.startswith(("<", "node:")):
            return path, "runtime"
        if installed := LIBRARY_FOLDER.match(path):
            file = path[installed.end() :]
            return file, "runtime" if file.startswith(TEST_RUNNER) else "library"
        if not Path(path).is_absolute():  # compiled elsewhere, as Cython modules are
            return path, "library"
        path = os.path.normpath(path)  # an import root may be given as ../libs
        root = next((root for root in self.roots if is_inside(path, root)), os.path.dirname(path))
        standard = self.standard_library and is_inside(path, self.standard_library)
        return os.path.relpath(path, root), "runtime" if standard else "own"

    def find_line(self, pattern: re.Pattern[str], near: Stack) -> Frame | None:
        """The match that lies closest to one of these frames, the innermost file first."""
        for frame in near:
            path = self.paths.get(frame.file, frame.file)
            if self.place(path)[1] == "runtime":
                continue
            lines = [
                number for number, text in enumerate(linecache.getlines(path), 1) if pattern.search(text)
            ]
            if lines:
                line = min(lines, key=lambda number: (number < frame.line, abs(number - frame.line)))
                return self.frame(enclosing_function(path, line), path, line)
        return None


def is_inside(path: str, folder: str | Path) -> bool:
    """A snapshot asks this thousands of times, and `Path.is_relative_to` is fifty times slower."""
    return path.startswith(os.path.join(folder, ""))


def enclosing_function(path: str, line: int) -> str:
    above = reversed(linecache.getlines(path)[:line])
    return next((found[1] for text in above if (found := re.search(r"\b(?:def|function) (\w+)", text))), "")
