"""Tells the names that stand in the program's source from those that it made up as it ran.

`type("Row_" + tenant, ...)` and `store[token]` put values into names, and no result may show a value.
"""

import builtins
import linecache
import os
import re
import string
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from leakbook.model.contracts import Description
from leakbook.model.results import Frame

DYNAMIC_CLASS, DYNAMIC_FUNCTION, DYNAMIC_WARNING = "<dynamic class>", "<dynamic function>", "Warning"
SOURCE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".jsx", ".tsx")
LARGEST_SOURCE = 50_000_000
"""A larger file is data."""
LETTERS = (string.ascii_letters + string.digits + "_$").encode() + bytes(range(128, 256))
ONLY_WORDS = bytes(byte if byte in LETTERS else ord(" ") for byte in range(256))
NODE_WARNINGS = re.compile(
    r"(MaxListenersExceeded|Experimental|Timeout(Overflow|Negative|NaN)|Unsupported|Security"
    r"|PromiseRejectionHandled|UnhandledPromiseRejection)Warning"
)
RUNTIME_FILES = ("<frozen", "<stdin>", "<python-input", "node:")
"""No source can be read for these, though none of their code is generated."""


def words_in(text: bytes) -> frozenset[str]:
    return frozenset(text.translate(ONLY_WORDS).decode(errors="replace").split())


def words_in_files(paths: Iterable[str]) -> frozenset[str]:
    """Of those that are source files on this machine."""
    files = []
    for path in sorted(set(paths)):
        with suppress(OSError, ValueError):
            if os.path.isabs(path) and path.endswith(SOURCE_SUFFIXES) and os.path.isfile(path):
                status = os.stat(path)
                if status.st_size <= LARGEST_SOURCE:
                    files.append((path, status.st_mtime_ns))
    return read_words(tuple(files))


@lru_cache(maxsize=4)
def read_words(files: tuple[tuple[str, int], ...]) -> frozenset[str]:
    """Every snapshot of a run asks about the same files."""
    words: set[bytes] = set()
    for path, _ in files:
        with suppress(OSError), open(path, "rb") as file:
            words.update(file.read().translate(ONLY_WORDS).split())
    return words_in(b" ".join(words))


def words_in_cells() -> frozenset[str]:
    """A notebook's cells are in no file. linecache has them, with no time of modification."""
    cells = [entry[2] for entry in list(linecache.cache.values()) if len(entry) == 4 and entry[1] is None]
    return words_in("".join(line for cell in cells for line in cell).encode(errors="replace"))


def unwritten(names: Iterable[str], paths: Iterable[str]) -> set[str]:
    """Those of the names that stand neither in these files nor in a notebook's cells."""
    if not (doubtful := set(names)):
        return doubtful
    words = words_in_files(paths) | words_in_cells()
    return {name for name in doubtful if not words.issuperset(identifiers_in(name))}


def identifiers_in(name: str) -> list[str]:
    """Of a generic such as `Page[Order]`, or a private `_Cart__items`. Any other name is taken whole."""
    if generic := re.fullmatch(r"(\w+)\[([\w\[\], ]+)\]", name):
        return re.findall(r"\w+", generic[0])
    private = re.fullmatch(r"_([A-Za-z]\w*?)(__\w*[^\W_]_?)", name)
    return list(private.groups()) if private else [name]


def with_written_warnings(description: Description) -> Description:
    """A category that stands in none of the imported files becomes a plain Warning."""
    categories = {category for category, _, _ in description.warnings}
    theirs = [
        name for name in categories if not hasattr(builtins, name) and not NODE_WARNINGS.fullmatch(name)
    ]
    hidden = unwritten(theirs, map(str, description.files))
    counts: Counter[tuple[str, Frame]] = Counter()
    for category, frame, count in description.warnings:
        counts[DYNAMIC_WARNING if category in hidden else category, frame] += count
    return replace(description, warnings=tuple((*where, count) for where, count in counts.items()))


def written_function(name: str, path: str) -> str:
    """A stack frame's function, if its file spells it. Compiled modules have no file to ask."""
    own_name = re.split(r"[. ]", name)[-1]
    if not own_name or re.fullmatch(r"<\w+>|__\w+__", own_name) or path.startswith(RUNTIME_FILES):
        return name
    lines = linecache.getlines(path)
    is_written = any(own_name in line for line in lines) if lines else not path.startswith("<")
    return name if is_written else DYNAMIC_FUNCTION
