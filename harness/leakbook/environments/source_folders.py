"""The user's source trees: where a project starts, and how it is copied."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

PROJECT_MARKS = ("pyproject.toml", "setup.py", "package.json", ".git")
NEVER_COPIED = ("CACHEDIR.TAG", "pyvenv.cfg", ".leakbook-runs")
LARGEST_COPIED = 4 << 20


def enclosing_folders(folder: Path) -> Iterator[Path]:
    """Up to the top of its repository."""
    for each in (folder, *folder.parents):
        yield each
        if (each / ".git").exists():
            return


def project_root(folder: Path) -> Path:
    marked = (
        each for each in enclosing_folders(folder) if any((each / mark).exists() for mark in PROJECT_MARKS)
    )
    return next(marked, folder)


def import_roots(project: Path) -> tuple[Path, ...]:
    return tuple(root for root in (project / "src", project) if root.is_dir())


def source_files(folder: Path) -> Iterator[Path]:
    """Without version control, caches and environments. Installed npm packages count as one file."""
    for entry in sorted(folder.iterdir()):
        if entry.name in (".git", "__pycache__"):
            continue
        if entry.is_file() or entry.name == "node_modules" or (entry.is_dir() and entry.is_symlink()):
            yield entry
        elif entry.is_dir() and not any((entry / mark).exists() for mark in NEVER_COPIED):
            yield from source_files(entry)


def tree_signature(path: Path) -> list[tuple[str, int, int]]:
    files = source_files(path) if path.is_dir() else [path]
    return [(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files]


def copy_tree(original: Path, copy: Path, *, for_build: bool = False) -> None:
    """Large files and linked folders are linked, since a patch can change neither. A build could."""
    for file in source_files(original) if original.is_dir() else [original]:
        if for_build and file.name == "node_modules":
            continue
        destination = copy / file.relative_to(original)
        destination.parent.mkdir(parents=True, exist_ok=True)
        if file.is_dir() or (file.stat().st_size > LARGEST_COPIED and not for_build):
            os.symlink(file, destination)
        else:
            shutil.copy(file, destination)
