"""Turns a recorded process's holders into leads. It reads only the source that the recording carries."""

import linecache
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from leakbook.model.contracts import HolderReport, Watch
from leakbook.model.path_steps import PathStep, StepKind
from leakbook.model.recording import RecordedProcess
from leakbook.model.results import Stack
from leakbook.runtimes.holders import holder_report
from leakbook.runtimes.sources import Sources, enclosing_function
from leakbook.runtimes.v8.locations import TYPESCRIPT_SUFFIXES

STORING_CALLS = "append|appendleft|add|set|setdefault|insert|extend|update|put|put_nowait|push|unshift|write"
SUBSCRIBING_CALLS = "on|once|addListener|prependListener|addEventListener"
CLASS = re.compile(r"\bclass (\w+)")


@dataclass(frozen=True)
class DecodedHolder:
    path: tuple[str, ...]
    report: HolderReport


@contextmanager
def recorded_sources(process: RecordedProcess, stacks: Sequence[Sequence[Any]]) -> Iterator[Sources]:
    """A file of the same name on this machine may be another version, so it is hidden meanwhile."""
    texts = {file: "" for stack in stacks for _, file, _ in stack} | process.sources
    sources, earlier = Sources(process.roots, process.standard_library), dict(linecache.cache)
    linecache.cache.update(
        {file: (len(text), None, text.splitlines(True), file) for file, text in texts.items()}
    )
    try:
        yield sources
    finally:
        linecache.cache.clear()
        linecache.cache.update(earlier)


def shown_path(labels: Sequence[str], process: RecordedProcess) -> tuple[str, ...]:
    """A script's variable is no attribute of its file."""
    root, *rest = labels
    if process.language != "javascript" or not (root.startswith("/") or root == "a module"):
        return tuple(labels)
    first = [rest.pop(0).removeprefix(".")] if rest else []
    return (Sources(process.roots).place(root)[0], *first, *rest)


def name_in_source(labels: Sequence[str]) -> str:
    steps = (PathStep.of(label) for label in reversed(labels[1:]))
    named = (step.name for step in steps if step.kind is not StepKind.ITEM and not step.name.startswith("["))
    return re.sub(r"^_[A-Za-z]\w*?(?=__\w)", "", next(named, ""))


def inferred_store(record: dict[str, Any], process: RecordedProcess, sources: Sources) -> Stack:
    """The first line that stores into something of its name, in the files around it."""
    name = re.escape(name_in_source(record["path"]))
    index = r"(\[.*\]|\.get\(.*\))"
    patterns = [
        rf"(?<![\w$]){name}{index}?(\.({STORING_CALLS})\(|\s*\+=)|(?<![\w$]){name}\[.*\]\s*(\?\?|\|\|)?=[^=]",
        rf"(?<![\w$]){name}\s*=[^=>].*(?<![\w$]){name}\b",
    ]
    if "._events" in record["path"][-2:-1]:
        patterns = [rf"\.({SUBSCRIBING_CALLS})\(\s*[\"'`]{name}[\"'`]"]
    classes = set(record["classes"])
    declaring = {
        file for file in record["homes"] if classes.intersection(CLASS.findall(process.sources.get(file, "")))
    }
    for pattern in map(re.compile, patterns if name else ()):
        for file in record["homes"]:
            is_other_class = bool(declaring) and file not in declaring
            for number, text in enumerate(process.sources.get(file, "").splitlines(), 1):
                if pattern.search(text) and not (
                    is_other_class and re.search(rf"\b(this|self)\.{name}\b", text)
                ):
                    return (sources.frame(enclosing_function(file, number), file, number),)
    return ()


def decode_holder(record: dict[str, Any], process: RecordedProcess) -> DecodedHolder:
    assert process.language
    method = [record["method"]] if record.get("method") else []
    with recorded_sources(process, [record["stack"], method, *record["threads"]]) as sources:
        stack = sources.stack(written_lines(record["stack"])) or inferred_store(record, process, sources)
        watch = Watch("", (), attribute=name_in_source(record["path"]))
        seen = {**record, "first_entries": 0}
        threads = list(map(sources.stack, record["threads"]))
        others = [file for file in (*record["homes"], *record.get("mentions", ())) if file in process.sources]
        report = holder_report(
            watch, seen, stack, threads, sources, process.language, is_clock_fixed=True, other_files=others
        )
    return DecodedHolder(shown_path(record["path"], process), report)


def allocation_stack(process: RecordedProcess) -> Stack:
    """Of what the sampling profiler saw stay. Only Node.js has one. It gives functions' first lines."""
    places = (process.censuses[-1].get("allocated") or {}).get("stack", ()) if process.censuses else ()
    with recorded_sources(process, [places]) as sources:
        return sources.stack(written_lines(places))


def written_lines(places: Sequence[Sequence[Any]]) -> list[tuple[str, str, int]]:
    """A recorder reads no source maps, and V8's line in a TypeScript file may be one of the compiled code."""
    return [(name, file, 0 if file.endswith(TYPESCRIPT_SUFFIXES) else line) for name, file, line in places]
