"""The program's code as a snapshot shows it: its scripts, and the names that are written in them."""

import re
from functools import cached_property

import numpy as np

from leakbook.model.graph import Column
from leakbook.model.results import Origin
from leakbook.runtimes.sources import Sources
from leakbook.runtimes.v8.dump import NOWHERE, Dump, marked
from leakbook.runtimes.v8.locations import PROBE, PROBE_FOLDER, script_path
from leakbook.runtimes.written_names import words_in, words_in_files

GENERATED = ("", "evalmachine.<anonymous>")
"""The names of the scripts that `eval`, `new Function` and `vm` compile from strings."""


class Scripts:
    """Which script each function comes from, and what is known of the scripts' text.

    A snapshot holds only the start of each script. The rest is on disk if the snapshot was taken here.
    Otherwise, and for Node's own modules, the strings in the compiled code stand in for it.
    """

    def __init__(self, dump: Dump, sources: Sources) -> None:
        self.dump, self.sources = dump, sources
        self.functions = np.flatnonzero(dump.of_type("closure"))
        self.of_function = dump.field("script", "script_or_debug_info")[dump.field("shared")]
        scripts = np.flatnonzero(marked(len(dump) + 1, self.of_function[self.functions])[:-1])
        names = dump.field("name")[scripts].tolist()
        urls = {
            script: "" if name == NOWHERE or not dump.is_string[name] else self.url_of(script, name)
            for script, name in zip(scripts.tolist(), names, strict=True)
        }
        self.paths = {script: script_path(url) for script, url in urls.items()}
        self.generated = [script for script, url in urls.items() if url in GENERATED]
        self.places = {path: self.place(path) for path in set(self.paths.values())}

    def url_of(self, script: int, name: int) -> str:
        """A name that was cut from a longer string, or joined, has no text. The script's own node has it."""
        dump = self.dump
        is_whole = dump.node_types[dump.type[name]] == "string"
        return dump.text(name) if is_whole else dump.text(script).removeprefix("system / Script / ")

    def place(self, path: str) -> tuple[str, Origin]:
        return (PROBE, "native") if PROBE_FOLDER in path else self.sources.place(path)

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
        """Which strings compiled code spells out, or has as the keys of an object literal."""
        dump = self.dump
        pools = dump.called("(constant pool)", "system / ScopeInfo", types=("code", "hidden", "array"))
        constants = dump.target[dump.edges_from(np.flatnonzero(pools))]
        tables = pools | dump.called("(Read-only roots)", types=("synthetic",))
        tables[constants[dump.of_type("array")[constants]]] = True
        held = dump.target[dump.edges_from(np.flatnonzero(tables))]
        strings = held[dump.is_string[held]]
        literals = marked(len(dump.strings), dump.name[strings])
        for position in np.flatnonzero(literals).tolist() if self.generated_words else ():
            literals[position] = not self.is_generated(dump.strings[position])
        return literals

    @cached_property
    def spelled_out(self) -> frozenset[str]:
        return frozenset(map(self.dump.strings.__getitem__, np.flatnonzero(self.literals).tolist()))

    @cached_property
    def words(self) -> frozenset[str]:
        """The identifiers in the scripts' text and in their functions' names, without generated code."""
        is_generated = np.isin(self.of_function[self.functions], self.generated)
        known = self.known_words(list(self.paths.keys() - set(self.generated)), self.functions[~is_generated])
        return frozenset(word for word in words_in_files(self.places) | known if not word[0].isdigit())

    @cached_property
    def generated_words(self) -> frozenset[str]:
        """Those that only generated code has. A template may have filled it with values."""
        is_generated = np.isin(self.of_function[self.functions], self.generated)
        known = self.known_words(self.generated, self.functions[is_generated])
        return frozenset(word for word in known - self.words if not word.isdecimal())

    def known_words(self, scripts: list[int], functions: Column) -> frozenset[str]:
        dump = self.dump
        nodes = np.concatenate([self.text_of(scripts), functions, dump.field("shared")[functions]])
        texts = map(dump.strings.__getitem__, np.unique(dump.name[nodes[nodes != NOWHERE]]).tolist())
        return words_in(" ".join(texts).encode(errors="replace"))

    def text_of(self, scripts: list[int]) -> Column:
        """Their strings. Source that was put together at run time is still a tree of pieces."""
        dump = self.dump
        halves, is_joined = [dump.field("first"), dump.field("second")], dump.of_type("concatenated string")
        seen = np.zeros(len(dump), bool)
        level = dump.field("source")[scripts]
        while len(level := np.unique(level[(level != NOWHERE) & ~seen[level]])):
            seen[level] = True
            joined = level[is_joined[level]]
            level = np.concatenate([half[joined] for half in halves])
        return np.flatnonzero(seen & ~is_joined)

    def is_generated(self, text: str) -> bool:
        return not self.generated_words.isdisjoint(words_in(text.encode(errors="replace")))

    def is_written_name(self, name: str) -> bool:
        """Of a class or a function. V8 names an anonymous one by where it was put, as in `exports.Cart`."""
        return all(part in self.words for part in re.split("[. ]", name)) or name in self.spelled_out
