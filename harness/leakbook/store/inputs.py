"""What a saved run rests on: the files and variables that its program read, each with a signature."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from leakbook.environments.cache import digest
from leakbook.probe.python.reads import EVERY_VARIABLE

VARIABLE = "$"
"""Starts the key of a variable. Every other key is an absolute path."""
LARGEST_READ = 20_000_000
"""A larger file is known by its size and time."""
INCIDENTAL = (
    *("_", "PWD", "OLDPWD", "SHLVL", "LEAKBOOK_", "MAKEFLAGS", "MAKELEVEL", "MAKE_TERM", "MFLAGS"),
    *("JPY_", "JUPYTER_", "IPYTHONDIR", "PYDEVD_", "MPLBACKEND", "PYTEST_CURRENT_TEST"),
    *("TERM", "COLUMNS", "LINES", "PAGER", "GIT_PAGER", "CLICOLOR", "CLICOLOR_FORCE", "FORCE_COLOR"),
)
"""Shells, make and Jupyter set these, so they differ between a command and its own notebooks."""
READ_BY_RUNTIMES = ("PYTHON", "NODE_", "LD_", "MALLOC_", "GLIBC_", "OMP_", "LC_", "LANG", "TZ")
"""Native code reads the variables that start like this, and no probe sees that."""


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_incidental(name: str) -> bool:
    return any(
        name == each or (len(each) > 1 and each.endswith("_") and name.startswith(each))
        for each in INCIDENTAL
    )


def variable_signature(name: str) -> str:
    """A name that ends in * stands for all that start like it."""
    prefix, is_pattern = name.removesuffix(EVERY_VARIABLE), name.endswith(EVERY_VARIABLE)
    names = [each for each in os.environ if each.startswith(prefix)] if is_pattern else [name]
    return digest({each: os.environ.get(each) for each in names if not is_incidental(each)})


def file_signature(path: Path) -> str:
    """Installed files are many, and change only by being replaced. The user's own are read."""
    try:
        if path.is_dir():
            return digest(sorted(name for name in os.listdir(path) if name != "__pycache__"))
        stat = path.stat()
        is_installed = "/lib/python" in str(path) or "node_modules" in path.parts
        if is_installed or stat.st_size > LARGEST_READ or not path.is_file():
            return f"{stat.st_size}:{stat.st_mtime_ns}"
        return checksum(path)
    except OSError:
        return "absent"


def signatures(paths: Iterable[Path], variables: Iterable[str], since: float) -> dict[str, str]:
    """A file saved while the run went on matches nothing."""

    def is_edited(path: Path) -> bool:
        return path.is_file() and path.stat().st_ctime > since

    names = (*variables, *(prefix + EVERY_VARIABLE for prefix in READ_BY_RUNTIMES))
    files = {str(path): "edited" if is_edited(path) else file_signature(path) for path in paths}
    return files | {VARIABLE + name: variable_signature(name) for name in names}


def are_unchanged(inputs: Mapping[str, str]) -> bool:
    return all(
        was == (variable_signature(key[1:]) if key.startswith(VARIABLE) else file_signature(Path(key)))
        for key, was in inputs.items()
    )
