"""Judges a recording, and goes on watching a program until that judgement is settled."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from leakbook.analysis.heap import paths
from leakbook.analysis.verdict import thresholds as usual
from leakbook.analysis.verdict.live import thresholds as limit
from leakbook.analysis.verdict.live import wording
from leakbook.analysis.verdict.live.conclusion import conclude, deciding, growth_of
from leakbook.analysis.verdict.live.leads import followed_holder
from leakbook.analysis.verdict.live.rule import Followed, Judgement
from leakbook.errors import StoreError
from leakbook.model import recording
from leakbook.model import samples as column
from leakbook.model.holdings import Holding, TypeRow
from leakbook.model.recording import Curve, ProcessRow, RecordedProcess, Watched
from leakbook.model.results import Result
from leakbook.runtimes.recorded import DecodedHolder, allocation_stack, decode_holder, shown_path
from leakbook.store.recordings import RecordingReader

if TYPE_CHECKING:
    from leakbook.workloads.live import LiveProgram

DEFAULT_SECONDS = 300.0
LOOK_SECONDS, JUDGING_SHARE = 0.5, 0.02
"""leakbook shares the machine with the program, so judging takes about this share of the time."""
LONGEST_GAP = 5.0
MOST_LARGEST = 10
NOTHING_YET = Result(
    "inconclusive",
    "Nothing has been recorded yet.",
    0,
    0,
    (0, 0),
    basis="too short to clear",
    try_next="Watch for longer.",
)


class Recording:
    def __init__(self, path: Path) -> None:
        self.path, self.reader = path, RecordingReader(path)
        self.decoded: dict[tuple[int, int], tuple[object, DecodedHolder]] = {}
        self.judged: dict[int, tuple[object, Judgement]] = {}

    def followed(self, process: RecordedProcess, number: int) -> Followed:
        record, key = process.holders[number], (id(process), number)
        # To read the source is slow, and its answer changes only with these.
        known = record["stack"], record["path"], record["fields"].keys(), len(record["threads"])
        if key not in self.decoded or self.decoded[key][0] != known:
            self.decoded[key] = known, decode_holder(record, process)
        holder = self.decoded[key][1]
        return followed_holder(record, holder.path, holder.report)

    def judgement(self, process: RecordedProcess) -> Judgement:
        state = process.seconds, process.ending, list(map(id, process.holders.values()))
        if self.judged.get(id(process), (None,))[0] != state:
            self.judged[id(process)] = (
                state,
                Judgement(process, [self.followed(process, each) for each in process.holders]),
            )
        return self.judged[id(process)][1]

    def judge(self) -> Watched:
        try:
            judgements = list(map(self.judgement, self.reader.read()))
            return summary(judgements) if judgements else Watched(NOTHING_YET)
        except (LookupError, TypeError) as error:
            raise StoreError(f"{self.path} is a damaged recording ({error!r}). Copy it again.") from None


RUNTIME_METERS = {"python": None, "javascript": "V8", "": "pages"}
"""For a recording that names none."""


def summary(judgements: Sequence[Judgement]) -> Watched:
    processes, seen = [each.process for each in judgements], deciding(judgements)
    began, ended = min(each.began for each in processes), max(each.ended for each in processes)
    result = conclude(judgements, max(ended - began, 1e-9), allocation_stack(seen.process))
    result = replace(result, meter=seen.process.meter or RUNTIME_METERS[seen.process.language])
    present = [each for each in processes if ended - each.ended < limit.CLEAN_SECONDS]
    named = {name for each in (*result.findings, *result.suspects) for name in each.fingerprints}

    def curve(name: str, process: RecordedProcess, meter: str) -> Curve:
        rows = [
            row
            for row in zip(process.samples[column.SECONDS], process.samples[meter], strict=True)
            if row[1] >= 0
        ]
        return Curve(
            name, [process.began - began + seconds for seconds, _ in rows], [value for _, value in rows]
        )

    lead, rate = seen.ruling.lead, result.bytes_per_second if result.verdict == "leak" else None
    return Watched(
        result,
        seconds=ended - began,
        processes=tuple(map(process_row, judgements)),
        memory_limit=seen.last(recording.LIMIT) if seen.last(recording.HAS_OWN_LIMIT) else None,
        seconds_to_limit=max(seen.last(recording.ROOM), 0) / rate if rate else None,
        largest=largest(present),
        types=type_rows(present),
        memory=tuple(
            curve(
                f"process {each.pid}",
                each,
                column.LIVE if max(each.samples.get(column.LIVE, [0])) else column.RSS,
            )
            for each in processes
        ),
        lengths=tuple(
            curve(each.lead.finding.name, seen.process, each.column)
            for each in seen.followed
            if each.lead.name in named
        ),
        remarks=tuple(remark for each in processes for remark in wording.remarks(each)),
        evidence_seconds=seen.series[lead.name].seconds if lead else seen.live.seconds,
    )


def process_row(seen: Judgement) -> ProcessRow:
    process, ruling = seen.process, seen.ruling
    state = "idle" if ruling.basis == "idle" else ruling.verdict
    return ProcessRow(
        process.pid,
        process.runtime or "not entered",
        process.seconds,
        seen.last(column.RSS),
        growth_of(seen),
        state,
    )


def largest(processes: Sequence[RecordedProcess]) -> tuple[Holding, ...]:
    """Forks share what their parent held, so a holder counts where it is largest."""
    found = [
        Holding(
            paths.expression(path := shown_path(each["path"], process)),
            paths.shown(path),
            each["type"],
            {"entries": each["entries"] or 1},
            each["bytes"],
        )
        for process in processes
        for census in process.censuses[-1:]
        for each in census["largest"]
    ]
    by_name = {each.holder: each for each in sorted(found, key=lambda each: each.bytes)}
    return tuple(sorted(by_name.values(), key=lambda each: -each.bytes))[:MOST_LARGEST]


def type_rows(processes: Sequence[RecordedProcess]) -> tuple[TypeRow, ...]:
    counts, sizes = (Counter[str](), Counter[str]()), (Counter[str](), Counter[str]())
    for process in processes:
        for end, census in enumerate(process.censuses[:1] + process.censuses[-1:]):
            for name, count, size in census["types"]:
                counts[end][name] += count
                sizes[end][name] += size
    return tuple(
        TypeRow(name, (counts[0][name], counts[1][name]), (sizes[0][name], size))
        for name, size in sizes[1].most_common()
    )


def is_settled(watched: Watched, max_seconds: float) -> bool:
    """Whoever allows more time wants more evidence. A line that is only inferred may yet be seen."""
    result, extra = watched.result, max(max_seconds - DEFAULT_SECONDS, 0) * usual.EXTRA_SHARE
    is_located = all(each.evidence == "seen" for each in result.findings[:1])
    if result.verdict == "leak" and result.basis == "holder" and is_located:
        return watched.evidence_seconds >= limit.SETTLED_LEAK_SECONDS + extra
    is_clear = result.verdict == "no-leak" or result.basis == "holder"
    return is_clear and watched.evidence_seconds >= limit.SETTLED_CLEAN_SECONDS + extra


def watch(
    program: LiveProgram, max_seconds: float | None, show: Callable[[Watched], None], stop: Event
) -> Watched:
    """Until the verdict is settled, time is up, the program ends, or `stop` is set or Ctrl-C is pressed."""
    recorded, longest = Recording(program.folder), max_seconds or DEFAULT_SECONDS
    deadline, next_judgement = time.monotonic() + longest, -math.inf
    try:
        while program.look() and (now := time.monotonic()) < deadline:
            if now >= next_judgement:
                cost = time.thread_time()
                show(watched := recorded.judge())
                if is_settled(watched, longest):
                    break
                next_judgement = now + min((time.thread_time() - cost) / JUDGING_SHARE, LONGEST_GAP)
            if stop.wait(min(LOOK_SECONDS, deadline - now)):
                break
    except KeyboardInterrupt:
        recorded = Recording(program.folder)  # it may have been in mid-line
    return recorded.judge()
