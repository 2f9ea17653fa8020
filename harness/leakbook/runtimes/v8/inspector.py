"""Asks the Node probe for samples, snapshots and traces, and decodes its answers."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leakbook.model.contracts import Channel, CodeOrigins, Description, SnapshotPair, StoreTrace, Watch
from leakbook.model.results import Frame, Stack
from leakbook.model.samples import Table
from leakbook.runtimes.holders import holder_report
from leakbook.runtimes.inspector import ProbeInspector
from leakbook.runtimes.v8.locations import PACKAGES, PROBE_FOLDER, packages_of, script_path, versions_of
from leakbook.runtimes.v8.mapped_sources import MappedSources
from leakbook.runtimes.v8.profiles import save_stacks
from leakbook.runtimes.written_names import with_written_warnings

if TYPE_CHECKING:
    from leakbook.model.graph import HeapGraph

MOST_CONTAINERS = 8
"""Of one watch. The probe walks the whole heap to find each."""
FEWEST_ENTRIES = 8
"""A property that holds fewer may be the head of a chain, whose length says nothing."""


SUBSCRIBING = ("on", "once", "addListener", "_addListener", "prependListener", "addEventListener")
REHEARSALS = 40
"""V8 sets memory aside for a function once it has run a few times. The probe's own must not count."""
OUTSIDE_NOISE = 1 << 20
"""Resident memory outside V8's heap wanders by this much as the collector touches and returns pages."""


class V8Inspector(ProbeInspector):
    """The decoders are imported where they are used: a clean run does not need the graph."""

    def __init__(self, channel: Channel, scratch: Path, roots: Iterable[Path]) -> None:
        super().__init__(channel, scratch)
        self.sources = MappedSources(map(str, roots))
        self.outside = 0.0
        self.rehearsals = REHEARSALS
        self.tracked: HeapGraph | None = None
        """The last snapshot, for as long as V8 keeps its ids."""
        self.first: Future[HeapGraph] = Future()

    def sample(self) -> dict[str, float]:
        self.stop_tracking()
        while self.rehearsals:
            self.call("rehearse")
            self.rehearsals -= 1
        readings = self.readings("sample")
        if abs(readings["outside"] - self.outside) > OUTSIDE_NOISE:
            self.outside = readings["outside"]
        return readings | {"outside": self.outside}

    def freeze(self) -> None:
        """V8 sets nothing aside."""

    def unsettle(self) -> None:
        """So there is nothing to bring back."""

    def stop_tracking(self) -> None:
        if self.tracked is not None:
            self.call("stop_tracking")
            self.tracked = None

    def start_comparison(self, *, whole: bool, traced: bool) -> None:
        self.stop_tracking()
        self.read_scripts()
        self.call("snapshot", path=str(before := self.scratch / "before.heapsnapshot"))
        meanwhile = ThreadPoolExecutor(1)
        self.first = meanwhile.submit(self.decode, before)
        meanwhile.shutdown(wait=False)
        if traced:
            self.call("start_tracking")

    def stop_comparison(self) -> SnapshotPair:
        self.call("snapshot", path=str(after := self.scratch / "after.heapsnapshot"))
        before = self.first.result()
        self.read_scripts()
        self.tracked = self.decode(after)
        return SnapshotPair(before, self.tracked)

    def read_scripts(self) -> None:
        """Before any of V8's lines is read, since a step may have loaded more code."""
        self.sources.add_scripts(self.call("scripts"))

    def decode(self, path: Path) -> HeapGraph:
        from leakbook.runtimes.v8.allocations import with_allocations
        from leakbook.runtimes.v8.parsing import parse
        from leakbook.runtimes.v8.snapshot import build_graph

        dump = parse(path)
        path.unlink()
        return with_allocations(build_graph(dump, self.sources), dump, self.sources)

    def watch(self, watches: Sequence[Watch]) -> None:
        self.call("watch", wanted=list(filter(None, map(self.request_for, watches))))
        self.stop_tracking()

    def stop_store_trace(self) -> StoreTrace:
        seen, holders = self.call("stop_tracing_stores"), {}
        self.read_scripts()
        for watch in self.traced_watches:
            if facts := seen["holders"].get(watch.name):
                stores = self.stacks(facts["stacks"])
                stack = stores[0][0] if stores else ()
                report = holder_report(watch, facts, stack, (), self.sources, "javascript")
                holders[watch.name] = replace(report, stack=past_emitter(stack), stores=tuple(stores))
        return StoreTrace(holders, self.stacks(seen["opened"]))

    def request_for(self, watch: Watch) -> dict[str, Any] | None:
        """None for what JavaScript cannot reach: a scope's variable, a private field, V8's own objects."""
        graph = self.tracked
        assert graph is not None
        if not watch.addresses:
            return None
        node, owner = graph.address.searchsorted([watch.addresses[0], watch.owner or 0]).tolist()
        if graph.kind_of(node).name.startswith("(") or not re.fullmatch(r"(\.[\w$]+)?", watch.label or ""):
            return None
        if watch.label:
            held = graph.target[(graph.source == node) & (graph.label == graph.labels.index(watch.label))]
            has_length = any(
                graph.entries[each] >= FEWEST_ENTRIES or graph.kind_of(each).name == "string" for each in held
            )
        else:
            has_length = graph.entries[node] > 0 and not watch.links
        return {
            "name": watch.name,
            "addresses": watch.addresses[:MOST_CONTAINERS],
            "property": watch.label and watch.label.removeprefix("."),
            "measured": bool(has_length),
            "links": [label.removeprefix(".") for label in watch.links],
            "owner": watch.owner if graph.kind_of(owner).own else None,
        }

    def stacks(self, stores: list[list[list[Any]]]) -> list[tuple[Stack, int]]:
        """Of the stores whose entries are still there, the commonest first."""
        return Counter(map(self.sources.stack_of, stores)).most_common()

    def native_stack(self, near: Stack, advance: Callable[[], None]) -> Stack:
        """V8's profiler has no native frames."""
        return near

    def addon_stack(self, advance: Callable[[], None]) -> Stack:
        """Of the commonest call. Between two addons, nothing tells which one leaks."""
        if not self.call("trace_addons"):
            return ()
        advance()
        calls = self.call("stop_tracing_addons")
        self.read_scripts()
        if len({call["file"] for call in calls}) != 1:
            return ()
        name = Counter(call["name"] for call in calls).most_common(1)[0][0]
        stack = self.stacks([call["stack"] for call in calls if call["name"] == name])[0][0]
        return (Frame(Path(calls[0]["file"]).name, 0, name, origin="native", inferred=True), *stack)

    def foreign_stack(self, advance: Callable[[], None]) -> Stack:
        """JavaScript runs only on threads that have a probe."""
        return ()

    def find_assignment(self, name: str, near: Stack) -> Frame | None:
        if near and near[0].origin == "runtime":  # the runtime assigns it too, so its caller is the line
            return None
        name = name.removeprefix("closure ")
        start = "" if name.startswith(".") else r"(?<![\w$.])(?<!let )(?<!var )(?<!const )"
        return self.sources.find_line(re.compile(rf"{start}{re.escape(name)}\s*\+?=[^=>]"), near)

    def start_profile(self, capture: Path) -> None:
        self.stop_tracking()
        self.capture = capture.with_suffix(".heapprofile")
        self.call("start_profile")

    def mark_profile(self) -> None:
        self.call("mark_profile")

    def stop_profile(self) -> Table:
        seconds, heap, rss = map(list, zip(*self.call("stop_profile", path=str(self.capture)), strict=True))
        self.read_scripts()
        save_stacks(self.capture, self.sources)
        return {"seconds": [each - seconds[0] for each in seconds], "heap": heap, "rss": rss}

    def describe(self) -> Description:
        facts = self.call("describe")
        if facts["warnings"]:
            self.read_scripts()
        warnings = tuple(
            (category, self.sources.stack_of([("", *site)])[0], count)
            for category, *site, count in facts["warnings"]
        )
        # A bundle's own sources are inputs too, and say which packages it was made from.
        mapped = filter(os.path.isfile, self.sources.paths.values())
        paths = map(Path, dict.fromkeys([*map(script_path, facts["scripts"]), *mapped]))
        files = tuple(path for path in paths if path.is_absolute() and PROBE_FOLDER not in str(path))
        packages = packages_of(files)
        folders = {
            next(each for each in folder.parents if each.name == PACKAGES)
            for folder in packages
            if PACKAGES in folder.parts
        }
        owners = {
            self.sources.place(str(file))[0]: name for file in files for name in packages_of([file]).values()
        }
        runtime, versions = f"node {facts['version']}", versions_of(packages)
        built_in = frozenset(each for each in facts["scripts"] if each.startswith("node:"))
        origins = CodeOrigins(owners, built_in, "{}@latest", 'node = "VERSION"')
        return with_written_warnings(
            Description(runtime, versions, files, tuple(sorted(folders)), warnings, origins=origins)
        )


def past_emitter(stack: Stack) -> Stack:
    """A package's event emitter is as general as Node's own, so its caller is the line that matters."""
    inside = list(takewhile(lambda frame: frame.origin == "library" and frame.function in SUBSCRIBING, stack))
    return stack[len(inside) :] or stack
