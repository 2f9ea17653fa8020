"""Asks the Python probe for samples, snapshots and traces, and decodes its answers."""

from __future__ import annotations

import linecache
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leakbook.model.contracts import Channel, Description, Sighting, Watch
from leakbook.model.results import Frame, Stack
from leakbook.model.run import Table
from leakbook.runtimes.sources import Sources

if TYPE_CHECKING:
    from leakbook.model.graph import HeapGraph


class CPythonInspector:
    """The decoders are imported where they are used: a clean run needs neither memray nor the graph."""

    def __init__(self, channel: Channel, scratch: Path, find_memray: Callable[[str], Path]) -> None:
        self.call = channel.call
        self.scratch = scratch
        self.find_memray = find_memray
        self.capture = scratch / "trace.bin"

    @cached_property
    def interpreter(self) -> dict[str, Any]:
        facts: dict[str, Any] = self.call("interpreter")
        return facts

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.interpreter["path"], self.interpreter["standard_library"])

    def sample(self) -> dict[str, float]:
        readings: dict[str, float] = self.call("sample")
        return readings

    def settle(self) -> None:
        self.call("settle")

    def unsettle(self) -> None:
        self.call("unsettle")

    def load_memray(self) -> None:
        self.call("load_memray", home=str(self.find_memray(self.interpreter["abi"])))

    def start_trace(self, capture: Path, *, every_block: bool = False, native: bool = False) -> None:
        self.capture = capture
        self.load_memray()
        self.call("start_trace", path=str(capture), every_block=every_block, native=native)

    def compare(self, advance: Callable[[], None], *, whole: bool) -> tuple[HeapGraph, HeapGraph, bool]:
        from leakbook.runtimes.cpython.blocks import add_blocks, read_contents
        from leakbook.runtimes.cpython.capture import surviving_blocks
        from leakbook.runtimes.cpython.snapshot import Snapshot

        before, after = self.scratch / "before.heap", self.scratch / "after.heap"
        self.load_memray()  # first, or its modules would show as growth
        self.call("snapshot", path=str(before), whole=whole, keep=False)
        self.start_trace(self.scratch / "trace.bin", every_block=True)
        advance()
        self.call("stop_trace")
        blocks = surviving_blocks(self.capture, self.sources)
        contents = read_contents(blocks, self.call, self.scratch)  # before the walk disturbs them
        with ThreadPoolExecutor(1) as meanwhile:
            first = meanwhile.submit(Snapshot, before, self.sources)
            self.call("snapshot", path=str(after), whole=whole, keep=True)
        snapshot = Snapshot(after, self.sources)
        return first.result().graph, add_blocks(snapshot, blocks, contents), snapshot.left_out

    def follow(
        self, watches: Sequence[Watch], advance: Callable[[], bool]
    ) -> tuple[dict[str, Sighting], list[tuple[Stack, int]]]:
        self.call("watch", watches=[asdict(watch) for watch in watches])
        while not self.call("seen_enough") and advance():
            pass
        seen = self.call("unwatch")
        sightings = {
            name: Sighting(**report | {"stack": self.sources.stack(report["stack"])})
            for name, report in seen["holders"].items()
        }
        return sightings, [(self.sources.stack(stack), count) for stack, count in seen["opened"]]

    def native_stack(self, near: Stack, advance: Callable[[], None]) -> Stack:
        from leakbook.runtimes.cpython.capture import native_stack

        self.start_trace(self.scratch / "native.bin", native=True)
        advance()
        self.call("stop_trace")
        return native_stack(self.capture, near, self.sources)

    def find_assignment(self, name: str, near: Stack) -> Frame | None:
        start = "" if name.startswith(".") else r"(?<![\w.])"
        assigned = rf"{start}{re.escape(name)}\s*(:[^=]+)?\s=[^=]|\bas {re.escape(name)}\b"
        return self.sources.find_line(re.compile(assigned), tuple(map(self.function_start, near)))

    def function_start(self, frame: Frame) -> Frame:
        above = linecache.getlines(self.sources.paths.get(frame.file, ""))[: frame.line]
        starts = [number for number, text in enumerate(above, 1) if f"def {frame.function}(" in text]
        return replace(frame, line=starts[-1]) if starts else frame

    def start_profile(self, capture: Path) -> None:
        self.start_trace(capture)

    def stop_profile(self) -> Table:
        ended = time.time()
        self.call("stop_trace")
        from leakbook.runtimes.cpython.capture import memory_curve

        return memory_curve(self.capture, ended)

    def describe(self) -> Description:
        facts = self.call("describe")
        files = tuple(map(Path, facts["files"]))
        folders = tuple(Path(entry) for entry in self.interpreter["path"] if entry.endswith("-packages"))
        warnings = tuple(
            (category, self.sources.frame("", file, line), count)
            for category, file, line, count in facts["warnings"]
        )
        versions = imported_versions(facts["files"], folders)
        return Description(self.interpreter["name"], versions, files, folders, warnings)


def imported_versions(files: list[str], folders: Sequence[Path]) -> dict[str, str]:
    """The distributions that the run imported a file of."""
    versions = {}
    for folder in folders:
        prefix = f"{folder}/"
        imported = {file.removeprefix(prefix) for file in files if file.startswith(prefix)}
        for record in folder.glob("*.dist-info/RECORD") if imported else ():
            if not imported.isdisjoint(re.findall(r"^[^,\n]+", record.read_text("utf-8"), re.MULTILINE)):
                name, _, version = record.parent.stem.partition("-")
                versions[name] = version
    return dict(sorted(versions.items()))
