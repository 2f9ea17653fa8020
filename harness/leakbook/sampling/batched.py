"""A session for a workload that starts a process for every batch, so that batches must be few."""

import sys

from leakbook.sampling.session import BATCHES_IN_ROOM, Session

FIXED_BATCHES = 16
DOUBLING_STEPS, GROWTH = 300, 0.2
LONGEST_BATCH_SECONDS = 4.0


class BatchedSession(Session):
    def run(self, steps: int) -> None:
        super().run(max(steps, self.workload.smallest_batch))

    def advance(self, at_most: int) -> None:
        super().advance(sys.maxsize)

    def batch_size(self) -> int:
        steps = smallest = self.workload.smallest_batch
        if self.steps:
            growing = self.steps if self.steps < DOUBLING_STEPS else self.steps * GROWTH
            wanted = self.plan.steps / FIXED_BATCHES if self.plan.steps else growing
            safe = min(LONGEST_BATCH_SECONDS / self.step_seconds, self.room() / BATCHES_IN_ROOM)
            steps = max(round(min(wanted, safe)), smallest)
        if not self.plan.steps:
            return steps
        left = self.restart + self.plan.steps - self.steps
        return left if left < steps + smallest else steps  # a remainder would be too small to run
