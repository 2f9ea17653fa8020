"""Which saved runs an answer rests on."""

from collections.abc import Iterable
from dataclasses import dataclass

from leakbook.model.run import Run


@dataclass(frozen=True)
class RunStamp:
    name: str
    """Of the run's folder."""
    started: str
    age: float | None
    """In seconds, if the run was reused."""


def stamps(runs: Iterable[Run]) -> tuple[RunStamp, ...]:
    return tuple(RunStamp(run.folder.name, run.provenance.started, run.age) for run in runs if run.folder)
