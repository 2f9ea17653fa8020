"""Gives each object its constructor's name, and says what part it plays."""

import re

import numpy as np

from leakbook.model.graph import ROOT, Column, Kind, Role
from leakbook.runtimes.v8.dump import NOWHERE, STRING_TYPES, Dump, marked
from leakbook.runtimes.v8.locations import PROBE_FOLDER
from leakbook.runtimes.v8.scripts import Scripts
from leakbook.runtimes.written_names import DYNAMIC_CLASS

ENGINE = Kind("(system)", "builtin")
BY_TYPE = {
    **dict.fromkeys(STRING_TYPES, Kind("string", "builtin")),
    "closure": Kind("function", "function"),
    "regexp": Kind("RegExp", "builtin"),
    "number": Kind("number", "builtin"),
    "symbol": Kind("symbol", "builtin"),
    "bigint": Kind("bigint", "builtin"),
    "code": Kind("(compiled code)", "builtin"),
    "object shape": Kind("(object shape)", "builtin"),
}
"""The names of these nodes are values, or say nothing."""
ENGINE_KINDS = (ENGINE.name, BY_TYPE["code"].name, BY_TYPE["object shape"].name)
"""V8's own bookkeeping, which grows as a program warms up."""
BUILTINS = "Object Array Map Set WeakMap WeakSet WeakRef Promise Generator AsyncGenerator Date Error Proxy"
BUFFERS = re.compile(r"(Shared)?ArrayBuffer|Buffer|DataView|(Big)?(Uint|Int|Float)\d+(Clamped)?Array")
ROLES: dict[str, Role] = {
    **dict.fromkeys(BUILTINS.split(), "builtin"),
    "Timeout": "timer",
    "TimersList": "waiter",
    **dict.fromkeys(("Socket", "TLSSocket"), "socket"),
    **dict.fromkeys(("Memory", "WebAssembly.Memory"), "WebAssembly memory"),
}
UNCONSTRUCTED = re.compile(
    r"(Array|Map|Set|String|RegExp String) Iterator|Iterator Helper|Async|Arguments|global"
    r"|Atomics|JSON|Math|Reflect|(Intl|Temporal|WebAssembly)(\.\w+)?"
)
INTERNALS = {
    "Context": Kind("(closure scope)", "builtin"),
    "JSProxy": Kind("Proxy", "builtin"),
    "PromiseReaction": Kind("(promise reaction)", "builtin"),
    "JSArrayBufferData": Kind("ArrayBuffer data", "buffer"),
}


def kind_called(name: str, own: bool) -> Kind:
    first, _, rest = name.partition(" / ")
    if first == "system":
        return INTERNALS.get(rest.partition(" ")[0], ENGINE)
    if first == "Node":
        return Kind(f"{rest} (native)", "builtin")
    # Chrome puts attributes after an element's name, and an address after a window's.
    if element := re.match(r"(?:Detached )?<[\w-]+", first):
        return Kind(f"{element[0]}>", own=True)
    name = re.split(r" ?[^\w$. :]| \w+:", first)[0] or "Object"
    role = "buffer" if BUFFERS.fullmatch(name) else ROLES.get(name, "")
    return Kind(name, role, own and not role)


def is_built_in(name: str) -> bool:
    """These classes have no constructor that a snapshot would show."""
    return name in ROLES or bool(UNCONSTRUCTED.fullmatch(name))


def read_kinds(dump: Dump, scripts: Scripts) -> tuple[tuple[Kind, ...], Column]:
    numbers: dict[Kind, int] = {}

    def number(kind: Kind) -> int:
        return numbers.setdefault(kind, len(numbers))

    def read_kind(position: int) -> Kind:
        """Generated code or a `Symbol.toStringTag` can give a class any name. Native code has fixed ones."""
        kind = kind_called(dump.strings[position], bool(scripts.own_names[position]))
        is_fixed = is_native_name[position] or kind.name.startswith("(") or is_built_in(kind.name)
        return kind if is_fixed or scripts.is_written_name(kind.name) else Kind(DYNAMIC_CLASS, own=True)

    is_internal = dump.called(*(f"system / {name}" for name in INTERNALS), types=("hidden",))
    named = dump.of_type("object", "native") | is_internal | dump.called_like("Node / ")
    used = np.flatnonzero(marked(len(dump.strings), dump.name[named]))
    is_native_name = marked(len(dump.strings), dump.name[named & ~dump.of_type("object")])
    by_name = np.zeros(len(dump.strings), np.int32)
    by_name[used] = [number(read_kind(position)) for position in used.tolist()]
    # Objects are numbered first, so that a value and not its key stands for an entry.
    kind = np.array([number(BY_TYPE.get(name, ENGINE)) for name in dump.node_types], np.int32)[dump.type]
    kind[named] = by_name[dump.name[named]]

    from_functions = dump.edges_from(scripts.functions)
    is_class_mark = dump.called("system / ClassPositions", types=("hidden", "native"))
    kind[dump.source[from_functions[is_class_mark[dump.target[from_functions]]]]] = number(
        Kind("class", "class")
    )
    modules = np.flatnonzero(dump.called("Module"))
    files = dump.field("filename", kind="property")[modules].tolist()
    is_probe = [file != NOWHERE and PROBE_FOLDER in dump.text(file) for file in files]
    kind[modules[np.array(is_probe, bool)]] = number(Kind("Module", "probe"))
    kind[ROOT] = number(Kind("root"))
    return tuple(numbers), kind
