"""Advances a workload in batches, samples between them, and keeps it inside its limits."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from leakbook.analysis.verdict.trend import fit
from leakbook.model.contracts import Inspector, Progress, Workload, silent
from leakbook.model.run import Plan, Table

MEMORY_METERS = ("live", "rss", "mapped", "outside")
LONGEST_BATCH_SECONDS = 0.5
SAMPLING_SHARE = 0.1
SAFE_DESCRIPTORS = 900
"""Past 1,024, `select` fails."""
SAFE_THREADS = 2000
SAFE_MAPPINGS = 60_000
"""Past 65,530, Linux refuses `mmap`, however little they hold."""


@dataclass(frozen=True)
class Limits:
    seconds: float = math.inf
    """For sampling, from the first step."""
    memory: float = math.inf
    """What the process may gain."""
    deadline: float = math.inf
    """By the clock, for everything."""


class Session:
    def __init__(
        self,
        workload: Workload,
        inspector: Inspector,
        plan: Plan,
        limits: Limits,
        progress: Progress = silent,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.workload, self.inspector, self.plan, self.limits = workload, inspector, plan, limits
        self.progress, self.clock, self.began = progress, clock, clock()
        self.samples: Table = {}
        self.steps = 0
        self.batch = 0
        self.activity = "measuring"
        self.step_seconds = self.sample_seconds = self.stepping_seconds = 0.0
        self.restarts = [0]
        """No trend may reach back across one of these steps."""
        self.disturbed = False
        self.offsets = dict.fromkeys(MEMORY_METERS, 0.0)
        self.jitter = random.Random(0)

    @property
    def seconds(self) -> float:
        return self.clock() - self.began

    @property
    def sampled_steps(self) -> int:
        return int(self.samples["step"][-1]) if self.samples else 0

    def run(self, steps: int) -> None:
        """Without sampling."""
        self.batch = steps
        self.progress(self.activity, self.steps)
        self.workload.advance(steps, self.plan.concurrency)
        self.steps += steps
        self.batch = 0

    def advance(self, at_most: int, samples_per_run: int) -> None:
        """One batch, and its sample."""
        if self.disturbed:
            self.resume()
        self.activity = "measuring"
        steps, began = min(at_most, self.batch_size(samples_per_run)), self.clock()
        self.run(steps)
        self.stepping_seconds += (spent := self.clock() - began)
        self.step_seconds = max(spent / steps, 1e-8)
        if not self.samples:  # the first step has imported what it needs
            self.inspector.settle()
        self.record(self.read())

    def batch_size(self, samples_per_run: int) -> int:
        if not self.steps:
            return 1
        planned = self.plan.steps or self.steps
        affordable = self.sample_seconds / SAMPLING_SHARE / self.step_seconds
        wanted = max(planned / samples_per_run, min(affordable, planned / 16), 2 * self.plan.concurrency - 1)
        safe = min(self.steps, LONGEST_BATCH_SECONDS / self.step_seconds, self.room() / 8)
        # Even batches could keep time with a sawtooth, and see only its rise.
        return max(1, round(min(wanted, safe) * self.jitter.uniform(0.7, 1.3)))

    def read(self) -> dict[str, float]:
        began = self.clock()
        readings = self.inspector.sample()
        self.sample_seconds = self.clock() - began
        return readings | {
            name: readings[name] - self.offsets[name] for name in MEMORY_METERS if name in readings
        }

    def record(self, readings: dict[str, float]) -> None:
        row = {"step": self.steps, "seconds": self.seconds, **readings}
        count = len(self.samples.get("step", ()))
        for name in {**self.samples, **row}:
            if name not in self.samples:
                self.samples[name] = [math.nan] * count
            self.samples[name].append(row.get(name, math.nan))

    def resume(self) -> None:
        """Snapshots and tracing leave memory of their own. It is kept out of the curve and of every trend."""
        self.run(1)
        readings, steps = self.read(), self.samples["step"]
        for name in self.offsets.keys() & readings.keys():
            trend = fit(steps, self.samples[name], max(self.restarts[-1], steps[-1] / 2))
            expected = self.samples[name][-1] + trend.slope * trend.rising * (self.steps - steps[-1])
            self.offsets[name] += readings[name] - round(expected)
            readings[name] = round(expected)
        self.record(readings)
        self.restarts.append(self.steps)
        self.disturbed = False

    def gained(self, meter: str) -> float:
        values = self.samples.get(meter)
        return values[-1] - values[0] if values else 0

    def used(self) -> float:
        """The largest share of a limit on memory or resources that the run has taken."""
        shares = [max(self.gained("rss"), self.gained("live")) / self.limits.memory]
        shares += [self.gained("mappings") / SAFE_MAPPINGS]
        if not self.plan.steps and self.samples:
            spare = SAFE_DESCRIPTORS - self.samples.get("fds", [0])[0]
            shares += [self.gained("fds") / (spare if spare > 200 else SAFE_DESCRIPTORS)]
            shares += [self.gained("threads") / SAFE_THREADS]
        return max(shares)

    def room(self) -> float:
        """How many more steps would reach such a limit, at the pace so far."""
        used = self.used()
        return (self.sampled_steps - 1) / used - self.steps if used > 0 else math.inf
