"""Frames of JavaScript, at the lines that were written. What V8 ran may not be the file that it names."""

import linecache
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leakbook.model.results import Frame, Origin, Stack
from leakbook.runtimes.sources import LIBRARY_FOLDER, Sources
from leakbook.runtimes.v8.locations import TYPESCRIPT_SUFFIXES, script_path
from leakbook.runtimes.written_names import written_function

if TYPE_CHECKING:
    from leakbook.runtimes.v8.source_maps import SourceMap

COMPILED = " (compiled)"
"""After a file's name: the line is one of the code that a loader made from it, which no file holds."""
MAP_COMMENT = re.compile(r"^//[#@] sourceMappingURL=(\S+)\s*\Z", re.MULTILINE)
WORDS = re.compile(r"[\w$]+")
MOST_MAPS = 3
"""In a row: a loader may compile what a bundler made of a compiler's output."""


@dataclass(frozen=True)
class Place:
    function: str
    path: str
    line: int
    column: int
    is_helper: bool = False


@dataclass(frozen=True)
class Script:
    path: str
    map_url: str = ""
    text: str | None = None
    """What V8 compiled, if that is not the file's text."""

    @cached_property
    def map(self) -> SourceMap | None:
        """An installed file is cited as it is, since that is what can be opened and patched."""
        if not self.map_url or (self.text is None and LIBRARY_FOLDER.match(self.path)):
            return None
        from leakbook.runtimes.v8.source_maps import load_map, text_of

        text = self.text or text_of(self.path)
        return load_map(self.path, self.map_url, text, is_fresh=not self.keeps_lines)

    @cached_property
    def keeps_lines(self) -> bool:
        """Whether each line is the file's: as it is, without its types, or inside a runner's wrapper."""
        if self.text is None:
            return True
        ran, written = self.text.split("\n"), linecache.getlines(self.path)
        if not written or len(ran) < len(written):
            return False
        pairs = ((set(WORDS.findall(a)), set(WORDS.findall(b))) for a, b in zip(ran, written, strict=False))
        first, first_written = next(pairs)
        is_wrapped = first >= first_written and len(written) > 1
        return (first <= first_written or is_wrapped) and all(a <= b for a, b in pairs) and self.ends_as(ran)

    def ends_as(self, ran: list[str]) -> bool:
        """Only comments and a wrapper's brackets may follow the file's last line."""
        rest = ran[len(linecache.getlines(self.path)) :]
        return not any(WORDS.search(line) for line in rest if not line.lstrip(";").startswith("//"))


class MappedSources(Sources):
    """It knows the scripts that the probe has described."""

    def __init__(self, import_roots: Iterable[str]) -> None:
        super().__init__(import_roots)
        self.scripts: dict[str, list[Script]] = {}
        self.places: dict[tuple[str, str, int, int, tuple[int, ...]], Place] = {}
        self.names: dict[tuple[str, str], str] = {}
        self.wrapped: set[str] = set()
        """The files that a loader or a runner may have put inside a function. Not a server's, since
        `accept` may name its holders by the longer paths."""

    def add_scripts(self, described: Iterable[Mapping[str, Any]]) -> None:
        for each in described:
            script = Script(script_path(each["url"]), each["map"], each.get("text"))
            if script not in (known := self.scripts.setdefault(script.path, [])):
                known.append(script)
            if script.text and each["isDriven"]:
                self.wrapped.add(script.path)

    def shown_place(self, path: str) -> tuple[str, Origin]:
        """`src` is no import root in TypeScript, so a file goes by its path in the project."""
        file, origin = self.place(path)
        if origin == "own" and path.removesuffix(COMPILED).endswith(TYPESCRIPT_SUFFIXES):
            root = Path(path.removesuffix(file))
            if root.name == "src" and root.parent in self.roots:
                return f"src/{file}", origin
        return file, origin

    def locate(self, function: str, path: str, line: int, column: int, start: tuple[int, ...] = ()) -> Place:
        """`start` is the line and column of the function, if they are others."""
        key = (function, path, line, column, start)
        if key not in self.places:
            ran = Place(function, path, line, column)
            found = [self.through(script, ran, start) for script in self.scripts_at(path)]
            # A file may have been loaded in two ways, and V8 does not say which of them ran.
            is_clear = len({(each.path, each.line) for each in found}) == 1
            self.places[key] = found[0] if is_clear else in_compiled_code(ran)
        return self.places[key]

    def scripts_at(self, path: str) -> list[Script]:
        """One that was collected before it was described was its file, unless a loader is at work."""
        if path in self.scripts or not path.startswith("/"):
            return self.scripts.get(path) or [Script(path)]
        has_loader = any(each.text for known in self.scripts.values() for each in known)
        return [] if has_loader or path.endswith(TYPESCRIPT_SUFFIXES) else [built_file(path) or Script(path)]

    def through(self, script: Script, ran: Place, start: tuple[int, ...], maps: int = MOST_MAPS) -> Place:
        source_map = script.map
        if not source_map or not (found := source_map.original(ran.line, ran.column)):
            if script.keeps_lines:
                return ran
            is_helper = bool(source_map and source_map.is_helper(ran.line, ran.column))
            return replace(in_compiled_code(ran), is_helper=is_helper)
        start = start or (ran.line, ran.column)
        place = Place(source_map.function_name(ran.function, *start), found.path, found.line, found.column)
        if maps > 1 and (found.path != script.path or script.text) and (earlier := built_file(found.path)):
            first = source_map.original(*start)
            return self.through(earlier, place, (first.line, first.column) if first else (), maps - 1)
        return place

    def frame_at(self, place: Place) -> Frame:
        frame = self.frame(place.function, place.path, place.line)
        return replace(frame, origin="runtime") if place.is_helper else frame

    def stack_of(self, sites: Iterable[Sequence[Any]]) -> Stack:
        """Of the probe's call sites: function, URL, line, column, and where the function starts."""
        return tuple(
            self.frame_at(self.locate(function, script_path(url), line or 0, column or 0, tuple(start)))
            for function, url, line, column, *start in sites
        )

    def is_renamed(self, path: str) -> bool:
        """A build may have been minified or bundled. A loader keeps names."""
        scripts = self.scripts.get(path, ())
        return len(scripts) == 1 and scripts[0].text is None and bool(scripts[0].map)

    def written_name(self, path: str, name: str) -> str:
        """Of a variable or a class in this script."""
        if (path, name) not in self.names:
            source_map = self.scripts[path][0].map if self.is_renamed(path) else None
            self.names[path, name] = source_map.variable_name(name) if source_map else name
        return self.names[path, name]


def in_compiled_code(ran: Place) -> Place:
    """Its text is never shown: a loader may have put paths and environment variables into it."""
    return replace(ran, function=written_function(ran.function, ran.path), path=ran.path + COMPILED)


def built_file(path: str) -> Script | None:
    """A map may lead to a file that was itself compiled."""
    comment = MAP_COMMENT.search("".join(linecache.getlines(path)[-2:]))
    return Script(path, comment[1]) if comment else None
