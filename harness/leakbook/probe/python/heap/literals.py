"""The strings that stand in the program's source. Any other string is a value, and is never shown."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType

from .introspect import file_of, is_standard_file, namespace


class Literals:
    """What the compiled code says about its source.

    It lacks what only a library's top level or a class body names, since that code is dropped once it has
    run. Such a name is doubtful: leakbook looks for it in `files`, outside the measured process.
    """

    def __init__(self, codes: Iterable[CodeType], functions: Iterable[FunctionType]) -> None:
        self.strings: set[str] = set()
        self.generated: set[str] = set()
        """The names in code that `exec` compiled, which a template may have filled with values."""
        self.files = set(filter(None, map(file_of, list(sys.modules))))
        for code in (*codes, *own_module_code()):
            if code.co_filename.endswith(".py") or is_standard_file(code.co_filename):
                self.files.add(code.co_filename)
                self.add(code)
            else:
                self.generated.update(code.co_names)
        if "__main__" in sys.modules and not file_of("__main__"):
            self.add_interactive(functions)

    def add(self, code: CodeType) -> None:
        pending: list[object] = [code]
        while pending:
            constant = pending.pop()
            if type(constant) is str:
                self.strings.add(constant)
            elif type(constant) is CodeType:
                self.strings.update(constant.co_names)
                pending.extend(constant.co_consts)
            elif type(constant) is tuple or type(constant) is frozenset:
                pending.extend(constant)

    def add_interactive(self, functions: Iterable[FunctionType]) -> None:
        """What was typed at a prompt, or given with -c, is source though it is in no file."""
        names = namespace(sys.modules["__main__"])
        for function in functions:
            code = function.__code__
            if function.__globals__ is names and code.co_filename.startswith("<"):
                self.strings.update(code.co_names, code.co_varnames, code.co_freevars, [code.co_name])


def own_module_code() -> Iterator[CodeType]:
    """A module's top-level code is dropped once it has run, so the user's own are loaded again."""
    for module in list(sys.modules.values()):
        loader = namespace(module).get("__loader__") if type(module) is type(sys) else None
        if type(loader) is SourceFileLoader and "-packages" not in loader.path:  # noqa: SIM102
            if not is_standard_file(loader.path):
                with suppress(OSError, SyntaxError):
                    code = loader.get_code(loader.name)
                    yield from [code] if code else []
