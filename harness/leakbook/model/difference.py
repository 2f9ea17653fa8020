"""What sets the code of a fix apart from the suspect's."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class FileDiff:
    name: str
    added: int
    removed: int
    hunks: str | None = None
    """None unless a run imported the file."""


@dataclass(frozen=True)
class Difference:
    """From the suspect to its fix."""

    commits: Mapping[str, str]
    """By variant, where it has a ref."""
    between_refs: tuple[FileDiff, ...]
    patches: Mapping[str, tuple[FileDiff, ...]]
    """By variant, unless both have the same."""
    shared: tuple[str, ...] = ()
    """Files of the workload that differ too, but that both variants ran as they are today."""
    behind: int = 0
    """The suspect's commits that the fix lacks. The diff undoes them."""
