"""Allocation stacks. V8's profiler names only functions, so each line is read from the function's source."""

import json
import linecache
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from leakbook.model.graph import ROOT, Column, HeapGraph, Kind, lookup
from leakbook.model.results import Frame, Stack
from leakbook.runtimes.v8.dump import Dump
from leakbook.runtimes.v8.locations import NO_FILE, PROBE_FOLDER, script_path
from leakbook.runtimes.v8.mapped_sources import MappedSources

LONGEST_FUNCTION = 2000
LITERALS = {
    "function": r"=>|\bfunction\b|\.bind\(",
    "Object": r"(?:[=(,:\[?]|return)\s*\{",
    "Array": r"(?:[=(,:\[?]|return)\s*\[|\bArray\b",
    "string": r"\+=|`|[\"'] ?\+|\+ ?[\"']",
    "Promise": r"\bPromise\b|\.then\(|\bawait\b",
    "(promise reaction)": r"\.(?:then|catch|finally|race|any)\(|\bawait\b",
}
ALIASES = {"addListener": "on|addListener"}
ANY_CALL = r"[\w$\])]\("
UNNAMED_FUNCTION = r"=>|\bfunction\s*\("


def making(kind: Kind) -> str:
    return LITERALS.get(kind.name) or rf"\bnew\s+[\w$.]*{re.escape(kind.name)}\b"


@cache
def calling(function: str) -> str:
    name = re.split(r"[. ]", function)[-1]
    return rf"(?<![\w$])(?:{ALIASES.get(name) or re.escape(name)})\s*(?:\?\.)?[(<`]" if name else ANY_CALL


def passing(timer_label: str) -> str:
    """What shows the timer's callback in a line."""
    name = timer_label.split()[1]
    return UNNAMED_FUNCTION if name == "callback" else rf"(?<![\w$]){re.escape(name)}(?![\w$])"


def indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def body(path: str, line: int, column: int) -> Iterator[tuple[int, str]]:
    """The lines of the function whose parameters start here, as far as its indentation shows them."""
    lines = linecache.getlines(path)[line - 1 : line + LONGEST_FUNCTION]
    if not lines:
        return
    yield line, re.sub(r"^.*?(?:=>|\)\s*\{)", "", lines[0][max(column - 1, 0) :][:1000], count=1)
    outer = indent(lines[0])
    for number, text in enumerate(lines[1:], line + 1):
        code = text.strip()
        if code and indent(text) <= outer and not re.match(r"[)}].*\{$", code):
            return
        if not code.startswith(("//", "/*", "*")):
            yield number, code[:1000]


class Allocations:
    def __init__(self, dump: Dump, sources: MappedSources) -> None:
        self.sources = sources
        self.frame, self.body = cache(self.read_frame), cache(lambda *start: list(body(*start)))
        (function_fields, node_fields), (functions, tree) = (
            dump.trace_fields,
            map(json.loads, dump.trace_text),
        )
        name, script, line, column = (
            functions[function_fields.index(field) :: len(function_fields)]
            for field in ("name", "script_name", "line", "column")
        )
        names, paths = (
            [dump.strings[each] for each in name],
            [script_path(dump.strings[each]) for each in script],
        )
        self.functions = list(zip(names, paths, line, column, strict=True))

        self.calls: dict[int, tuple[int, int]] = {}
        """For each node of the tree, its function and its caller's node."""
        columns = [node_fields.index(field) for field in ("id", "function_info_index", "children")]
        pending = [(0, tree)]
        while pending:
            caller, flat = pending.pop()
            for node, function, children in zip(
                *(flat[at :: len(node_fields)] for at in columns), strict=True
            ):
                self.calls[node] = function, caller
                pending.append((node, children))

    def read_frame(self, function: int, sign: str, detail: str) -> Frame:
        """The function's first line that shows the sign, with the detail if one does. Else its first call."""
        start = self.sources.locate(*self.functions[function])
        lines = self.body(start.path, start.line, start.column)
        found = (
            number
            for patterns in ((sign, detail), (sign,), (ANY_CALL,))
            for number, text in lines
            if all(re.search(pattern, text) for pattern in patterns)
        )
        return replace(self.sources.frame_at(replace(start, line=next(found, start.line))), inferred=True)

    def stack(self, node: int, kind: Kind, detail: str) -> Stack:
        frames: list[Frame] = []
        sign = making(kind)
        while node in self.calls:
            function, node = self.calls[node]
            name, path, _, _ = self.functions[function]
            if PROBE_FOLDER in path:  # what it asked of the runtime is none of the program's doing
                return tuple(frames) if any(frame.origin != "runtime" for frame in frames) else ()
            if path != NO_FILE:
                frames.append(self.frame(function, sign, detail))
                name = self.sources.locate(*self.functions[function]).function
            if path != NO_FILE or re.fullmatch(r"[\w.]+", name):
                sign = calling(name) + ("" if frames else f"|{sign}")
        return tuple(frames)


def what_was_made(graph: HeapGraph) -> tuple[list[tuple[Kind, str]], Column]:
    """Kinds with a detail, and each node's. Timers go by callback, as one function may start several."""
    made, numbers = [(kind, "") for kind in graph.kinds], graph.kind.astype(np.int64)
    roots = np.flatnonzero(graph.source == ROOT)
    for label, text in enumerate(graph.labels):
        if text.startswith("timer ") and len(timers := graph.target[roots[graph.label[roots] == label]]):
            numbers[timers] = len(made)
            made.append((graph.kind_of(int(timers[0])), passing(text)))
    return made, numbers


def with_allocations(graph: HeapGraph, dump: Dump, sources: MappedSources) -> HeapGraph:
    traced = np.flatnonzero(dump.trace)
    nodes = lookup(graph.address, dump.id[traced])
    traced, nodes = traced[nodes >= 0], nodes[nodes >= 0]
    if not len(nodes):
        return graph
    allocations, (made, which) = Allocations(dump, sources), what_was_made(graph)
    sites, site = np.unique(dump.trace[traced].astype(np.int64) << 32 | which[nodes], return_inverse=True)
    numbers: dict[Stack, int] = {(): -1}
    stacks = (allocations.stack(each >> 32, *made[each & 0xFFFFFFFF]) for each in sites.tolist())
    stack, size = graph.stack.copy(), graph.traced.copy()
    stack[nodes] = np.array([numbers.setdefault(each, len(numbers) - 1) for each in stacks])[site]
    size[nodes] = graph.size[nodes]
    return replace(graph, stacks=tuple(numbers)[1:], stack=stack, traced=size)
