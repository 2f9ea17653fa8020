"""A case's history: one line of JSON for each time that `leakbook monitor` measured it."""

from __future__ import annotations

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
        findings={each.fingerprint: each.name for each in result.findings[:20]},
    )


def commit_of(case: Case, name: str) -> str | None:
    variant = case.variant(name)
    with suppress(SetupError):
        return Repository(repo_folder(case, variant)).commit(variant.ref or "HEAD")
    return None


def read_history(file: Path) -> list[Record]:
    """Oldest first. A damaged line, as from a merge conflict or a kill, is passed over."""
    records = []
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(ValueError, LookupError, TypeError):
            if (found := (fields := json.loads(line))["format"]) > FORMAT:
                raise StoreError(
                    f"{file} has history format {found}, and this leakbook reads format {FORMAT}. "
                    "Upgrade leakbook."
                )
            records.append(Record.model_validate(fields))
    return sorted(records, key=lambda record: record.measured)


def append(file: Path, record: Record) -> None:
    """A whole line or nothing, however many write at once."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a+b", buffering=0) as history:
        fcntl.flock(history, fcntl.LOCK_EX)
        end = history.seek(0, os.SEEK_END)
        torn = end > 0 and os.pread(history.fileno(), 1, end - 1) != b"\n"
        line = b"\n" * torn + record.model_dump_json().encode() + b"\n"
        if history.write(line) < len(line):
            history.truncate(end)
            raise StoreError(f"There is no room to add to {file}. Free some disk space.")
