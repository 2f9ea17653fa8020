"""The strings that stand in the program's source. Any other string is a value, and is never shown."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import CodeType

from .introspect import is_standard_file, namespace


def own_module_code() -> Iterable[CodeType]:
    """A module's top-level code is dropped once it has run."""
    for module in list(sys.modules.values()):
        loader = namespace(module).get("__loader__") if type(module) is type(sys) else None
        if type(loader) is SourceFileLoader and "-packages" not in loader.path:  # noqa: SIM102
            if not is_standard_file(loader.path):
                with suppress(OSError, SyntaxError):
                    code = loader.get_code(loader.name)
                    yield from [code] if code else []


def source_strings(codes: Iterable[CodeType]) -> set[str]:
    strings: set[str] = set()
    pending: list[object] = [*codes, *own_module_code()]
    while pending:
        constant = pending.pop()
        if type(constant) is str:
            strings.add(constant)
        elif type(constant) is CodeType:
            strings.update(constant.co_names)
            if constant.co_filename.endswith(".py") or is_standard_file(constant.co_filename):
                pending.extend(constant.co_consts)
        elif type(constant) is tuple or type(constant) is frozenset:
            pending.extend(constant)
    return strings
