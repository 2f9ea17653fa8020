"""Which change did it: suspects, the trials of a bisection, and reverts."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from leakbook.model.results import Finding
from leakbook.model.stamps import RunStamp

Call = Literal["good", "bad", "skip"]
Tier = Literal["primary", "related", "set aside"]
RevertOutcome = Literal["gone", "shrinks", "stays", "conflicts", "undecided"]


@dataclass(frozen=True)
class Revision:
    """A commit, or a release, which has only its version."""

    id: str
    parents: tuple[str, ...] = ()
    subject: str = ""
    date: str = ""
    tags: tuple[str, ...] = ()
    """Those that contain it, the earliest first."""

    @property
    def short(self) -> str:
        return self.id[:8] if self.date else self.id


@dataclass(frozen=True)
class Suspect:
    revision: Revision
    tier: Tier
    score: float
    reasons: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        commit = asdict(self.revision)
        return {"commit": commit.pop("id"), **commit, "tier": self.tier, "reasons": self.reasons}


@dataclass(frozen=True)
class Trial:
    revision: Revision
    call: Call
    reason: str
    purpose: Literal["end", "search", "confirmation"]
    steps: int = 0
    bytes_per_step: float | None = None
    """Of the finding that is followed."""
    runs: tuple[RunStamp, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "runs"}
        return fields | {"revision": self.revision.id}


@dataclass(frozen=True)
class Revert:
    scope: Literal["commit", "hunks"]
    outcome: RevertOutcome
    detail: str
    patch: str = ""
    """It applies to the bad revision."""


@dataclass(frozen=True)
class Bisection:
    package: str | None
    good: Revision
    bad: Revision
    revisions: tuple[Revision, ...]
    """After good and up to bad, parents first."""
    finding: Finding | None
    """None if no finding explains the growth, which is then followed by its rate."""
    bytes_per_step: float
    candidates: tuple[Revision, ...]
    trials: tuple[Trial, ...]
    former_names: tuple[str, ...] = ()
    other_leaks: tuple[tuple[Finding, Revision], ...] = ()
    """Seen on the way and not followed, each with the earliest revision that showed it."""
    look_alikes: tuple[str, ...] = ()
    """The names of those that may be the same leak, under other names."""
    suspects: tuple[Suspect, ...] = ()
    reverts: tuple[Revert, ...] = ()

    @property
    def first_bad(self) -> Revision | None:
        return self.candidates[0] if len(self.candidates) == 1 else None

    @property
    def noun(self) -> str:
        return "release" if self.package else "commit"

    @property
    def searched(self) -> int:
        return len({trial.revision.id for trial in self.trials if trial.purpose == "search"})

    def to_dict(self) -> dict[str, Any]:
        first = self.first_bad
        return {
            "first_bad": first and first.id,
            "candidates": [] if first else [each.id for each in self.candidates],
            "subject": first and first.subject,
            "tags": first.tags if first else (),
            "package": self.package,
            "good": self.good.id,
            "bad": self.bad.id,
            "revisions": len(self.revisions),
            "finding": self.finding and asdict(self.finding),
            "former_names": self.former_names,
            "other_leaks": [
                {"holder": each.name, "bytes_per_step": each.bytes_per_step, "seen_at": revision.id}
                for each, revision in self.other_leaks
            ],
            "trials": [trial.to_dict() for trial in self.trials],
            "suspects": [each.to_dict() for each in self.suspects if each.tier != "set aside"],
            "reverts": list(map(asdict, self.reverts)),
        }
