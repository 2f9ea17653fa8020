"""Decides how long to run: until the program is still, or has grown for long enough to call it a leak."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict.attribution import Reading
from leakbook.analysis.verdict.rule import Ruling, Stage, judge
from leakbook.sampling.session import Session

LOOK_GROWTH = 1.25
HORIZON_SECONDS = 9.0
HORIZON_STEPS, CHEAP_HORIZON_SECONDS = 500_000, 2.5
HORIZON_BYTES = 200_000_000
FEWEST_HORIZON_STEPS, SLOW_HORIZON_SECONDS = 3000, 30.0
LAST_SHARE_OF_LIMITS = 0.6
PAST_THE_BOUND = 1.6
MOST_EXPLANATIONS = 3
BYTES_PER_OBJECT = 60


@dataclass(frozen=True)
class Request:
    """What an explanation is to cover."""

    steps: int
    whole: bool
    descriptors: bool


@dataclass(frozen=True)
class Explanation:
    leads: list[Lead]
    steps: int
    at: int
    seconds_per_object: float = 0.0
    objects: int = 0
    left_out: bool = False
    """Large containers that had not changed were skipped."""


class Course:
    def __init__(self, session: Session, explain: Callable[[Request], Explanation]) -> None:
        self.session, self.plan, self.explain = session, session.plan, explain
        self.explanations: list[Explanation] = []
        self.frozen = False

    def reading(self) -> Reading:
        leads = self.explanations[-1].leads if self.explanations else []
        samples, (*earlier, restart) = self.session.samples, self.session.restarts
        if earlier and self.is_spent() and self.session.sampled_steps < restart * 1.3:
            kept = samples["step"].index(restart)  # too little came after it to judge by
            samples, restart = {name: column[:kept] for name, column in samples.items()}, earlier[-1]
        return Reading(samples, leads, self.plan, restart)

    def run(self) -> tuple[Reading, Ruling]:
        session = self.session
        session.advance(1, 1)
        self.frozen = True
        while True:
            reading, ruling = self.run_fixed(self.plan.steps) if self.plan.steps else self.run_until_clear()
            if ruling.verdict == "no-leak" or not self.was_frozen_garbage(reading):
                return reading, ruling

    def run_fixed(self, steps: int) -> tuple[Reading, Ruling]:
        session = self.session
        end = session.restarts[-1] + steps
        while session.steps < end and not self.is_spent():
            session.advance(end - session.steps, 64)
        reading = self.reading()
        while request := self.request(reading, "final"):
            self.explanations.append(self.explain(request))
            reading = self.reading()
        return reading, judge(reading, "final")

    def run_until_clear(self) -> tuple[Reading, Ruling]:
        session, noisy = self.session, False
        while True:
            look, before_horizon = max(session.steps * LOOK_GROWTH, 16), not self.is_at_horizon()
            while session.steps < look and not self.is_spent():
                session.advance(math.ceil(look), 400 if noisy else 64)
                if before_horizon and self.is_at_horizon():
                    break
            reading = self.reading()
            while request := self.request(reading, self.stage(reading)):
                self.explanations.append(self.explain(request))
                reading = self.reading()
                if not self.is_spent() and self.was_frozen_garbage(reading):
                    reading = self.reading()
                    break
            stage = self.stage(reading)
            ruling = judge(reading, stage)
            if stage == "final" or (
                ruling.verdict != "inconclusive" and self.has_seen_enough(reading, stage)
            ):
                return reading, ruling
            noisy = reading.memory.high - reading.memory.low > max(1, abs(reading.memory.slope) / 2)

    def is_spent(self) -> bool:
        session = self.session
        late = session.seconds + session.step_seconds > session.limits.seconds
        return session.steps > 0 and (late or session.used() >= LAST_SHARE_OF_LIMITS or session.room() < 5)

    def is_at_horizon(self) -> bool:
        session = self.session
        seconds = session.stepping_seconds
        grown = max(session.gained("live"), session.gained("mapped")) >= HORIZON_BYTES
        many = session.steps >= HORIZON_STEPS and seconds >= CHEAP_HORIZON_SECONDS
        far = (session.seconds >= HORIZON_SECONDS or many or grown) and session.steps >= FEWEST_HORIZON_STEPS
        return (far or session.seconds >= SLOW_HORIZON_SECONDS) and session.steps >= self.plan.min_steps

    def stage(self, reading: Reading) -> Stage:
        if self.is_spent():
            return "final"
        session = self.session
        within_reach = min(
            (session.limits.seconds - session.seconds) / session.step_seconds, session.room() / 2
        )
        for each in reading.filling:
            if (reading.steps + each.steps_left) * PAST_THE_BOUND - reading.steps < within_reach:
                return "early"
        return "horizon" if self.is_at_horizon() else "early"

    def has_seen_enough(self, reading: Reading, stage: Stage) -> bool:
        """Enough for a leak that comes once in hundreds of steps, and in thousands where steps are cheap."""
        steps, seconds = reading.steps, self.session.seconds
        # A buffer that doubles lies still for half of any run.
        if steps < self.plan.min_steps or reading.start > steps * (0.45 if stage == "early" else 0.7):
            return False
        thorough = steps >= 20_000 or (steps >= 1000 and seconds >= 0.3) or (steps >= 500 and seconds >= 5)
        return stage == "horizon" or thorough

    def request(self, reading: Reading, stage: Stage) -> Request | None:
        """The explanation that is needed now, if one is."""
        session = self.session
        window = max(
            min(20, 3 / session.step_seconds), min(0.25 / session.step_seconds, 2000, reading.steps), 4
        )
        most = min(session.room() / 3, (session.limits.deadline - session.clock()) / session.step_seconds / 4)
        descriptors = reading.resources["fds"].rise > 0
        if reading.is_still or most < 1 or len(self.explanations) >= MOST_EXPLANATIONS:
            return None
        if not self.explanations:
            due = (
                reading.steps >= 2000 or (session.seconds >= 1 and reading.steps >= 60)
            ) or session.used() > 0.15
            settled = (
                stage != "early" and not reading.memory.rising and judge(reading, stage).verdict == "no-leak"
            )
            wanted = not settled and (due or stage != "early")
            return Request(math.ceil(min(window, most)), self.plan.profile, descriptors) if wanted else None

        last, memory = self.explanations[-1], reading.memory
        objects = last.objects + max(session.gained("live"), 0) / BYTES_PER_OBJECT
        done_by = session.seconds + last.seconds_per_object * objects
        if (
            stage == "early"
            or done_by > session.limits.seconds + 5
            or judge(reading, stage).verdict == "no-leak"
        ):
            return None
        growing = (memory.rising and not memory.fading) or reading.rising_resources
        stale = (
            memory.rising
            and last.at < reading.steps
            and abs(reading.explained - memory.slope) > 0.3 * memory.slope
        )
        short = memory.rising and reading.explained < memory.slope * (0.8 if last.left_out else 0.5)
        thin = short or not (reading.certain or reading.likely or reading.filling)
        longer = min(8 * max(window, last.steps), 2 / session.step_seconds, most)
        if growing and thin and (last.left_out or longer >= 2 * last.steps):
            return Request(math.ceil(max(longer, min(window, most))), True, descriptors)
        if growing and (stale or (thin and last.at < reading.steps)):
            return Request(math.ceil(min(max(window, last.steps), most)), self.plan.profile, descriptors)
        return None

    def was_frozen_garbage(self, reading: Reading) -> bool:
        """Frozen garbage is never collected, and may hold what came later. If it did, start over."""
        session = self.session
        held = sum(each.bytes_per_step for each in reading.certain + reading.likely if each.is_held)
        if not self.frozen or not reading.memory.rising or held > reading.memory.slope / 2:
            return False
        before = session.read()["live"]
        session.inspector.unsettle()
        self.frozen = False
        if before - session.read()["live"] < reading.memory.rise / 2:
            return False
        self.explanations.clear()
        session.disturbed = True
        session.resume()
        return True
