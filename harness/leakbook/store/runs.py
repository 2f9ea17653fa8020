"""Saved runs. One is there whole or not at all, and is trusted only while its inputs are unchanged."""

import csv
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from leakbook.case.subject import Reuse
from leakbook.environments.cache import digest, private_folder, runs_root, trim
from leakbook.errors import StoreError
from leakbook.model.contracts import Progress
from leakbook.model.run import Run, TypeCount
from leakbook.model.samples import Table
from leakbook.store.inputs import are_unchanged, checksum

FORMAT = 1
MANIFEST = "run.json"
TABLES = {"samples": "samples.csv", "curve": "memory.csv"}
CENSUS = "census.csv"
LOCK_SECONDS = 0.5
"""Long enough for another reader to finish, short enough to notice a cancellation."""


def is_up_to_date(run: Run) -> bool:
    return are_unchanged(run.inputs)


def still_holds(name: str, started: str) -> bool:
    """Whether the run that was saved under that name is still there, and up to date."""
    run = load(runs_root() / name)
    return run is not None and run.provenance.started == started and is_up_to_date(run)


@contextmanager
def locked(folder: Path, progress: Progress) -> Iterator[None]:
    """Waits for whoever is measuring the same run, and says so."""
    lock = FileLock(folder.with_suffix(".lock"))
    while True:
        try:
            lock.acquire(timeout=LOCK_SECONDS)
            break
        except Timeout:
            progress("waiting for another measurement of the same run", 0)
    try:
        yield
    finally:
        lock.release()


def reusable(folder: Path, reuse: Reuse) -> Run | None:
    if not (run := load(folder)) or not is_up_to_date(run):
        return None
    if reuse.since is not None and (folder / MANIFEST).stat().st_mtime >= reuse.since:
        return run
    age = time.time() - datetime.fromisoformat(run.provenance.started).timestamp()
    return None if reuse.fresh else replace(run, age=max(age, 0))


def saved_or_measured(key: object, measure: Callable[[Path], Run], reuse: Reuse, progress: Progress) -> Run:
    """`measure` writes its capture and snapshots into the folder that it is given."""
    folder = runs_root() / digest(key)
    with locked(folder, progress):
        if saved := reusable(folder, reuse):
            os.utime(folder)
            return saved
        for abandoned in folder.parent.glob(f"{folder.name}-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=f"{folder.name}-", dir=folder.parent) as holder:
            draft = private_folder(Path(holder, "run"))
            Path(holder, ".gitignore").write_text("*\n")
            run = measure(draft)
            progress("saving", 0)  # raises if the run was cancelled, and so may have been cut short
            write(run, draft)
            if folder.exists():
                folder.rename(Path(holder, "old"))
            draft.rename(folder)
            folder.with_suffix(".size").unlink(missing_ok=True)
    trim()
    return replace(run, folder=folder)


def write(run: Run, folder: Path) -> None:
    (folder / ".gitignore").write_text("*\n")
    for name, file in TABLES.items():
        table: Table = getattr(run, name)
        write_rows(folder / file, list(table), zip(*table.values(), strict=True))
    columns = [field.name for field in fields(TypeCount)]
    write_rows(folder / CENSUS, columns, (vars(count).values() for count in run.census))
    rest = asdict(replace(run, samples={}, curve={}, census=(), folder=None))
    files = {file.name: checksum(file) for file in folder.iterdir()}
    manifest = {"format": FORMAT, "files": files, "run": rest, "checksum": digest(rest)}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), "utf-8")


def write_rows(path: Path, columns: list[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *rows])


def read_rows(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def load(folder: Path) -> Run | None:
    """None if it is absent or damaged."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise StoreError(
                f"{folder} is in run format {manifest['format']}, and this leakbook reads format {FORMAT}. "
                "Upgrade leakbook, or run `leakbook clean`."
            )
        intact = all(checksum(folder / name) == was for name, was in manifest["files"].items())
        if not intact or digest(manifest["run"]) != manifest["checksum"]:
            return None
        tables = {
            name: {
                column: list(map(float, cells))
                for column, *cells in zip(*read_rows(folder / file), strict=True)
            }
            for name, file in TABLES.items()
        }
        census = [TypeCount(name, *map(int, counts)) for name, *counts in read_rows(folder / CENSUS)[1:]]
        return TypeAdapter(Run).validate_python(
            {**manifest["run"], **tables, "census": census, "folder": folder}
        )
    except OSError, ValueError, LookupError, TypeError:
        return None
