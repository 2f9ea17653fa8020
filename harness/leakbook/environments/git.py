"""The user's git repositories, which are only ever read, and private ones that borrow their objects."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from leakbook.environments.tools import run_tool
from leakbook.errors import CaseError, SetupError

# Inside a hook or `git rebase --exec`, these would turn every command on the user's own index and files.
LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "diff.suppressBlankEmpty=false",
    "log.showSignature=false",
    "log.follow=false",
    "commit.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "user.name=leakbook",
    "user.email=leakbook@localhost",
)
GIT = (
    "env",
    *(word for name in LOCATING_VARIABLES for word in ("-u", name)),
    *("git", "--no-optional-locks", "--literal-pathspecs"),
    *(word for setting in SETTINGS for word in ("-c", setting)),
)
LFS_SETTING = re.compile(
    r"remote\..*\.(lfs)?url|remote\.lfsdefault|lfs\.(?!storage).*|(filter\.lfs|credential|http|url)\..*"
    r"|core\.sshcommand"
)
"""What Git LFS needs from a clone's own configuration to download a file."""
LFS_IS_OPTIONAL = [("lfs.skipdownloaderrors", "true"), ("filter.lfs.required", "false")]
"""A file that cannot be downloaded stays a pointer, since most scenarios never read it."""


@dataclass(frozen=True)
class Repository:
    root: Path
    variables: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The environment of each git command."""

    def git(self, *arguments: str | Path, failure: str | None = None) -> str:
        failure = failure or f"`git {arguments[0]}` failed in {self.root.name}."
        return run_tool([*GIT, "-C", self.root, *arguments], failure, env=self.variables)

    def commit(self, ref: str) -> str:
        """Its full hash."""
        failure = (
            f"{self.root} has no commit {ref!r}. Check the spelling, or fetch it "
            "(`git fetch --tags`, with --unshallow in a shallow clone)."
        )
        named = ("--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return self.git("rev-parse", *named, failure=failure).strip()

    def files(self, commit: str) -> list[str]:
        return self.git("ls-tree", "-r", "--name-only", "-z", commit).split("\0")[:-1]

    def changes(self, old: str | None, new: str | None) -> dict[str, tuple[int, int]]:
        """The lines added and removed, by file. None stands for the tracked files of the working tree."""
        counts = line_counts(self.git(*comparison(old, new), "--numstat", "-z"))
        # A file that was only touched is listed too, since the user's index is never refreshed.
        return {name: count for name, count in counts.items() if any(count) or self.diff(old, new, name)}

    def diff(self, old: str | None, new: str | None, name: str) -> str:
        return self.git(*comparison(old, new), "--patch", "--", name)

    def ignored_files(self) -> list[Path]:
        """Outside the folders that are ignored whole."""
        listing = self.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return [self.root / name for name in listing.split("\0")[:-1] if not name.endswith("/")]

    def untracked_files(self, folder: Path) -> list[Path]:
        """Directly in that folder, and not ignored."""
        listing = self.git("ls-files", "-z", "--others", "--exclude-standard", "--directory", "--", folder)
        paths = (self.root / name for name in listing.split("\0")[:-1])
        return [path for path in paths if path.parent == folder and path.is_file()]

    def borrowed(self, folder: Path, commit: str) -> Repository:
        """A repository in `folder`, at that commit. Unlike a worktree, it leaves no trace in this one."""
        facts = self.git("rev-parse", "--path-format=absolute", "--git-common-dir", "--show-object-format")
        store, object_format = facts.splitlines()
        folder.mkdir(parents=True, exist_ok=True)
        copy = Repository(folder, self.lfs_variables())
        plain = ("-c", "init.defaultRefFormat=files")
        copy.git(*plain, "init", "--quiet", "--template=", f"--object-format={object_format}")
        (folder / ".git/objects/info/alternates").write_text(f"{store}/objects\n", "utf-8")
        if Path(store, "shallow").exists():
            shutil.copy(Path(store, "shallow"), folder / ".git")
        tags = self.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (folder / ".git/packed-refs").write_text(tags, "utf-8")  # builds read their version from tags
        copy.switch(commit)
        return copy

    def lfs_variables(self) -> dict[str, str]:
        """A clone has the LFS files of the commits that it checked out. Others must come from its remote.

        The settings may hold a token, so they travel in the environment and are never written to the cache.
        """
        entries = self.git("config", "--local", "--includes", "--list", "-z").split("\0")
        pairs = (entry.partition("\n") for entry in entries)
        settings = [(key, value) for key, _, value in pairs if LFS_SETTING.fullmatch(key)] + LFS_IS_OPTIONAL
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_TERMINAL_PROMPT": "0"}
        for number, (key, value) in enumerate(settings, first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables

    def switch(self, commit: str) -> None:
        """Only for a borrowed repository."""
        failure = f"Could not check out {commit[:8]}. If the clone is partial (--filter), make a full one."
        self.git("checkout", "--quiet", "--force", "--detach", commit, failure=failure)


def comparison(old: str | None, new: str | None) -> list[str]:
    """Plumbing: `git diff` would write to the index, and follow the user's settings."""
    if old and new:
        return ["diff-tree", "-r", old, new]
    return ["diff-index", old] if old else ["diff-index", "-R", str(new)]


def line_counts(numstat: str) -> dict[str, tuple[int, int]]:
    """Of `--numstat -z`. A binary file has no lines."""
    rows = (row.replace("-\t-\t", "0\t0\t", 1).split("\t", 2) for row in numstat.split("\0") if row)
    return {name: (int(added), int(removed)) for added, removed, name in rows}


def repository_around(folder: Path) -> Repository:
    if not folder.is_dir():
        raise CaseError(f"There is no folder {folder}. `repo` and --repo name a local clone.")
    here = Repository(folder.resolve())
    failure = f"{folder} is not in a git repository. Name one with `repo` in case.toml, or with --repo."
    if here.git("rev-parse", "--is-bare-repository", failure=failure).strip() == "true":
        return here
    try:
        return Repository(Path(here.git("rev-parse", "--show-toplevel").rstrip("\n")))
    except SetupError:  # a .git folder
        return here
