"""memray's flame graph of what leaked, with nothing in it that belongs to this machine."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from memray import AllocationRecord, FileReader
from memray.reporters.flamegraph import FlameGraphReporter

from leakbook.runtimes.cpython.capture import CURVE_POINTS, target_stack
from leakbook.runtimes.sources import Sources

STANDARD_LIBRARY = re.compile(r"^/.*/lib/python3[\d.t]+/(?!\w+-packages/)")
MERGED_THREADS = -1


def leaks_flame_graph(capture: Path, import_roots: Sequence[Path]) -> str:
    """Files go by their import paths. The command line and the threads' names are left out."""
    sources = Sources(map(str, import_roots))

    def shareable(record: AllocationRecord) -> Any:
        places = [(name, STANDARD_LIBRARY.sub("", file), line) for name, file, line in record.stack_trace()]
        stack = [(frame.function, frame.file, frame.line) for frame in target_stack(places, sources)]
        counts = {"size": record.size, "n_allocations": record.n_allocations}
        return SimpleNamespace(tid=MERGED_THREADS, stack_trace=lambda: stack, **counts)

    page = io.StringIO()
    with FileReader(capture) as reader:
        leaks = map(shareable, reader.get_leaked_allocation_records(merge_threads=True))
        curve = list(reader.get_memory_snapshots())
        FlameGraphReporter.from_snapshot(
            [each for each in leaks if each.stack_trace()],
            memory_records=curve[:: len(curve) // CURVE_POINTS + 1],
            native_traces=False,
            confidential_files="all",
        ).render(
            page,
            replace(reader.metadata, command_line="leakbook report"),
            show_memory_leaks=True,
            merge_threads=True,
            inverted=False,
            no_web=True,
        )
    return page.getvalue()
