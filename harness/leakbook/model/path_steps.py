"""One step of a retaining path. Graphs and results keep steps as labels, and only this module reads one."""

import re
from enum import Enum
from typing import NamedTuple


class StepKind(Enum):
    """Each with the pattern of its labels."""

    ITEM = r"(?:\[\*\]|\.\*)?()"
    """Any entry or attribute, or a reference that has no name."""
    ATTRIBUTE = r"\.(\w+)"
    LOCAL = r"local (.+)"
    CLOSURE = r"closure (.+)"
    TASK = r"task (.+)"
    TIMER = r"timer (.+)"
    THREAD = r"thread (.+)"
    OTHER = r"\.?(.+)"
    """A module, a key, or a name of the runtime's."""


KINDS = list(StepKind)
LABEL = re.compile("|".join(kind.value for kind in KINDS), re.DOTALL)
RESOURCE_OF = {StepKind.TASK: "tasks", StepKind.TIMER: "timers", StepKind.THREAD: "threads"}


class PathStep(NamedTuple):
    kind: StepKind
    name: str

    @classmethod
    def of(cls, label: str) -> PathStep:
        match = LABEL.fullmatch(label)
        assert match and match.lastindex
        return cls(KINDS[match.lastindex - 1], match[match.lastindex])

    @property
    def resource(self) -> str | None:
        """What is left running, if a path starts with this."""
        return RESOURCE_OF.get(self.kind)
