"""Reads a range of commits: its graph, its tags and its diffs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from unidiff.patch import PatchSet

from leakbook.environments.git import Repository
from leakbook.errors import CaseError
from leakbook.model.history import Revision

MOST_COMMITS = 50_000
"""The search keeps a bit for each pair of commits, which is 150 MB at this many."""
PLAIN_DIFF = (
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-relative",
    "--src-prefix=a/",
    "--dst-prefix=b/",
)
UNIFIED_DIFF_LINE = ("@@", "+", "-", " ", "\\")


@dataclass
class Hunk:
    file: str
    old: range
    new: range
    """Line indices, from 0."""
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


def log(repository: Repository, layout: str, *arguments: str) -> Iterator[tuple[list[str], str]]:
    """Each commit's fields, and what git prints after them."""
    options = ("--no-notes", "--no-decorate", "--encoding=UTF-8", f"--format=%x00{layout}%x00")
    parts = repository.git("log", *options, *arguments).split("\0")[1:]
    return ((head.split("\x1f"), body) for head, body in zip(parts[::2], parts[1::2], strict=False))


def read_commits(repository: Repository, *selection: str, tags: bool = False) -> list[Revision]:
    """Parents first."""
    limits = ("--topo-order", "--reverse", f"--max-count={MOST_COMMITS + 1}")
    rows = [row for row, _ in log(repository, "%H%x1f%P%x1f%cs%x1f%s", *limits, *selection, "--")]
    if len(rows) > MOST_COMMITS:
        raise CaseError(f"The range has more than {MOST_COMMITS:,} commits. Choose a later --good.")
    containing = containing_tags(repository, *selection) if tags else {}
    return [
        Revision(commit, tuple(parents.split()), " ".join(subject), date, containing.get(commit, ()))
        for commit, parents, date, *subject in rows
    ]


def containing_tags(repository: Repository, *selection: str) -> dict[str, tuple[str, ...]]:
    """In one walk, where `git tag --contains` would take one for each commit."""
    layout = "--format=%(refname:strip=2) %(objectname) %(*objectname)"
    listing = repository.git("for-each-ref", "--sort=version:refname", layout, "refs/tags")
    tags = [line.split() for line in listing.splitlines()]
    walk = repository.git("rev-list", "--date-order", "--parents", "--tags", *selection, "--")
    graph = [line.split() for line in walk.splitlines()]
    age = {commit: age for age, (commit, *_) in enumerate(graph)}
    tags = sorted((tag for tag in tags if tag[-1] in age), key=lambda tag: -age[tag[-1]])
    reach: dict[str, int] = defaultdict(int)
    for bit, tag in enumerate(tags):
        reach[tag[-1]] |= 1 << bit
    for commit, *parents in graph:
        for parent in parents:
            reach[parent] |= reach[commit]
    names = cache(lambda bits: tuple(tag[0] for bit, tag in enumerate(tags) if bits >> bit & 1))
    return {commit: names(bits) for commit, bits in reach.items()}


def changed_files(repository: Repository, selection: Sequence[str]) -> dict[str, list[str]]:
    rows = log(repository, "%H", "--name-only", "--no-renames", "--no-relative", *selection, "--")
    return {commit: list(filter(None, body.split("\n"))) for (commit,), body in rows}


def read_hunks(repository: Repository, *arguments: str) -> dict[str, list[Hunk]]:
    bare = ("--patch", "--unified=0", "--inter-hunk-context=0", "--find-renames", *PLAIN_DIFF)
    return {commit: list(hunks_in(body)) for (commit,), body in log(repository, "%H", *bare, *arguments)}


def hunks_in(diff: str) -> Iterator[Hunk]:
    # git's own header lines are left out: in `diff --git`, a path with spaces is ambiguous.
    lines = "".join(f"{line}\n" for line in diff.split("\n") if line.startswith(UNIFIED_DIFF_LINE))
    for file in PatchSet(lines):
        for hunk in file:
            yield Hunk(
                file.path,
                line_indices(hunk.source_start, hunk.source_length),
                line_indices(hunk.target_start, hunk.target_length),
                [line.value.rstrip("\r\n") for line in hunk if line.is_removed],
                [line.value.rstrip("\r\n") for line in hunk if line.is_added],
            )


def line_indices(start: int, length: int) -> range:
    """A diff counts from 1, and gives an empty range the number of the line before it."""
    first = start - 1 if length else start
    return range(first, first + length)
