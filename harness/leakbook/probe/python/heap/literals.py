"""The strings that stand in the program's source. Any other string is a value, and is never shown."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from itertools import chain, compress, repeat
from operator import attrgetter, is_, not_
from types import CodeType, FunctionType
from typing import Any

from .introspect import file_of, is_standard_file, namespace


class Literals:
    """What the compiled code says about its source. One serves both snapshots of a pair.

    It lacks what only a library's top level or a class body names, since that code is dropped once it has
    run. Such a name is doubtful: leakbook looks for it in `files`, outside the measured process.
    """

    def __init__(self) -> None:
        self.strings: set[str] = set()
        self.files: set[str] = set()
        self.inert_generated: set[str] = set()
        """What `add_code` gave for the functions that the pair leaves out."""
        self.loaded: set[str] = set()
        """The user's own modules whose top level has been read."""

    def add_modules(self) -> None:
        """A module's top-level code is dropped once it has run, so the user's own are loaded again."""
        self.files.update(filter(None, map(file_of, list(sys.modules))))
        for loader in own_loaders():
            if loader.path not in self.loaded:
                self.loaded.add(loader.path)
                with suppress(OSError, SyntaxError):
                    self.add([loader.get_code(loader.name)])

    def add_code(self, codes: list[CodeType]) -> set[str]:
        """Gives the names in code that `exec` compiled, which a template may have filled with values."""
        names = list(map(attrgetter("co_filename"), codes))
        sources = {name for name in set(names) if name.endswith(".py") or is_standard_file(name)}
        is_source = list(map(sources.__contains__, names))
        self.files |= sources
        self.add(list(compress(codes, is_source)))
        return set(chain(*map(attrgetter("co_names"), compress(codes, map(not_, is_source)))))

    def add(self, constants: list[Any]) -> None:
        """A level of nesting at a time, so that the loops run in C."""
        while constants:
            kinds = list(map(type, constants))
            strings, codes, tuples, sets = (
                list(compress(constants, map(is_, kinds, repeat(kind))))
                for kind in (str, CodeType, tuple, frozenset)
            )
            self.strings.update(strings, *map(attrgetter("co_names"), codes))
            constants = list(chain(*map(attrgetter("co_consts"), codes), *tuples, *sets))

    def add_interactive(self, functions: Iterable[FunctionType]) -> None:
        """What was typed at a prompt, or given with -c, is source though it is in no file."""
        if "__main__" not in sys.modules or file_of("__main__"):
            return
        names = namespace(sys.modules["__main__"])
        for function in functions:
            code = function.__code__
            if function.__globals__ is names and code.co_filename.startswith("<"):
                self.strings.update(code.co_names, code.co_varnames, code.co_freevars, [code.co_name])


def own_loaders() -> Iterator[SourceFileLoader]:
    for module in list(sys.modules.values()):
        loader = namespace(module).get("__loader__") if type(module) is type(sys) else None
        if type(loader) is SourceFileLoader and "-packages" not in loader.path:  # noqa: SIM102
            if not is_standard_file(loader.path):
                yield loader
