"""Advances a workload in batches, samples between them, and keeps it inside its limits."""

import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.evidence import End
from leakbook.analysis.verdict.trend import fit
from leakbook.model import samples as column
from leakbook.model.contracts import Inspector, Progress, Workload, silent
from leakbook.model.results import RESOURCES
from leakbook.model.run import Plan
from leakbook.model.samples import Table

SHORTEST_BATCH_SECONDS, LONGEST_BATCH_SECONDS = 0.02, 0.5
FEWEST_SAMPLES = 12
"""No batch is more than one such part of the run so far."""
FIXED_SAMPLES, FEWEST_FIXED_SAMPLES = 64, 16
"""In a run with a fixed number of steps: as a rule, and where samples are dear."""
SAMPLE_COST, NOISY_SAMPLE_COST = 0.1, 0.25
"""Sampling time against stepping time. A floor beneath noise needs more samples to be found."""
JITTER = 0.4
"""Even batches could keep time with a sawtooth, and see only its rise."""
BATCH_DRIFT = 2
"""Batches keep their size until it is off by this factor."""
SMOOTHING = 0.25
"""The weight of the last batch in the running costs of a step and a sample."""
BATCHES_IN_ROOM = 8
"""No batch takes more than one such part of what is left until a limit."""
USABLE_SHARE = 0.6
"""Of a limit on memory or resources. The rest is for the steps that explain growth."""
FEWEST_STEPS_IN_ROOM = 5
SAFE_GAINS = {"fds": 900, "threads": 2000, "processes": 200, "zombies": 2000, "segments": 500}
"""Past 1,024 descriptors `select` fails. The others are shared with the rest of the machine."""
SAFE_MAPPINGS = 60_000
"""Past 65,530, Linux refuses `mmap`, however little they hold."""
FEWEST_SPARE_DESCRIPTORS = 200
"""A program that starts with fewer to spare is one that does not use `select`."""


@dataclass(frozen=True)
class Limits:
    quiet_seconds: float = math.inf
    """For sampling, as a quiet machine would count them."""
    seconds: float = math.inf
    """For sampling, by the clock, from the first step."""
    memory: float = math.inf
    """What the process may gain."""
    deadline: float = math.inf
    """By the clock, for everything."""


class Session:
    """One series of samples from a started workload.

    Batches grow with the run only until they take a fixed time. After that they stay the same, so that what a
    batch leaves for the collector, or makes a pool keep, does not grow either.
    """

    def __init__(
        self,
        workload: Workload,
        inspector: Inspector,
        plan: Plan,
        limits: Limits,
        progress: Progress = silent,
        clock: Callable[[], float] = time.monotonic,
        quiet_clock: Callable[[], float] | None = None,
    ) -> None:
        self.workload, self.inspector, self.plan, self.limits = workload, inspector, plan, limits
        self.progress, self.clock, self.began = progress, clock, clock()
        self.quiet_clock = quiet_clock or clock
        self.samples: Table = {}
        self.steps = 0
        self.batch = 0
        self.usual_batch = 1.0
        self.activity = "measuring"
        self.step_seconds = self.sample_seconds = 0.0
        self.stepping_seconds = self.quiet_step_seconds = self.sampling_seconds = 0.0
        self.restart = 0
        """No trend may reach back before this step."""
        self.resumed_at = 0
        """The first step that was sampled after the last snapshot."""
        self.disturbed = False
        self.is_noisy = False
        self.offsets = dict.fromkeys(column.MEMORY_METERS, 0.0)
        self.jitter = random.Random(0)
        self.last_reading: dict[str, float] = {}
        self.last_reading_expires = -math.inf

    @property
    def seconds(self) -> float:
        return self.clock() - self.began

    @property
    def quiet_share(self) -> float:
        """Of the time, the share that was not lost to other work."""
        return self.quiet_step_seconds / self.stepping_seconds if self.stepping_seconds else 1.0

    @property
    def quiet_seconds(self) -> float:
        return self.quiet_step_seconds + self.sampling_seconds * self.quiet_share

    @property
    def sampled_steps(self) -> int:
        return int(self.samples[column.STEP][-1]) if self.samples else 0

    @property
    def seconds_left(self) -> float:
        """Until the deadline for everything."""
        return self.limits.deadline - self.clock()

    def run(self, steps: int) -> None:
        """Without sampling."""
        self.batch, self.last_reading_expires = steps, -math.inf
        self.progress(self.activity, self.steps)
        self.workload.advance(steps, self.plan.concurrency)
        self.steps += steps
        self.batch = 0

    def run_timed(self, steps: int) -> None:
        """At the program's own pace, which counts as evidence and against the time limit."""
        quiet, began, first = self.quiet_clock(), self.clock(), self.steps
        self.run(steps)
        spent = self.clock() - began
        self.stepping_seconds += spent
        self.quiet_step_seconds += min(self.quiet_clock() - quiet, spent)
        self.step_seconds = self.smoothed(self.step_seconds, max(spent / (self.steps - first), 1e-8))

    def smoothed(self, usual: float, now: float) -> float:
        """The first steps, which import and warm up, are not remembered."""
        is_settled = len(self.samples.get(column.STEP, ())) > FEWEST_SAMPLES
        return usual + SMOOTHING * (now - usual) if is_settled else now

    def advance(self, at_most: int) -> None:
        """One batch, and its sample."""
        if self.disturbed:
            self.resume()
        self.activity = "measuring"
        self.run_timed(min(at_most, self.batch_size()))
        if not self.samples:  # the first step has imported what it needs
            self.inspector.settle()
        self.record(self.read())

    def batch_size(self) -> int:
        if not self.steps:
            return 1
        cost = NOISY_SAMPLE_COST if self.is_noisy else SAMPLE_COST
        affordable = self.sample_seconds / cost / self.step_seconds
        if self.plan.steps:
            wanted = max(
                self.plan.steps / FIXED_SAMPLES, min(affordable, self.plan.steps / FEWEST_FIXED_SAMPLES)
            )
        else:
            wanted = min(
                max(affordable, SHORTEST_BATCH_SECONDS / self.step_seconds), self.steps / FEWEST_SAMPLES
            )
        # A batch that is larger than any before raises the high-water mark of every pool.
        if (
            self.usual_batch < self.steps / FEWEST_SAMPLES / BATCH_DRIFT
            and 1 / BATCH_DRIFT < wanted / self.usual_batch < BATCH_DRIFT
        ):
            wanted = self.usual_batch
        self.usual_batch = wanted
        wanted = max(wanted, 2 * self.plan.concurrency - 1)
        safe = min(self.steps, LONGEST_BATCH_SECONDS / self.step_seconds, self.room() / BATCHES_IN_ROOM)
        return max(1, round(min(wanted, safe) * self.jitter.uniform(1 - JITTER, 1)))

    def read(self) -> dict[str, float]:
        began = self.clock()
        self.last_reading = self.inspector.sample()
        self.sampling_seconds += (spent := self.clock() - began)
        self.sample_seconds = self.smoothed(self.sample_seconds, spent)
        self.last_reading_expires = self.clock() + spent
        return self.without_offsets(self.last_reading)

    def recent_reading(self) -> dict[str, float]:
        """The last one will do if no step has run since, and it is younger than it took."""
        is_fresh = self.clock() < self.last_reading_expires
        return self.without_offsets(self.last_reading) if is_fresh else self.read()

    def without_offsets(self, readings: dict[str, float]) -> dict[str, float]:
        return readings | {
            name: readings[name] - each for name, each in self.offsets.items() if name in readings
        }

    def record(self, readings: dict[str, float]) -> None:
        axes = {
            column.STEP: self.steps,
            column.SECONDS: self.seconds,
            column.QUIET_SECONDS: self.quiet_seconds,
            column.QUIET_STEP_SECONDS: self.quiet_step_seconds,
        }
        row, count = axes | readings, len(self.samples.get(column.STEP, ()))
        for name in {**self.samples, **row}:
            if name not in self.samples:
                self.samples[name] = [math.nan] * count
            self.samples[name].append(row.get(name, math.nan))

    def resume(self) -> None:
        """Snapshots and tracing leave memory of their own. It is taken out of every later reading."""
        self.run(1)
        readings, steps = self.read(), self.samples[column.STEP]
        least = 0 if self.has_drained(readings) else -math.inf
        for name in self.offsets.keys() & readings.keys():
            trend = fit(steps, self.samples[name], max(self.restart, steps[-1] / 2))
            expected = self.samples[name][-1] + (trend.slope if trend.rising else 0) * (
                self.steps - steps[-1]
            )
            residue = max(readings[name] - round(expected), least)
            self.offsets[name] += residue
            readings[name] -= residue
        self.record(readings)
        self.resumed_at = self.steps
        self.disturbed = False

    def has_drained(self, readings: dict[str, float]) -> bool:
        """Tasks ended or entries expired meanwhile. That fall is the program's, and will fill up again."""
        counted = (name for name in self.samples if name in RESOURCES or name.startswith(column.HOLDER))
        counts = ((self.samples[name][-1], readings.get(name, 0)) for name in counted)
        return any(was - now >= max(limit.FALLEN_SHARE * was, limit.MANY_ENTRIES) for was, now in counts)

    def gained(self, meter: str) -> float:
        values = self.samples.get(meter)
        return values[-1] - values[0] if values else 0

    def used(self) -> float:
        """The largest share of a limit on memory or resources that the run has taken."""
        shares = [max(self.gained(column.RSS), self.gained(column.LIVE)) / self.limits.memory]
        shares += [self.gained(column.MAPPINGS) / SAFE_MAPPINGS]
        if not self.plan.steps and self.samples:
            spare = SAFE_GAINS["fds"] - self.samples.get("fds", [0])[0]
            safe = SAFE_GAINS | ({"fds": spare} if spare > FEWEST_SPARE_DESCRIPTORS else {})
            shares += [self.gained(name) / most for name, most in safe.items()]
        return max(shares)

    def room(self) -> float:
        """How many more steps would reach such a limit, at the pace so far."""
        used = self.used()
        return (self.sampled_steps - 1) / used - self.steps if used > 0 else math.inf

    def end(self) -> End | None:
        """The limit that allows no more samples, if one does."""
        if not self.steps:
            return None
        if self.used() >= USABLE_SHARE or self.room() < FEWEST_STEPS_IN_ROOM:
            return End.MEMORY
        if self.quiet_seconds >= self.limits.quiet_seconds:
            return End.TIME
        if self.seconds + self.step_seconds > self.limits.seconds:
            return End.BUSY if self.quiet_share < limit.BUSY_SHARE else End.TIME
        return None
