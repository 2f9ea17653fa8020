"""The program's code as a snapshot shows it: its scripts, and the names that are written in them."""

from __future__ import annotations

import os
import string
from functools import cached_property, lru_cache

import numpy as np

from leakbook.model.graph import Column
from leakbook.model.results import Origin
from leakbook.runtimes.sources import Sources
from leakbook.runtimes.v8.dump import NOWHERE, Dump, marked
from leakbook.runtimes.v8.locations import PROBE, SUFFIXES, script_path

LARGEST_SOURCE = 50_000_000
LETTERS = (string.ascii_letters + string.digits + "_$").encode()
ONLY_WORDS = bytes(byte if byte in LETTERS else ord(" ") for byte in range(256))


def words_in(text: bytes) -> frozenset[str]:
    return frozenset(text.translate(ONLY_WORDS).decode().split())


@lru_cache(maxsize=4)
def words_in_files(paths: tuple[str, ...]) -> frozenset[str]:
    """A snapshot holds only the start of each script. The rest is on disk, if it was taken here."""
    words: set[str] = set()
    for path in paths:
        readable = os.path.isabs(path) and os.path.isfile(path) and os.access(path, os.R_OK)
        if readable and path.endswith(SUFFIXES) and os.path.getsize(path) <= LARGEST_SOURCE:
            with open(path, "rb") as file:
                words |= words_in(file.read())
    return frozenset(words)


class Scripts:
    def __init__(self, dump: Dump, sources: Sources) -> None:
        self.dump, self.sources = dump, sources
        self.functions = np.flatnonzero(dump.of_type("closure"))
        self.of_function = dump.field("script", "script_or_debug_info")[dump.field("shared")]
        scripts = np.flatnonzero(marked(len(dump) + 1, self.of_function[self.functions])[:-1])
        names = dump.field("name")[scripts].tolist()
        self.paths = {
            script: script_path("" if name == NOWHERE else dump.text(name))
            for script, name in zip(scripts.tolist(), names, strict=True)
        }
        self.places = {path: self.place(path) for path in set(self.paths.values())}

    def place(self, path: str) -> tuple[str, Origin]:
        return (PROBE, "native") if path.endswith(PROBE) else self.sources.place(path)

    def file_of(self, function: int) -> str:
        path = self.paths.get(self.of_function.item(function))
        return self.places[path][0] if path else ""

    @cached_property
    def own_names(self) -> Column:
        """Which strings name a function or class from outside the runtime."""
        own = [script for script, path in self.paths.items() if self.places[path][1] in ("own", "library")]
        functions = self.functions[np.isin(self.of_function[self.functions], own)]
        return marked(len(self.dump.strings), self.dump.name[functions])

    @cached_property
    def literals(self) -> Column:
        """Which strings compiled code spells out."""
        dump = self.dump
        tables = dump.called("(constant pool)", "system / ScopeInfo", types=("code", "hidden", "array"))
        tables |= dump.called("(Read-only roots)", types=("synthetic",))
        held = dump.target[dump.edges_from(np.flatnonzero(tables))]
        return marked(len(dump.strings), dump.name[held[dump.is_string[held]]])

    @cached_property
    def spelled_out(self) -> frozenset[str]:
        return frozenset(map(self.dump.strings.__getitem__, np.flatnonzero(self.literals).tolist()))

    @cached_property
    def words(self) -> frozenset[str]:
        texts = self.dump.field("source")[list(self.paths)]
        starts = " ".join(map(self.dump.text, texts[texts != NOWHERE].tolist()))
        words = words_in_files(tuple(sorted(self.places))) | words_in(starts.encode(errors="replace"))
        return frozenset(word for word in words if not word[0].isdigit())
