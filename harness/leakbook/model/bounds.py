"""The evidence that a container will stop growing."""

from dataclasses import dataclass
from enum import Enum, auto

from leakbook.model.results import Frame


class BoundKind(Enum):
    ENFORCED = auto()
    """By the container's own type, as `maxlen` is."""
    EVICTION_CODE = auto()
    """Code that can be reached compares its size with a number, and then shrinks it or refuses to store."""
    FIXED_SLOTS = auto()
    """Its length stays the same while its slots are filled."""
    EXPIRY = auto()
    """Its entries were seen to go when the clock was moved forward."""


@dataclass(frozen=True)
class Bound:
    kind: BoundKind
    entries: int
    at: Frame | None = None
    """The eviction code."""
    seconds: float = 0.0
    """How long an entry lasts, at most."""


class Trigger(Enum):
    SIZE = auto()
    CLOCK = auto()
    THREAD = auto()


@dataclass(frozen=True)
class EvictionHint:
    """Code that would shrink a container, at a moment that cannot be read from it. It excuses nothing."""

    trigger: Trigger
    at: Frame
