"""Keeps excused holders from growing, so that the meter shows exactly what else does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from leakbook.analysis.leads import Lead
from leakbook.model.bounds import Bound, BoundKind
from leakbook.model.contracts import Host, Inspector, Workload

PAST_EXPIRY = 1.1


@dataclass(frozen=True)
class Isolated:
    """A started workload. After each batch, excused holders are trimmed and entries made to expire."""

    workload: Workload
    inspector: Inspector
    trimmed: Sequence[Lead]
    expiry: float | None

    @property
    def smallest_batch(self) -> int:
        return self.workload.smallest_batch

    def start(self, host: Host) -> Inspector:
        return self.inspector

    def advance(self, steps: int, concurrency: int) -> None:
        # Most caches drop what has expired as they store, so the batch's last step comes after the jump.
        last = self.smallest_batch if self.expiry and steps >= 2 * self.smallest_batch else 0
        if last:
            self.workload.advance(steps - last, concurrency)
        if self.expiry:
            # Jump after jump would also fire a timer that only waits, and so hide its leak.
            self.inspector.move_clock(self.expiry * PAST_EXPIRY, spares_later_timers=True)
            self.workload.idle(0)
        self.workload.advance(last or steps, concurrency)
        self.inspector.trim([lead.name for lead in self.trimmed])

    def idle(self, seconds: float) -> None:
        self.workload.idle(seconds)

    def stop(self) -> None:
        self.workload.stop()

    def amend(self, lead: Lead) -> Lead:
        """A cache may also keep its entries in a linked list, which only its own eviction shortens."""
        for cache in self.trimmed:
            is_evicting = cache.bound is not None and cache.bound.kind is BoundKind.EVICTION_CODE
            if is_evicting and lead.is_chain and lead.finding.kept in cache.finding.objects_per_step:
                assert cache.bound
                return replace(lead, bound=Bound(BoundKind.EVICTION_CODE, cache.bound.entries), entries=0)
        return lead
