"""One script's source map, which answers only where it still fits both the script and the source."""

import linecache
import os
import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote
from urllib.request import DataHandler, Request

from symbolic.exceptions import SymbolicError
from symbolic.sourcemap import SourceMapTokenMatch as Token
from symbolic.sourcemap import SourceMapView

WORD = re.compile(r"[A-Za-z_$][\w$]*")
VARIABLE = re.compile(r"(?<![\w$])(?<![^.]\.)[A-Za-z_$][\w$]*")
"""A word that is no property. Three dots spread a variable."""
LINE_BREAK = re.compile("\r\n|[\n\r\u2028\u2029]")
ASTRAL = re.compile("[\U00010000-\U0010ffff]")
SCHEME = re.compile(r"[a-z][\w+.-]*://[^/]*/")
NEIGHBOURS = 40
"""Tokens on each side of a position: a few statements, which do not all match by chance."""
LEAST_AGREEMENT = 0.5
"""Of those words. A compiler rewrites imports and fields, and a map that has slipped matches almost none."""
MOST_USES = 400
"""A minifier gives one short name to many variables. A name that is used more often is left as it is."""
MOST_TOKENS_PER_NAME = 6
"""A function's name is this near its parameters, even as `name = async (`."""


@dataclass(frozen=True)
class Position:
    path: str
    line: int
    column: int
    """Both count from 1, as V8's do."""


def split_lines(text: str) -> list[str]:
    """As JavaScript counts: columns are UTF-16 units, of which an emoji has two."""
    return LINE_BREAK.split(ASTRAL.sub("??", text.removeprefix("\ufeff")))


def text_of(path: str) -> str:
    try:
        return Path(path).read_bytes().decode(errors="replace") if os.path.isfile(path) else ""
    except OSError, ValueError:
        return ""


def word_at(lines: list[str], line: int, column: int) -> str:
    found = WORD.match(lines[line], column) if line < len(lines) else None
    return found[0] if found else ""


def is_between_words(lines: list[str], line: int, column: int) -> bool:
    if line >= len(lines) or column > len(lines[line]) + 1:
        return False
    return not (column and re.fullmatch(r"[A-Za-z]{2}", lines[line][column - 1 : column + 1]))


def load_map(path: str, url: str, text: str, *, is_fresh: bool) -> SourceMap | None:
    """From the script's `sourceMappingURL`. Nothing is fetched, and a map that cannot be read is none."""
    try:
        if url.startswith("data:"):
            content, folder = DataHandler().data_open(Request(url)).read(), os.path.dirname(path)
        else:
            file = os.path.join(os.path.dirname(path), unquote(url.removeprefix("file://")))
            content, folder = text_of(file).encode(), os.path.dirname(file)
        loaded = path if is_fresh and url.startswith("data:") else None
        return SourceMap(content, folder, split_lines(text), loaded)
    except SymbolicError, ValueError:
        return None


class SourceMap:
    def __init__(self, content: bytes, folder: str, generated: list[str], loaded: str | None) -> None:
        """`loaded` is the file that a loader has just made it from. Any other map may be an old build's."""
        self.view, self.folder = SourceMapView.from_json_bytes(content), folder
        self.generated, self.loaded = generated, loaded
        self.sources: dict[int, tuple[str, list[str]] | None] = {}

    def token_at(self, line: int, column: int) -> Token | None:
        """The reader would answer for unmapped code with the last token of an earlier line."""
        token = self.view.lookup(line, max(column, 0)) if line >= 0 else None
        return token if token and token.dst_line == line and token.src else None

    def original(self, line: int, column: int) -> Position | None:
        token = self.token_at(line - 1, column - 1)
        source = token and self.source_of(token)
        if not token or not source or token.src_line >= len(source[1]):
            return None
        # A loader may have followed the file's own map, without checking it.
        if source[0] != self.loaded and not self.fits_around(token):
            return None
        return Position(source[0], token.src_line + 1, token.src_col + 1)

    def is_helper(self, line: int, column: int) -> bool:
        """Code that the compiler added, such as `__awaiter`."""
        return bool(self.loaded) and len(self.view) > 0 and not self.token_at(line - 1, column - 1)

    def source_of(self, token: Token) -> tuple[str, list[str]] | None:
        """Its path and lines. None if the file has changed since the map was made."""
        assert token.src_id is not None
        if token.src_id not in self.sources:
            self.sources[token.src_id] = self.read_source(token.src_id, token.src or "")
        return self.sources[token.src_id]

    def read_source(self, number: int, name: str) -> tuple[str, list[str]] | None:
        path, embedded = self.path_of(name), self.view.get_source_contents(number)
        text = text_of(path)
        if not text and embedded:  # a build that is deployed without its sources
            text = embedded
            linecache.cache[path] = (0, None, [f"{each}\n" for each in re.split("\r\n?|\n", text)], path)
        lines = split_lines(text)
        if not text or "\u2028" in text or "\u2029" in text:  # editors do not count these as line breaks
            return None
        if embedded:
            is_current = split_lines(embedded.rstrip()) == split_lines(text.rstrip())
        else:
            is_current = all(is_between_words(lines, *each) for each in self.positions[number])
        return (path, lines) if is_current else None

    def path_of(self, name: str) -> str:
        if name.startswith("file://"):
            return os.path.normpath(unquote(name.removeprefix("file://")))
        if scheme := SCHEME.match(name):  # webpack names a file from the top of its project
            folders = map(str, (Path(self.folder), *Path(self.folder).parents))
            paths = [os.path.normpath(os.path.join(each, name[scheme.end() :])) for each in folders]
            return next(filter(os.path.isfile, paths), paths[0])
        return os.path.normpath(os.path.join(self.folder, name))

    @cached_property
    def positions(self) -> dict[int | None, list[tuple[int, int]]]:
        """In each source. After an edit, some of them lie inside a word or past the end of a line."""
        positions = defaultdict(list)
        for token in self.view:
            positions[token.src_id].append((token.src_line, token.src_col))
        return positions

    def around(self, token: Token, count: int) -> list[Token]:
        """With so many tokens on each side, the nearest first."""

        def place(index: int) -> tuple[int, int]:
            return (each := self.view[index]).dst_line, each.dst_col

        everywhere = range(len(self.view))
        index = bisect_left(everywhere, (token.dst_line, token.dst_col), key=place)
        near = everywhere[max(index - count, 0) : index + count + 1]
        return [self.view[at] for at in sorted(near, key=lambda at: abs(at - index))]

    def words_of(self, token: Token) -> tuple[str, str]:
        """The word that starts at it in the script, and in the source."""
        source = self.source_of(token) if token.src else None
        written = word_at(source[1], token.src_line, token.src_col) if source else ""
        return word_at(self.generated, token.dst_line, token.dst_col), written

    def fits_around(self, token: Token) -> bool:
        """Whether the script has the source's words here, as the map says that it does."""
        matches: list[bool] = []
        on_the_line = []
        for each in self.around(token, NEIGHBOURS):
            generated, written = self.words_of(each) if each.src_id == token.src_id else ("", "")
            if written:
                matches.append(generated == written or bool(generated and each.name == written))
                on_the_line += matches[-1:] if each.src_line == token.src_line else []
        return sum(matches) >= LEAST_AGREEMENT * len(matches) > 0 and (any(on_the_line) or not on_the_line)

    def name_at(self, token: Token | None, generated: str) -> str | None:
        """What the source calls the word that starts at this token."""
        if not token or (words := self.words_of(token))[0] != generated:
            return None
        return words[1] if words[1] in (token.name, generated) else None

    def function_name(self, name: str, line: int, column: int) -> str:
        """Of the function that starts here. V8 may put its class first, as in `Cart.add`."""
        *owners, own = name.split(".")
        if own and (start := self.token_at(line - 1, column - 1)):
            names = (self.name_at(each, own) for each in self.around(start, MOST_TOKENS_PER_NAME))
            own = next(filter(None, names), None) or self.variable_name(own)
        return ".".join([*map(self.variable_name, owners), own])

    @cached_property
    def uses(self) -> dict[str, list[tuple[int, int]]]:
        uses = defaultdict(list)
        for number, text in enumerate(self.generated):
            for word in () if text.startswith("//#") else VARIABLE.finditer(text):
                uses[word[0]].append((number, word.start()))
        return uses

    def variable_name(self, name: str) -> str:
        """The source's name for a variable or a class, if every use of this one stands for the same."""
        written, uses = set(), self.uses.get(name, [])
        for line, column in uses if len(uses) <= MOST_USES else ():
            token = self.token_at(line, column)
            if token and token.dst_col == column and (found := self.name_at(token, name)):
                written.add(found)
                if found == name or len(written) > 1:
                    return name
        return written.pop() if written else name
