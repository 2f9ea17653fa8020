"""What a variant's history says of it now."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from itertools import takewhile
from pathlib import Path

from leakbook.case.subject import Subject
from leakbook.store.monitoring import HISTORY_FILE, Record, damage_warning, read_history

WEEK = timedelta(days=7)


class HealthState(StrEnum):
    NO_HISTORY = "no history"
    INCONCLUSIVE = "inconclusive"
    LEAKING = "leaking"
    REGRESSION = "regression"
    WATCHING = "watching"
    HEALTHY = "healthy"


@dataclass(frozen=True)
class Health:
    variant: str
    records: Sequence[Record]
    """Oldest first."""
    damage: str | None = None
    """Which lines of the history could not be read."""

    @property
    def streak(self) -> list[Record]:
        """The latest measurements that share a verdict, oldest first."""
        return list(takewhile(lambda each: each.verdict == self.records[-1].verdict, self.records[::-1]))[
            ::-1
        ]

    @property
    def last_clean(self) -> Record | None:
        return next((each for each in reversed(self.records) if each.verdict == "no-leak"), None)

    @property
    def state(self) -> HealthState:
        if not self.records:
            return HealthState.NO_HISTORY
        latest = self.records[-1]
        if latest.verdict == "inconclusive":
            return HealthState.INCONCLUSIVE
        if latest.verdict == "leak":
            return HealthState.REGRESSION if self.last_clean else HealthState.LEAKING
        clean_for = latest.measured - self.streak[0].measured
        return HealthState.HEALTHY if clean_for >= WEEK else HealthState.WATCHING


def read_health(subject: Subject, variant: str | None = None, history: Path | None = None) -> Health:
    """By default, of the variant that was monitored last."""
    file = history or subject.home / HISTORY_FILE
    records = read_history(file)
    name = variant or (records[-1].variant if records else subject.monitored_variant)
    return Health(name, [each for each in records if each.variant == name], damage_warning(file))
