"""Reads memray's capture files."""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path

import numpy as np
from memray import AllocationRecord, AllocatorType, FileReader

from leakbook.model.contracts import Survivor
from leakbook.model.graph import Column
from leakbook.model.results import Frame, Stack
from leakbook.model.samples import Table
from leakbook.probe.python.stacks import LABEL, is_ours
from leakbook.runtimes.cpython.symbols import demangled
from leakbook.runtimes.sources import TEST_RUNNER, Sources

RELEASES = {int(AllocatorType.FREE), int(AllocatorType.PYMALLOC_FREE), int(AllocatorType.MUNMAP)}
CURVE_POINTS = 400
CLOCK_GRAIN_SECONDS = 0.001
"""memray rounds the time of a reading down to this."""
BOOKKEEPERS = ("agent", "allocators", "meters", "tracing")
INTERPRETER_CALL = re.compile(
    r"_?PyObject_\w*[cC]all|_PyEval|cfunction_|method_vectorcall|ffi_|_?ctypes|trace_call"
)
INTERPRETER_FRAME = re.compile(r"_?Py(Mem|Object)_\w*alloc|<unknown", re.IGNORECASE)


@dataclass(frozen=True)
class Blocks:
    """Memory that was allocated during a trace and never freed, in order of address."""

    address: Column
    size: Column
    cost: Column
    """With the allocator's header and rounding, as the samples count it."""
    mapped: Column
    pythons: Column
    """Asked of Python's allocator, as the interpreter's own tables are."""
    stack: Column
    stacks: tuple[Stack, ...]


def target_stack(places: Iterable[tuple[str, str, int]], sources: Sources) -> Stack:
    """Up to the probe's first frame, and without the event loop that the probe runs."""
    stack = sources.stack(takewhile(lambda place: not is_ours(str(place[1])), places))
    while len(stack) > 1 and stack[-1].origin == "runtime" and any(f.origin != "runtime" for f in stack):
        stack = stack[:-1]
    return stack


def is_bookkeeping(places: Iterable[tuple[str, str, int]]) -> bool:
    """The probe was talking or measuring, and not running a step."""
    return next((Path(file).stem in BOOKKEEPERS for _, file, _ in places if is_ours(file)), False)


def is_test_runner(stack: Stack) -> bool:
    in_runner = any(frame.file.startswith(TEST_RUNNER) for frame in stack)
    return in_runner and all(frame.origin == "runtime" for frame in stack)


def surviving_blocks(capture: Path, sources: Sources, *, has_pymalloc: bool, surcharge: int = 0) -> Blocks:
    """memray's own list of leaks merges them by stack; here each block's address matters.

    `surcharge` is what the meter itself adds for each of Python's blocks.
    """
    live: dict[int, AllocationRecord] = {}
    with FileReader(capture) as reader:
        for record in reader.get_allocation_records():
            if record.allocator in RELEASES:
                live.pop(record.address, None)
            else:
                live[record.address] = record
        live.pop(0, None)
        examples = {record.stack_id: record for record in live.values()}
        traces = {stack_id: record.stack_trace() for stack_id, record in examples.items()}
        starter = reader.metadata.main_thread_id
    traces = {stack_id: trace for stack_id, trace in traces.items() if not is_bookkeeping(trace)}
    stacks = tuple(target_stack(trace, sources) for trace in traces.values())
    index = {stack_id: position for position, stack_id in enumerate(traces)}
    records = [record for address in sorted(live) if (record := live[address]).stack_id in index]
    # With no Python stack, it is a native thread's, or else memray's own start.
    records = [record for record in records if traces[record.stack_id] or record.tid != starter]
    rows = [(each.address, each.size, each.allocator, index[each.stack_id]) for each in records]
    address, size, allocator, stack = np.array(rows, np.int64).reshape(-1, 4).T
    # Python reuses freed dicts and lists unseen, so a test's objects may lie where pytest's did.
    stack[np.array(list(map(is_test_runner, stacks)), bool)[stack]] = -1
    mapped = allocator == AllocatorType.MMAP
    pythons = allocator < AllocatorType.FREE
    cost = np.where(pythons & has_pymalloc, (size + 15) & ~15, chunk_size(size)) + pythons * surcharge
    return Blocks(address.astype(np.uint64), size, cost, mapped, pythons, stack, stacks)


def chunk_size(asked: Column) -> Column:
    """What glibc sets aside for a request."""
    reserved: Column = np.maximum(32, (asked + 8 + 15) & ~15)
    return reserved


def native_stack(capture: Path, near: Stack, sources: Sources) -> Stack:
    with FileReader(capture) as reader:
        leaks = reader.get_leaked_allocation_records(merge_threads=True)
        same = [each for each in leaks if target_stack(each.stack_trace(), sources)[:1] == near[:1]]
        if not same:
            return near
        largest = max(same, key=lambda record: record.size)
        innermost = largest.stack_trace()[:1]
        native = takewhile(lambda place: place not in innermost, largest.hybrid_stack_trace())
        frames = [
            Frame(
                Path(file).name.replace("<unknown>", "native code"),
                max(line, 0),
                demangled(function),
                origin="native",
            )
            for function, file, line in native
        ]
    past_allocator = dropwhile(lambda frame: INTERPRETER_FRAME.match(frame.function), frames)
    return (*takewhile(lambda frame: not INTERPRETER_CALL.match(frame.function), past_allocator), *near)


def labelled_survivors(capture: Path, sources: Sources) -> list[Survivor]:
    survivors = []
    with FileReader(capture) as reader:
        for record in reader.get_leaked_allocation_records():
            trace = record.stack_trace()
            labels = (name.removeprefix(LABEL) for name, _, _ in trace if name.startswith(LABEL))
            label = next(labels, None)
            if label or not any(is_ours(file) for _, file, _ in trace):
                survivors.append(
                    Survivor(label, target_stack(trace, sources), record.size, record.n_allocations)
                )
    return survivors


def memory_curve(capture: Path, rests: Sequence[tuple[float, float]]) -> Table:
    """memray's lowest reading in each of these spans of time. Between them its heap holds garbage too.

    It notes the time first, so a reading may be later than it says.
    """
    with FileReader(capture) as reader:
        readings = list(reader.get_memory_snapshots())
    times = [reading.time / 1000 for reading in readings]
    points = readings[:0]
    for start, end in rests if readings else ():
        first, last = bisect(times, start), bisect(times, end - CLOCK_GRAIN_SECONDS)
        # On a busy machine, memray's thread may miss its turn.
        within = readings[first:last] or points[-1:] or [readings[max(last - 1, 0)]]
        points.append(min(within, key=lambda reading: reading.heap))
    return {
        "seconds": [(point.time - points[0].time) / 1000 for point in points],
        "heap": [point.heap for point in points],
        "rss": [point.rss for point in points],
    }
