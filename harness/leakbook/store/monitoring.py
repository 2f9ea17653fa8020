"""A case's history: one line of JSON for each time that `leakbook monitor` measured it."""

import fcntl
import json
import os
from contextlib import suppress
from pathlib import Path

from pydantic import AwareDatetime, BaseModel

from leakbook.case.settings import Case
from leakbook.environments.checkouts import repo_folder
from leakbook.environments.git import Repository
from leakbook.errors import SetupError, StoreError
from leakbook.model.results import Verdict
from leakbook.model.run import Run

FORMAT = 1
HISTORY_FILE = "history.jsonl"
MOST_FINDINGS = 20
"""Of one measurement, so that its line stays short."""
MOST_LINES_NAMED = 5


class Record(BaseModel, frozen=True):
    format: int = FORMAT
    measured: AwareDatetime
    variant: str
    commit: str | None = None
    verdict: Verdict
    bytes_per_step: float
    interval: tuple[float, float]
    steps: int
    findings: dict[str, str] = {}
    """Names by fingerprint."""


def record_of(case: Case, run: Run) -> Record:
    result = run.result
    return Record(
        measured=run.provenance.started,  # type: ignore[arg-type]
        variant=run.variant,
        commit=commit_of(case, run.variant),
        verdict=result.verdict,
        bytes_per_step=result.bytes_per_step,
        interval=result.interval,
        steps=result.steps,
        findings={each.fingerprint: each.name for each in result.findings[:MOST_FINDINGS]},
    )


def commit_of(case: Case, name: str) -> str | None:
    variant = case.variant(name)
    with suppress(SetupError):
        return Repository(repo_folder(case, variant)).commit(variant.ref or "HEAD")
    return None


def read_history(file: Path) -> list[Record]:
    """Oldest first. Whoever shows them should also show `damage_warning`."""
    return sorted(filter(None, read_lines(file).values()), key=lambda record: record.measured)


def unreadable_lines(file: Path) -> list[int]:
    """Their numbers, from 1. A merge conflict or a killed writer leaves such lines."""
    return [number for number, record in read_lines(file).items() if record is None]


def damage_warning(file: Path) -> str | None:
    """A line that is left out may have been a leak, so the state may look better than it is."""
    if not (numbers := unreadable_lines(file)):
        return None
    listed = ", ".join(map(str, numbers[:MOST_LINES_NAMED]))
    if len(numbers) > MOST_LINES_NAMED:
        listed += f" and {len(numbers) - MOST_LINES_NAMED:,} more"
    if len(numbers) == 1:
        return f"Line {listed} of {file.name} cannot be read, and is left out. Mend or delete it."
    return f"Lines {listed} of {file.name} cannot be read, and are left out. Mend or delete them."


def read_lines(file: Path) -> dict[int, Record | None]:
    lines = file.read_bytes().splitlines() if file.exists() else []
    return {number: parse_line(line, file) for number, line in enumerate(lines, 1) if line.strip()}


def parse_line(line: bytes, file: Path) -> Record | None:
    try:
        fields = json.loads(line)
        if fields["format"] > FORMAT:
            raise StoreError(
                f"{file} has history format {fields['format']}, and this leakbook reads format {FORMAT}. "
                "Upgrade leakbook."
            )
        return Record.model_validate(fields)
    except ValueError, LookupError, TypeError:
        return None


def append(file: Path, record: Record) -> None:
    """A whole line or nothing, however many write at once."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a+b", buffering=0) as history:
        fcntl.flock(history, fcntl.LOCK_EX)
        end = history.seek(0, os.SEEK_END)
        line = record.model_dump_json().encode() + b"\n"
        if end > 0 and os.pread(history.fileno(), 1, end - 1) != b"\n":  # the last writer was cut off
            line = b"\n" + line
        if history.write(line) < len(line):
            history.truncate(end)
            raise StoreError(f"There is no room to add to {file}. Free some disk space.")
