"""Asks the Python probe for samples, snapshots and traces, and decodes its answers."""

import linecache
import re
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from leakbook.model.contracts import (
    Channel,
    CodeOrigins,
    Description,
    SnapshotPair,
    StoreTrace,
    Survivor,
    Watch,
)
from leakbook.model.results import Frame, Stack
from leakbook.model.samples import Table
from leakbook.runtimes.holders import holder_report
from leakbook.runtimes.inspector import ProbeInspector
from leakbook.runtimes.sources import Sources, enclosing_function
from leakbook.runtimes.written_names import with_written_warnings

TRACE_BYTES = 48
"""What malloc spends on each block that tracemalloc notes, beyond what tracemalloc owns up to."""
CURVE_TICK_SECONDS = 0.012
"""memray notes the heap every 5 ms. After this long at rest, it has noted the collected heap."""


class CPythonInspector(ProbeInspector):
    """The decoders are imported where they are used: a clean run needs neither memray nor the graph."""

    def __init__(self, channel: Channel, scratch: Path, find_memray: Callable[[str], Path]) -> None:
        super().__init__(channel, scratch)
        self.find_memray = find_memray
        self.capture = scratch / "trace.bin"
        self.whole = self.traced = False
        self.rests: list[tuple[float, float]] = []

    @cached_property
    def interpreter(self) -> dict[str, Any]:
        facts: dict[str, Any] = self.call("interpreter")
        return facts

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.interpreter["path"], self.interpreter["standard_library"])

    def sample(self) -> dict[str, float]:
        return self.readings("sample")

    def freeze(self) -> None:
        self.settle()

    def unsettle(self) -> None:
        self.call("unsettle")

    def load_memray(self) -> None:
        self.call("load_memray", home=str(self.find_memray(self.interpreter["abi"])))

    def start_trace(self, capture: Path, **options: bool) -> None:
        self.capture = capture
        self.load_memray()
        self.call("start_trace", path=str(capture), **options)

    def start_rehearsal(self) -> bool:
        return bool(self.call("start_rehearsal"))

    def start_comparison(self, *, whole: bool, traced: bool) -> None:
        self.whole, self.traced = whole, traced
        if traced:
            self.load_memray()  # first, or its modules would show as growth
        self.call("snapshot", path=str(self.scratch / "before.heap"), whole=whole, last=False)
        if traced:
            self.start_trace(self.scratch / "trace.bin", every_block=True)

    def stop_comparison(self) -> SnapshotPair:
        from leakbook.runtimes.cpython.blocks import add_blocks, read_contents
        from leakbook.runtimes.cpython.capture import surviving_blocks
        from leakbook.runtimes.cpython.snapshot import Snapshot

        blocks = None
        if self.traced:
            self.call("stop_trace")
            # In a fork of a traced process, memray may write stacks that it cannot read back.
            with suppress(RuntimeError):
                blocks = surviving_blocks(
                    self.capture,
                    self.sources,
                    has_pymalloc=self.interpreter["pymalloc"],
                    surcharge=TRACE_BYTES * self.interpreter["meter"].endswith("and tracemalloc"),
                )
        if blocks is not None:
            contents = read_contents(blocks, self.call, self.scratch)  # before the walk disturbs them
        with ThreadPoolExecutor(1) as meanwhile:
            before = meanwhile.submit(Snapshot, self.scratch / "before.heap", self.sources)
            self.call("snapshot", path=str(self.scratch / "after.heap"), whole=self.whole, last=True)
        after = Snapshot(self.scratch / "after.heap", self.sources)
        graph = (
            add_blocks(after, blocks, contents, self.interpreter["object_header"])
            if blocks is not None
            else after.graph
        )
        return SnapshotPair(before.result().graph, graph, after.left_out, after.left_out_packages)

    def watch(self, watches: Sequence[Watch]) -> None:
        self.call("watch", watches=list(map(asdict, watches)))

    def stop_store_trace(self) -> StoreTrace:
        seen = self.call(
            "stop_tracing_stores", attributes={each.name: each.attribute for each in self.traced_watches}
        )
        sources, threads = self.sources, list(map(self.sources.stack, seen["threads"]))
        holders = {}
        for watch in self.traced_watches:
            if facts := seen["holders"].get(watch.name):
                stack, others = sources.stack(facts["stack"]), seen["mentions"].get(watch.name, ())
                report = holder_report(watch, facts, stack, threads, sources, "python", other_files=others)
                stores = tuple((sources.stack(stack), count) for stack, count in facts["stores"])
                holders[watch.name] = replace(report, stores=stores)
        return StoreTrace(holders, [(sources.stack(stack), count) for stack, count in seen["opened"]])

    def native_stack(self, near: Stack, advance: Callable[[], None]) -> Stack:
        from leakbook.runtimes.cpython.capture import native_stack

        self.start_trace(self.scratch / "native.bin", native=True)
        advance()
        self.call("stop_trace")
        return native_stack(self.capture, near, self.sources)

    def foreign_stack(self, advance: Callable[[], None]) -> Stack:
        if not self.call("trace_foreign_threads"):
            return ()
        advance()
        places = self.call("stop_tracing_foreign_threads")
        return self.sources.stack((enclosing_function(path, line), path, line) for path, line in places)

    def addon_stack(self, advance: Callable[[], None]) -> Stack:
        """memray has already seen what an extension allocates."""
        return ()

    def labelled_survivors(self, advance: Callable[[], None]) -> list[Survivor]:
        from leakbook.runtimes.cpython.capture import labelled_survivors

        self.start_trace(self.scratch / "lasting.bin", small_objects=True)
        advance()
        self.call("stop_trace")
        return labelled_survivors(self.capture, self.sources)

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

    def mark_profile(self) -> None:
        self.call("collect")
        collected = time.time()
        time.sleep(CURVE_TICK_SECONDS)
        self.rests.append((collected, time.time()))

    def stop_profile(self) -> Table:
        self.call("stop_trace")
        from leakbook.runtimes.cpython.capture import memory_curve

        return memory_curve(self.capture, self.rests)

    def describe(self) -> Description:
        facts = self.call("describe")
        files = tuple(map(Path, facts["files"]))
        folders = tuple(Path(entry) for entry in self.interpreter["path"] if entry.endswith("-packages"))
        warnings = tuple(
            (category, self.sources.frame("", file, line), count)
            for category, file, line, count in facts["warnings"]
        )
        versions, packages = imported_packages(facts["files"], folders)
        origins = CodeOrigins(packages, sys.stdlib_module_names, "{}", "--python VERSION")
        return with_written_warnings(
            Description(
                self.interpreter["name"],
                versions,
                files,
                folders,
                warnings,
                origins=origins,
                meter=self.interpreter["meter"],
            )
        )


def imported_packages(files: list[str], folders: Sequence[Path]) -> tuple[dict[str, str], dict[str, str]]:
    """The version of each distribution that the run imported a file of, and the distribution of each file."""
    versions, packages = {}, dict[str, str]()
    for folder in folders:
        prefix = f"{folder}/"
        imported = {file.removeprefix(prefix) for file in files if file.startswith(prefix)}
        for record in folder.glob("*.dist-info/RECORD") if imported else ():
            if own := imported.intersection(re.findall(r"^[^,\n]+", record.read_text("utf-8"), re.MULTILINE)):
                name, _, version = record.parent.stem.partition("-")
                versions[name] = version
                packages |= dict.fromkeys(own, name)
    return dict(sorted(versions.items())), packages
