"""Saved heaps, and the questions that can be put to them."""

import difflib
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

from leakbook.analysis.heap import paths
from leakbook.analysis.heap.census import count_by_type
from leakbook.errors import CaseError, StoreError
from leakbook.model.graph import HeapGraph
from leakbook.model.holdings import Holding, TypeRow
from leakbook.model.results import UNHELD_ROOT
from leakbook.model.run import Run
from leakbook.runtimes.sources import Sources
from leakbook.runtimes.v8.dump import Dump
from leakbook.runtimes.v8.parsing import parse
from leakbook.runtimes.v8.snapshot import build_graph
from leakbook.views.holdings import Counts, Holdings

if TYPE_CHECKING:
    from leakbook.analysis.heap.queries import Queries

SAVED_WITH_A_RUN = ("before.npz", "after.npz")
ENGINE_SHARE = 0.25
"""A runtime's own memory, whose types are in brackets, is listed only if it is this much of the whole."""
SMALLEST_SHARE = 0.0001
"""Anything less is the noise of an interpreter at work."""
NOTHING_HOLDS = " that nothing holds"
"""How a table shows objects that have no path."""


def read_file(file: Path) -> HeapGraph | Dump:
    if file.suffix != ".npz":
        return parse(file)
    try:
        return HeapGraph.load(file)
    except OSError, ValueError, LookupError, TypeError, EOFError, BadZipFile:
        raise StoreError(f"{file} is not a heap that leakbook saved, or is damaged. Measure again.") from None


def read_heaps(files: list[Path]) -> Generator[HeapGraph]:
    """One file is read while the one before becomes a graph. To read further ahead would cost memory."""
    with ThreadPoolExecutor(1) as reader:
        ahead = [reader.submit(read_file, files[0])]
        for following in [*files[1:], None]:
            heap = ahead.pop().result()
            if following:
                ahead.append(reader.submit(read_file, following))
            else:  # the questions need SciPy, which is slow to load
                reader.submit(import_module, "leakbook.analysis.heap.findings")
            yield build_graph(heap, Sources(())) if isinstance(heap, Dump) else heap


def notable(holdings: list[Holding]) -> list[Holding]:
    total = sum(each.bytes for each in holdings)
    return [
        each
        for each in holdings
        if each.bytes >= total * (ENGINE_SHARE if each.kept.startswith("(") else SMALLEST_SHARE)
    ]


class Heap:
    """One or more snapshots of a process, oldest first. A question about one is put to the last."""

    def __init__(self, files: list[Path]) -> None:
        self.files = files
        graphs = read_heaps(files)
        self.first = self.last = next(graphs)
        self.tallies = [count_by_type(self.first)]
        for _ in files[1:]:
            self.last = self.first  # lets go of the one before, while the next is read
            self.last = next(graphs)
            self.tallies.append(count_by_type(self.last))
        graphs.close()

    def __repr__(self) -> str:
        return f"<heap of {len(self.last) - 1:,} objects, from {len(self.files)} snapshots>"

    @cached_property
    def queries(self) -> Queries:
        from leakbook.analysis.heap.queries import Queries
        from leakbook.analysis.heap.tree import build_tree

        return Queries(build_tree(self.last))

    @cached_property
    def rows(self) -> list[TypeRow]:
        names = sorted({name for counts, _ in self.tallies for name in counts})
        return [
            TypeRow(name, *(tuple(tally[part][name] for tally in self.tallies) for part in (0, 1)))
            for name in names
        ]

    def counts(self) -> Counts:
        """Objects by type, the most bytes first."""
        return Counts(sorted(self.rows, key=lambda row: -row.bytes[-1]))

    def changes(self) -> Counts:
        """The types whose count changed, the largest gain first."""
        changed = (row for row in self.rows if row.counts[-1] != row.counts[0])
        return Counts(sorted(changed, key=lambda row: row.counts[0] - row.counts[-1]))

    def growth(self) -> Holdings:
        """The holders that gained objects between the first snapshot and the last."""
        from leakbook.analysis.heap.findings import leads_of
        from leakbook.analysis.heap.growth import find_growth
        from leakbook.analysis.heap.newcomers import new_holders

        if self.first is self.last:
            return Holdings([], "gained")
        growths, tree = find_growth(self.first, self.last)
        leads = leads_of(growths, tree, 1)
        findings = [lead.finding for lead in leads if not lead.only_hidden or lead.finding.objects_per_step]
        holdings = [
            Holding(
                each.holder,
                each.path,
                each.kept,
                {name: round(count) for name, count in each.objects_per_step.items()},
                round(each.bytes_per_step),
            )
            for each in findings
        ]
        holdings = sorted([*holdings, *new_holders(growths, tree)], key=lambda each: -each.bytes)
        return Holdings(notable(holdings), "gained")

    def biggest(self, count: int = 10) -> Holdings:
        """The objects that alone keep the most memory alive."""
        return Holdings(notable(self.queries.biggest(count)), "retains")

    def why_alive(self, type_name: str | type | None = None) -> Holdings:
        """The paths that hold objects of a type: `"Cart"`, `"shop.Cart"` or the class itself.

        By default, the type that the largest growth keeps.
        """
        if isinstance(type_name, type):
            module = "" if type_name.__module__ == "__main__" else f"{type_name.__module__}."
            type_name = module + type_name.__name__
        if not isinstance(type_name := type_name or self.suspect.kept, str):
            raise CaseError(f"why_alive takes a class or its name, not a {type(type_name).__name__}.")
        if not (found := self.queries.why_alive(type_name)):
            present = [row.name for row in self.rows if row.counts[-1]]
            nearest = difflib.get_close_matches(type_name.rpartition(".")[2], present, 3)
            advice = f"Did you mean {' or '.join(nearest)}?" if nearest else "counts() lists the types."
            raise CaseError(f"This heap has no {type_name}. {advice}")
        return Holdings(found, "own size")

    def retained(self, holder: str | Sequence[str] | None = None) -> Holdings:
        """What would be freed with a holder; by default, the fastest growing.

        It takes a holder or a path as any answer shows it, in a table or in `to_frame()`.
        """
        if not (holder := holder or self.suspect.holder):
            return Holdings([], "retains")
        text = holder if isinstance(holder, str) else " → ".join(holder)
        if text.endswith(NOTHING_HOLDS):
            text = UNHELD_ROOT + text.removesuffix(NOTHING_HOLDS)
        for expression in paths.readings(text):
            if len(nodes := self.queries.find(expression)):
                return Holdings([self.queries.retained(nodes, expression)], "retains")
        raise CaseError(f"This heap has nothing at {text}. Copy a path from growth() or biggest().")

    @cached_property
    def suspect(self) -> Holding:
        return (self.growth().holdings or self.biggest().holdings)[0]


def whole_snapshots(folder: Path, source: str | Path | Run) -> list[Path]:
    from leakbook.store.runs import load

    run = source if isinstance(source, Run) else load(folder)
    if run and run.is_heap_partial:
        raise CaseError(
            f"{folder} has only part of a large heap, so its totals would be too low. "
            "`case.run()` saves the whole heap."
        )
    return [folder / name for name in SAVED_WITH_A_RUN]


def open_heap(*sources: str | Path | Run) -> Heap:
    """.heapsnapshot files from Node or Chrome, oldest first; or a saved run, or its folder."""
    files: list[Path] = []
    for source in sources:
        path = source.folder if isinstance(source, Run) else Path(source).expanduser()
        if path is None or (path.is_dir() and not (path / SAVED_WITH_A_RUN[0]).exists()):
            raise CaseError(
                f"{path or 'That run'} has no saved heap. Use `case.run()`, or .heapsnapshot files."
            )
        files += whole_snapshots(path, source) if path.is_dir() else [path]
    if not files:
        raise CaseError("open_heap needs a saved run, or at least one .heapsnapshot file.")
    return Heap(files)
