"""Applies a variant's patch to a copy of whatever it changes: the case, the project or a package."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from leakbook.environments.cache import built
from leakbook.environments.git import line_counts
from leakbook.environments.source_folders import copy_tree, import_roots, tree_signature
from leakbook.environments.tools import run_tool
from leakbook.errors import SetupError
from leakbook.model.contracts import Environment

OUTSIDE_ANY_REPOSITORY = {"GIT_DIR": os.devnull}
REMEDY = "Make it again with `git diff > fix.patch`."


def patched(
    environment: Environment, patch: Path, sources: Sequence[Path], package_folders: Sequence[Path]
) -> Environment:
    """The patch's paths may start at any of the source or package folders."""
    files = changed_files(patch)
    base = max([*sources, *package_folders], key=lambda base: sum((base / file).exists() for file in files))
    installed = base in package_folders
    parts = sorted({base / file.parts[0] for file in files}) if installed else [base]
    parts = [part for part in parts if part.exists()]
    name = base.name or "root"

    def build(folder: Path) -> None:
        (folder / name).mkdir()
        for part in parts:
            copy_tree(part, folder / name / part.relative_to(base))
        apply(patch, folder / name)

    copy = built("copies", [patch.read_bytes(), *map(tree_signature, parts)], build) / name
    moved = replace(environment, copies={base: copy})
    return replace(
        environment,
        cwd=moved.locate(environment.cwd),
        first_roots=(*import_roots(copy), *map(moved.locate, environment.first_roots)),
        last_roots=tuple(map(moved.locate, environment.last_roots)),
        copies={**environment.copies, base: copy},
        changed=tuple(copy / file for file in files),
    )


def changed_files(patch: Path) -> list[Path]:
    return list(map(Path, changes(patch)))


def changes(patch: Path) -> dict[str, tuple[int, int]]:
    """The lines added and removed, by file."""
    listing = git_apply(patch, ["--numstat", "-z"], patch.parent, f"{patch.name} is not a patch. {REMEDY}")
    return line_counts(listing)


def apply(patch: Path, folder: Path) -> None:
    git_apply(patch, ["--ignore-whitespace"], folder, f"{patch.name} does not apply. {REMEDY}")


def git_apply(patch: Path, options: list[str], folder: Path, failure: str) -> str:
    if not patch.is_file():
        raise SetupError(f"There is no patch {patch}. Save the fix with `git diff > {patch.name}`.")
    return run_tool(["git", "apply", *options, patch], failure, folder, OUTSIDE_ANY_REPOSITORY)
