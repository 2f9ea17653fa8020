"""Undoes the guilty commit on a copy of bad, then only its guilty hunks, and measures each."""

import itertools
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from leakbook.case.privacy import error_summary
from leakbook.environments.cache import built
from leakbook.environments.git import Repository
from leakbook.errors import SetupError
from leakbook.history.commits import PLAIN_DIFF, Hunk, read_hunks
from leakbook.history.following import TrackedLeak, absent_from, is_same
from leakbook.history.suspects import NOT_THE_PROGRAM, Place, holder_name, locate, mentions, releases
from leakbook.history.trials import Trials
from leakbook.model.history import Revert, RevertOutcome, Revision
from leakbook.model.results import Finding, Result
from leakbook.model.run import Plan, Run
from leakbook.model.units import size
from leakbook.sampling.scheduler import Outcome, RunSpec

Scope = Literal["commit", "hunks"]

SHRUNK = 0.8
"""A leak has shrunk if at most this much of it is left. Short runs of the same code differ by less."""
LONGEST_PATCH = 20_000
"""In bytes. A longer patch is measured but not shown: a pull request's text holds 65,536 characters."""


@dataclass(frozen=True)
class Reverter:
    """Tests a bisection's answer: if the commit brought in the leak, bad without it should be clean."""

    trials: Trials
    repository: Repository
    leak: TrackedLeak
    plans: Sequence[Plan]
    good: Result
    bad: Result

    def reverts(self, guilty: Revision) -> tuple[Revert, ...]:
        if not guilty.parents:
            return ()
        span, there = self.trials.span, self.trials.result(guilty)
        finding = self.leak.find(there) if there else None
        attempts: dict[Scope, bytes | list[str]] = {}
        with tempfile.TemporaryDirectory(prefix="leakbook-") as scratch:
            copy = self.repository.borrowed(Path(scratch, "copy"), span.bad.id)
            attempts["commit"] = applied(copy, span.bad, "revert", "--mainline=1", guilty.id)
            if finding and (hunks := guilty_hunks(self.repository, guilty, finding)):
                attempts["hunks"] = applied(copy, span.bad, "cherry-pick", undo(copy, guilty, hunks))

        patches = [
            each for each in dict.fromkeys(p for p in attempts.values() if isinstance(p, bytes)) if each
        ]
        variants = [span.variant(span.bad).model_copy(update={"patch": str(saved(each))}) for each in patches]
        specs = [RunSpec("reverted", variant, self.plans[0]) for variant in variants]
        outcomes = dict(zip(patches, self.trials.scheduler.measure(specs), strict=True))

        def revert(scope: Scope, patch: bytes | list[str]) -> Revert:
            if isinstance(patch, list):
                return Revert(
                    scope, "conflicts", f"Later commits changed the same lines of {', '.join(patch[:5])}."
                )
            if not patch:
                return Revert(scope, "stays", "Later commits have already undone it, and bad still leaks.")
            shown = patch.decode(errors="replace") if len(patch) < LONGEST_PATCH else ""
            return Revert(scope, *self.judge(outcomes[patch]), shown)

        return tuple(itertools.starmap(revert, attempts.items()))

    def judge(self, outcome: Outcome) -> tuple[RevertOutcome, str]:
        if not isinstance(outcome, Run):
            return "undecided", f"The reverted code does not run. {error_summary(outcome)}"
        result, (call, reason) = outcome.result, self.leak.judge(outcome.result)
        (baseline,) = self.trials.measure([self.trials.span.bad], self.plans[0])
        before = baseline.result if isinstance(baseline, Run) else self.bad
        was, now = self.leak.rate(before), self.leak.rate(result)
        if call == "skip":
            return "undecided", reason
        if call == "bad" and now > SHRUNK * was:
            return "stays", f"It still leaks {size(now)} per step, so something else keeps it going."
        if call == "bad":
            return "shrinks", f"From {size(was)} to {size(now)} per step, so other commits add to it."
        new = absent_from(self.good, self.bad.findings)
        if left := [each for each in result.findings if any(is_same(each, other) for other in new)]:
            return "shrinks", (
                f"This finding goes, and the whole falls from {size(before.bytes_per_step)} to "
                f"{size(result.bytes_per_step)} per step. Other commits add {left[0].name}."
            )
        gone = f"Nothing is left of its {size(was)} per step, over {result.steps:,} steps."
        if returned := absent_from(before, result.findings):
            return "gone", f"{gone} In its place, {returned[0].name} grows."
        return "gone", gone


def saved(patch: bytes) -> Path:
    def build(folder: Path) -> None:
        (folder / "revert.patch").write_bytes(patch)

    return built("copies", patch, build) / "revert.patch"


def applied(copy: Repository, bad: Revision, command: str, *arguments: str) -> bytes | list[str]:
    """The change that this makes to bad, or the files in which it conflicts."""
    copy.switch(bad.id)
    try:
        copy.git(command, "--no-commit", *arguments)
    except SetupError:
        if not (conflicts := copy.git("diff", "--name-only", "--diff-filter=U").splitlines()):
            raise
        if in_code := [file for file in conflicts if not NOT_THE_PROGRAM.search(file)]:
            return in_code
        copy.git("reset", "--quiet", "HEAD", "--", *conflicts)  # a changelog has no bearing on a leak
    patch = copy.root.with_name("revert.patch")
    copy.git("diff", "--cached", "--binary", "--no-renames", "--unified=3", *PLAIN_DIFF, f"--output={patch}")
    return patch.read_bytes()


def guilty_hunks(repository: Repository, guilty: Revision, finding: Finding) -> list[Hunk]:
    """The most direct kind that the commit has: a lost release, a new store, the holder, the file."""
    hunks = read_hunks(repository, "--no-renames", "--diff-merges=first-parent", "-1", guilty.id)[guilty.id]
    hunks = [hunk for hunk in hunks if not NOT_THE_PROGRAM.search(hunk.file)]
    holder = holder_name(finding)
    places = [locate(repository, guilty.id, frame) for frame in (finding.called_from, finding.stored_at)]
    nearby = [hunk for hunk in hunks if hunk.file in {place.file for place in places if place}]
    losing = [hunk for hunk in hunks if len(releases(hunk.removed)) > len(releases(hunk.added))]
    kinds = [
        [hunk for hunk in losing if mentions(releases(hunk.removed), holder)],
        [hunk for hunk in nearby if any(writes(hunk, place) for place in places if place)],
        [hunk for hunk in losing if hunk in nearby],
        [hunk for hunk in hunks if mentions(hunk.removed + hunk.added, holder)],
        nearby,
    ]
    return next(filter(None, kinds), [])


def writes(hunk: Hunk, place: Place) -> bool:
    """Whether the hunk adds that line, and does not merely indent it."""
    if hunk.file != place.file or place.line - 1 not in hunk.new:
        return False
    return hunk.added[place.line - 1 - hunk.new.start].strip() not in map(str.strip, hunk.removed)


def undo(copy: Repository, guilty: Revision, hunks: list[Hunk]) -> str:
    """A commit on top of the guilty one that takes those hunks back, for git to carry over to bad."""

    def lines_at(commit: str) -> dict[str, list[bytes]]:
        copy.switch(commit)
        paths = {hunk.file: copy.root / hunk.file for hunk in hunks}
        return {
            file: path.read_bytes().split(b"\n") if path.is_file() else [] for file, path in paths.items()
        }

    old, new = lines_at(guilty.parents[0]), lines_at(guilty.id)
    for hunk in reversed(hunks):
        new[hunk.file][hunk.new.start : hunk.new.stop] = old[hunk.file][hunk.old.start : hunk.old.stop]
    for file, lines in new.items():
        (copy.root / file).parent.mkdir(parents=True, exist_ok=True)
        (copy.root / file).write_bytes(b"\n".join(lines))
    copy.git("add", "--force", "--", *new)
    copy.git("commit", "--quiet", "--allow-empty", "--message=Undo the guilty hunks")
    return copy.commit("HEAD")
