"""Folders that leakbook builds once and shares between runs."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import platformdirs

from leakbook.errors import SetupError

COMPLETE = ".leakbook-complete"
LOG_LINES = 25


def cache_root() -> Path:
    return private_folder(Path(os.environ.get("LEAKBOOK_CACHE") or platformdirs.user_cache_dir("leakbook")))


def private_folder(folder: Path) -> Path:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder.resolve()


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
    os.utime(folder)  # the least recently used go first
    return folder


def run_tool(
    command: Sequence[str | Path], failure: str, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> str:
    """Its standard output. `failure` says what could not be done, and what to do about it."""
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise SetupError(f"{failure}\n{command[0]}: {error.strerror}") from None
    if done.returncode:
        raise SetupError("\n".join([failure, *(done.stdout + done.stderr).splitlines()[-LOG_LINES:]]))
    return done.stdout
