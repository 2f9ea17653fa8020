"""Asks the Node probe for samples, snapshots and traces, and decodes its answers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leakbook.model.contracts import Channel, Description, Sighting, Watch
from leakbook.model.results import Frame, Stack
from leakbook.model.run import Table
from leakbook.runtimes.sources import Sources
from leakbook.runtimes.v8.bounds import declared_bound, evicts_at
from leakbook.runtimes.v8.locations import PACKAGES, PROBE, packages_of, script_path, versions_of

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


class V8Inspector:
    """The decoders are imported where they are used: a clean run does not need the graph."""

    def __init__(self, channel: Channel, scratch: Path, roots: Iterable[Path]) -> None:
        self.call, self.scratch = channel.call, scratch
        self.sources = Sources(map(str, roots))
        self.outside = 0.0
        self.rehearsals = REHEARSALS
        self.tracked: HeapGraph | None = None
        """The last snapshot, for as long as V8 keeps its ids."""

    def sample(self) -> dict[str, float]:
        self.stop_tracking()
        while self.rehearsals:
            self.call("rehearse")
            self.rehearsals -= 1
        readings = {name: value for name, value in self.call("sample").items() if value is not None}
        if abs(readings["outside"] - self.outside) > OUTSIDE_NOISE:
            self.outside = readings["outside"]
        return readings | {"outside": self.outside}

    def settle(self) -> None:
        self.call("settle")

    def unsettle(self) -> None:
        """V8 sets nothing aside."""

    def stop_tracking(self) -> None:
        if self.tracked is not None:
            self.call("stop_tracking")
            self.tracked = None

    def compare(self, advance: Callable[[], None], *, whole: bool) -> tuple[HeapGraph, HeapGraph, bool]:
        before, after = self.scratch / "before.heapsnapshot", self.scratch / "after.heapsnapshot"
        self.stop_tracking()
        self.call("snapshot", path=str(before))
        with ThreadPoolExecutor(1) as meanwhile:
            first = meanwhile.submit(self.decode, before)
            self.call("start_tracking")
            advance()
            self.call("snapshot", path=str(after))
        self.tracked = self.decode(after)
        return first.result(), self.tracked, False

    def decode(self, path: Path) -> HeapGraph:
        from leakbook.runtimes.v8.allocations import with_allocations
        from leakbook.runtimes.v8.parsing import parse
        from leakbook.runtimes.v8.snapshot import build_graph

        dump = parse(path)
        path.unlink()
        return with_allocations(build_graph(dump, self.sources), dump, self.sources)

    def follow(
        self, watches: Sequence[Watch], advance: Callable[[], bool]
    ) -> tuple[dict[str, Sighting], list[tuple[Stack, int]]]:
        self.call("watch", wanted=list(filter(None, map(self.request_for, watches))))
        self.stop_tracking()
        while not self.call("seen_enough") and advance():
            pass
        seen = self.call("unwatch")
        opened = self.stacks(seen.pop("fds", {"stacks": []}))
        return {
            each.name: self.sighting(each, seen[each.name]) for each in watches if each.name in seen
        }, opened

    def request_for(self, watch: Watch) -> dict[str, Any] | None:
        """None for what JavaScript cannot reach: a scope's variable, a private field, V8's own objects."""
        graph = self.tracked
        assert graph is not None
        if not watch.addresses:
            return {"name": watch.name, "addresses": []}
        node, owner = graph.address.searchsorted([watch.addresses[0], watch.owner or 0]).tolist()
        if graph.kind_of(node).name.startswith("(") or not re.fullmatch(r"(\.[\w$]+)?", watch.label or ""):
            return None
        if watch.label:
            held = graph.target[(graph.source == node) & (graph.label == graph.labels.index(watch.label))]
            has_length = any(
                graph.entries[each] >= FEWEST_ENTRIES or graph.kind_of(each).name == "string" for each in held
            )
        else:
            has_length = graph.entries[node] > 0
        return {
            "name": watch.name,
            "addresses": watch.addresses[:MOST_CONTAINERS],
            "property": watch.label and watch.label.removeprefix("."),
            "measured": bool(has_length) and len(watch.addresses) <= MOST_CONTAINERS,
            "owner": watch.owner if graph.kind_of(owner).own else None,
        }

    def stacks(self, report: dict[str, Any]) -> list[tuple[Stack, int]]:
        """Of the stores whose entries are still there, the commonest first."""
        stacks = (
            self.sources.stack((function, script_path(url), line) for function, url, line in stack)
            for stack in report["stacks"]
        )
        return Counter(stacks).most_common()

    def sighting(self, watch: Watch, report: dict[str, Any]) -> Sighting:
        stack = next((stack for stack, _ in self.stacks(report)), ())
        fields = report.get("fields", {})
        declared = declared_bound(fields) if report.get("is_collection") else None
        evicting = evicts_at(self.sources.paths[stack[0].file], watch.attribute, fields) if stack else None
        return Sighting(
            past_emitter(stack), report["entries"], declared or evicting, bound_declared=bool(declared)
        )

    def native_stack(self, near: Stack, advance: Callable[[], None]) -> Stack:
        """V8's profiler has no native frames."""
        return near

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

    def stop_profile(self) -> Table:
        seconds, heap, rss = map(list, zip(*self.call("stop_profile", path=str(self.capture)), strict=True))
        return {"seconds": [each - seconds[0] for each in seconds], "heap": heap, "rss": rss}

    def describe(self) -> Description:
        facts = self.call("describe")
        paths = map(Path, dict.fromkeys(map(script_path, facts["scripts"])))
        files = tuple(path for path in paths if path.is_absolute() and path.name != PROBE)
        packages = packages_of(files)
        folders = {
            next(each for each in folder.parents if each.name == PACKAGES)
            for folder in packages
            if PACKAGES in folder.parts
        }
        warnings = tuple(
            (category, self.sources.frame("", script_path(url), line), count)
            for category, url, line, count in facts["warnings"]
        )
        return Description(
            f"node {facts['version']}", versions_of(packages), files, tuple(sorted(folders)), warnings
        )


def past_emitter(stack: Stack) -> Stack:
    """A package's event emitter is as general as Node's own, so its caller is the line that matters."""
    inside = list(takewhile(lambda frame: frame.origin == "library" and frame.function in SUBSCRIBING, stack))
    return stack[len(inside) :] or stack
