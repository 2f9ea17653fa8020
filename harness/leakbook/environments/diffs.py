"""What sets the code of two variants apart, as far as it may be shared.

Only source files that a run imported are quoted. Any other, such as `.env`, is named and counted.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from leakbook.case.redaction import redacted_source
from leakbook.case.settings import Case, Variant
from leakbook.environments import patches
from leakbook.environments.checkouts import COPIED_SUFFIXES, Checkout, is_source_in
from leakbook.environments.git import Repository
from leakbook.environments.source_folders import enclosing_folders
from leakbook.model.difference import Difference, FileDiff
from leakbook.model.run import Run

INSTALLED = re.compile(r".*/(?:site-packages|dist-packages|node_modules)/(?P<name>.+)")


@dataclass(frozen=True)
class Imports:
    """The source files that some runs used, by the names that a diff may give them."""

    runs: tuple[Run, ...]

    @cached_property
    def files(self) -> set[Path]:
        used = (Path(name) for run in self.runs for name in run.inputs)
        return {path for path in used if path.suffix in COPIED_SUFFIXES}

    @cached_property
    def installed(self) -> set[str]:
        return {found["name"] for path in self.files if (found := INSTALLED.fullmatch(str(path)))}

    def include(self, name: str, bases: Iterable[Path]) -> bool:
        """A project that was installed from its checkout has lost its `src`."""
        is_installed = name.removeprefix("src/") in self.installed
        return is_installed or any(base / name in self.files for base in bases)


def difference(case: Case, variants: Mapping[str, Variant], runs: Mapping[str, Run]) -> Difference:
    """Both are of the suspect and then the fix, by name."""
    checkouts = {name: Checkout(case, variant) for name, variant in variants.items()}
    (old, new), imports = checkouts.values(), Imports(tuple(runs.values()))
    commits = {name: each.commit for name, each in checkouts.items() if each.commit}
    patched = {
        name: patch_diffs(each, case.path(each.variant.patch), imports)
        for name, each in checkouts.items()
        if each.variant.patch and old.variant.patch != new.variant.patch
    }
    if not are_comparable(old, new):
        return Difference(commits, (), patched)
    # A file that was laid over a checkout, and that its run then used, was the same on both sides.
    alike = {
        file
        for name, each in checkouts.items()
        for file in each.overlay
        if file in each.drivers or str(file) in runs[name].inputs
    }
    repository = (old if old.commit else new).repository
    files = tracked_diffs(repository, old.commit, new.commit, imports)
    shared = tuple(each.name for each in files if repository.root / each.name in alike)
    if not new.commit:
        files += untracked_diffs(repository, imports)
    apart = tuple(each for each in files if repository.root / each.name not in alike)
    behind = repository.git("rev-list", "--count", old.commit or "HEAD", f"^{new.commit or 'HEAD'}")
    return Difference(commits, apart, patched, shared, int(behind))


def are_comparable(old: Checkout, new: Checkout) -> bool:
    """Two states of one repository. A variant with no ref and packages of its own runs a release instead."""
    if old.commit == new.commit:
        return False
    if old.commit and new.commit:
        return old.root == new.root
    committed, working = (old, new) if old.commit else (new, old)
    same_packages = old.variant.requirements == new.variant.requirements
    return same_packages and working.root.is_relative_to(committed.root)


def tracked_diffs(
    repository: Repository, old: str | None, new: str | None, imports: Imports
) -> list[FileDiff]:
    return [
        FileDiff(name, *count, hunks_of(repository.diff(old, new, name)))
        if imports.include(name, [repository.root])
        else FileDiff(name, *count)
        for name, count in repository.changes(old, new).items()
    ]


def untracked_diffs(repository: Repository, imports: Imports) -> list[FileDiff]:
    """New modules that have not been added to git yet. What git ignores is left out."""
    diffs = []
    for name in repository.git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]:
        path = repository.root / name
        if path in imports.files and is_source_in(path, repository.root):
            lines = path.read_text("utf-8", "replace").splitlines()
            hunk = "".join([f"@@ -0,0 +1,{len(lines)} @@\n", *(f"+{line}\n" for line in lines)])
            diffs.append(FileDiff(name, len(lines), 0, hunks_of(hunk)))
    return diffs


def patch_diffs(checkout: Checkout, patch: Path, imports: Imports) -> tuple[FileDiff, ...]:
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    case, counts = checkout.case, patches.changes(patch)
    bases = [*enclosing_folders(case.folder), checkout.root, *(each.parent for each in checkout.drivers)]
    hunks: dict[str, str] = {}
    with suppress(UnidiffParseError, ValueError):  # git is more lenient, and its counts are still shown
        files = PatchSet(patch.read_text("utf-8", "replace"))
        hunks = dict(zip(counts, [hunks_of(str(file)) for file in files], strict=True))
    return tuple(
        FileDiff(name, *count, hunks.get(name, "") if imports.include(name, bases) else None)
        for name, count in counts.items()
    )


def hunks_of(diff: str) -> str:
    """Without secrets, and without the header, which may hold paths of this machine."""
    first = re.search(r"^@@ ", diff, re.MULTILINE)
    return redacted_source(diff[first.start() :]) if first else ""
