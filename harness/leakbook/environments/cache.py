"""Folders that leakbook builds once and shares between runs."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

COMPLETE = ".leakbook-complete"
MOST_BYTES = 10_000_000_000
"""Room for a few dozen environments, which a bisection of releases needs."""
IN_USE_SECONDS = 3600
"""A folder that was used this recently may belong to a run that is still going."""
BYTECODE = "bytecode"
OUR_NAME = re.compile(rf"[0-9a-f]{{20}}|{BYTECODE}")


def cache_root() -> Path:
    return private_folder(Path(os.environ.get("LEAKBOOK_CACHE") or platformdirs.user_cache_dir("leakbook")))


def private_folder(folder: Path) -> Path:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder.resolve()


def runs_root() -> Path:
    root = private_folder(Path(os.environ.get("LEAKBOOK_RUNS") or cache_root() / "runs"))
    if not any(root.iterdir()):  # in a folder of the user's, each run is still ignored by itself
        (root / ".gitignore").write_text("*\n")
        (root / ".leakbook-runs").touch()
    return root


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


def built(kind: str, key: object, build: Callable[[Path], None]) -> Path:
    """The folder for this key. It is built in place, since environments cannot be moved."""
    folder = cache_root() / kind / digest(key)
    if not (folder / COMPLETE).exists():
        from filelock import FileLock

        with FileLock(folder.with_suffix(".lock")):
            if not (folder / COMPLETE).exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                (folder / COMPLETE).touch()
        trim()
    os.utime(folder)  # the least recently used go first
    return folder


def noted_disk_use(folder: Path) -> int | None:
    """Remembered beside it, since an environment has tens of thousands of files."""
    note = folder.with_suffix(".size")
    if folder.name == BYTECODE and time.time() - last_used(note) > IN_USE_SECONDS:  # it keeps growing
        return None
    with suppress(FileNotFoundError, ValueError):
        return int(note.read_bytes())
    return None


def note_disk_use(folder: Path) -> int:
    files = (Path(root, name) for root, _, names in os.walk(folder) for name in names)
    count = sum(file.lstat().st_size for file in files)
    folder.with_suffix(".size").write_text(str(count))
    return count


def trim(most_bytes: int = MOST_BYTES, idle_seconds: float = IN_USE_SECONDS) -> int:
    """Deletes the least recently used until the rest fit, and gives the bytes freed."""
    from filelock import BaseFileLock, FileLock, Timeout

    def lock(folder: Path) -> BaseFileLock:
        return FileLock(folder.with_suffix(".lock"), timeout=0)

    made = [*cache_root().glob("*/*"), *runs_root().iterdir(), *cache_root().glob(BYTECODE)]
    ours = {each for each in made if OUR_NAME.fullmatch(each.name) and each.is_dir()}
    used = freed = 0
    for folder in sorted(ours, key=last_used, reverse=True):
        with suppress(Timeout, FileNotFoundError):
            if (count := noted_disk_use(folder)) is None:
                with lock(folder):
                    count = note_disk_use(folder)
            used += count
            if used >= most_bytes:
                with lock(folder):
                    freed += count * removed_if_idle(folder, idle_seconds)
    return freed


def removed_if_idle(folder: Path, idle_seconds: float) -> bool:
    if is_idle := time.time() - last_used(folder) >= idle_seconds:
        (folder / COMPLETE).unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.with_suffix(".size").unlink()
    return is_idle


def last_used(folder: Path) -> float:
    with suppress(FileNotFoundError):
        return folder.stat().st_mtime
    return 0
