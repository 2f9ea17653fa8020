"""Reads a recording's folder, which may still be growing."""

import json
import math
import shutil
from bisect import bisect
from dataclasses import replace
from pathlib import Path
from typing import Any

from leakbook.errors import StoreError
from leakbook.model.recording import HAS_OWN_LIMIT, LIMIT, ROOM, RecordedProcess
from leakbook.model.samples import OUTSIDE, RSS, SECONDS

FORMAT = 1
FROM_OUTSIDE = (RSS, OUTSIDE, ROOM, LIMIT, HAS_OWN_LIMIT)
PATTERN = "leakbook-[0-9]*-*.jsonl"


def recording_files(path: Path) -> list[Path]:
    """Of the newest recording in a folder. One file is a recording too."""
    files = [path] if path.is_file() and path.suffix == ".jsonl" else sorted(path.glob(PATTERN))
    sessions = {file: file.name.split("-")[1:2] for file in files}
    return [file for file in files if sessions[file] == max(sessions.values())]


def is_recording(path: Path) -> bool:
    """Or a folder in which a recorder stands by."""
    return (path / ".startup").is_dir() or any(file.match(PATTERN) for file in recording_files(path))


def copy_recording(source: Path, folder: Path) -> None:
    for file in recording_files(source):
        shutil.copy(file, folder)


def completed(inside: RecordedProcess, outside: RecordedProcess | None) -> RecordedProcess | None:
    """Off Linux a process cannot read its own pages, so each sample takes the nearest from outside."""
    if not outside:
        return None
    times = [outside.began + seconds for seconds in outside.samples[SECONDS]]
    rows = [min(bisect(times, inside.began + each), len(times) - 1) for each in inside.samples[SECONDS]]
    taken = {name: [outside.samples[name][row] for row in rows] for name in FROM_OUTSIDE}
    taken[OUTSIDE] = [max(sum(pair), 0) for pair in zip(taken[OUTSIDE], inside.samples[OUTSIDE], strict=True)]
    return replace(inside, samples=inside.samples | taken, age=outside.age + inside.began - outside.began)


class RecordingReader:
    """Each `read` takes in only the lines that are new. A last line that was cut short is left out."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.offsets: dict[Path, int] = {}
        self.processes: dict[Path, RecordedProcess] = {}

    def read(self) -> list[RecordedProcess]:
        """Those that have samples. One that was entered is not also followed from outside."""
        for file in recording_files(self.path):
            with file.open("rb") as stream:
                stream.seek(self.offsets.get(file, 0))
                lines, newline, _ = stream.read().rpartition(b"\n")
            self.offsets[file] = self.offsets.get(file, 0) + len(lines + newline)
            try:
                for line in filter(bytes.strip, lines.splitlines()):
                    ((kind, record),) = json.loads(line).items()
                    self.take(file, kind, record)
            except ValueError, LookupError, TypeError, AttributeError:
                raise StoreError(f"{file} is not a recording, or is damaged. Copy it again.") from None
        sampled = [each for each in self.processes.values() if each.samples]
        entered = {each.pid for each in sampled if each.language}
        outside = {each.pid: each for each in sampled if not each.language}
        shown = (each for each in sampled if each.language or each.pid not in entered)
        whole = (each if RSS in each.samples else completed(each, outside.get(each.pid)) for each in shown)
        return sorted(filter(None, whole), key=lambda each: each.began)

    def take(self, file: Path, kind: str, record: Any) -> None:
        if kind == "process":
            if (version := record.pop("format")) > FORMAT:
                raise StoreError(
                    f"{file} is in recording format {version}, and this leakbook reads format {FORMAT}. "
                    "Upgrade leakbook."
                )
            self.processes[file] = RecordedProcess(**record)
            return
        process = self.processes[file]
        if kind == "sample":
            rows = len(process.samples.get(SECONDS, ()))
            for name in {SECONDS, *process.samples, *record}:
                column = process.samples.get(name) or process.samples.setdefault(name, [math.nan] * rows)
                column.append(float(math.nan if record.get(name) is None else record[name]))
        elif kind == "holder":
            process.holders[record["number"]] = record
        elif kind == "census":
            process.censuses.append(record)
        elif kind == "snapshot":
            process.snapshots.append(record)
        elif kind == "source":
            process.sources[record["path"]] = record["text"]
        elif kind == "end":
            process.ending = record
