"""Error rates of the verdict rule on seeded series, through the real loop of looks and on a virtual clock.

No holder is ever found here, so every verdict rests on the curve alone.
"""

import math
import random
import sys
from collections import Counter

from leakbook.analysis.verdict import thresholds
from leakbook.model.run import Plan
from leakbook.sampling.explainer import Explanation
from leakbook.sampling.session import Limits, Session
from leakbook.sampling.stopping import StoppingRule

BASELINE = 20_000_000
FIRST_SEED = 10_000  # apart from the seeds that the rule was tuned on


def spread(chance, low, high):
    return math.exp(chance.uniform(math.log(low), math.log(high)))


def noise(chance, reach):
    swing = spread(chance, 100, 700_000)
    return lambda step: chance.uniform(0, swing)


def drifting_noise(chance, reach):
    swing, level = spread(chance, 100, 100_000), 0.0

    def at(step):
        nonlocal level
        level = 0.7 * level + chance.gauss(0, swing)
        return level

    return at


def one_off_steps(chance, reach):
    jumps = [(spread(chance, 1, reach), spread(chance, 100, 2_000_000)) for _ in range(chance.randint(1, 4))]
    return lambda step: sum(height for at, height in jumps if step >= at)


def plateau(chance, reach):
    rate, full = spread(chance, 24, 2000), spread(chance, 10, 0.9 * reach)
    return lambda step: rate * min(step, full)


def slow_approach(chance, reach):
    rate, scale = spread(chance, 24, 2000), spread(chance, 10, reach / 3)
    return lambda step: rate * scale * (1 - math.exp(-step / scale))


def sawtooth(chance, reach):
    rate, period = spread(chance, 24, 2000), round(spread(chance, 10, min(5000, reach / 3)))
    return lambda step: rate * (step % period)


def steady(chance, reach):
    rate = spread(chance, 8, 2000)
    return lambda step: rate * step


def rare(chance, reach):
    each = spread(chance, 1000, 100_000)
    return lambda step: each * (step // 100)


def resizing_table(chance, reach):
    growth, entry, cargo = chance.choice([1.125, 2]), chance.choice([8, 32]), chance.choice([0, 24, 200])
    return lambda step: cargo * step + entry * growth ** math.ceil(math.log(max(step, 1), growth))


def pool_and_table(chance, reach):
    """One grows fourfold and the other doubles, each on its own schedule."""
    parts = [(growth, spread(chance, 4, 60), spread(chance, 1, growth)) for growth in (4, 2)]
    return lambda step: sum(
        entry * first * growth ** math.ceil(math.log(max(step / first, 1), growth))
        for growth, entry, first in parts
    )


def full_table(chance, reach):
    table, full = pool_and_table(chance, reach), spread(chance, 10, reach / 5)
    return lambda step: table(min(step, full))


def beneath(cover):
    def make(chance, reach):
        rate, covering = spread(chance, 24, 500), cover(chance, reach)
        return lambda step: rate * step + covering(step)

    return make


CLEAN = {
    "noise": noise,
    "drifting noise": drifting_noise,
    "one-off steps": one_off_steps,
    "plateau": plateau,
    "slow approach": slow_approach,
    "sawtooth": sawtooth,
    "tables that fill": full_table,
}
LEAKING = {
    "steady": steady,
    "once in 100 steps": rare,
    "resizing table": resizing_table,
    "pool and table": pool_and_table,
    "beneath noise": beneath(noise),
    "beneath a sawtooth": beneath(sawtooth),
    "beneath a plateau": beneath(plateau),
}


class Program:
    """Both the workload and its inspector."""

    def __init__(self, shape, seed):
        chance = random.Random(seed)
        self.step_seconds = spread(chance, 2e-5, 3e-3)
        # What levels off does so within a quarter of a default run.
        self.live = shape(chance, min(9 / self.step_seconds, 100_000))
        self.steps = self.seconds = 0

    def advance(self, steps, concurrency):
        self.steps += steps
        self.seconds += steps * self.step_seconds

    def sample(self):
        self.seconds += 0.001
        live = BASELINE + round(self.live(self.steps))
        return {"live": live, "rss": live}

    def settle(self):
        pass

    unsettle = settle


class BlindExplainer:
    """It runs the steps that it is asked to, and finds nothing."""

    leads = ()

    def __init__(self, session):
        self.session, self.history = session, []

    def explain(self, request):
        self.session.disturbed = True
        last = self.session.steps + request.steps
        while not request.is_traced and self.session.steps < last and not self.session.end():
            self.session.advance(request.steps)
        self.session.run(request.steps if request.is_traced else 1)
        self.session.disturbed = True
        self.history.append(Explanation(request.steps, self.session.sampled_steps, not request.is_traced))

    survey = explain

    def wait_for_stores(self, leads):
        return False

    def forget(self):
        self.history = []


def simulate(shape, seed):
    program = Program(shape, seed)
    limits = Limits(quiet_seconds=thresholds.DEFAULT_SECONDS * thresholds.SAMPLING_SHARE, memory=2e9)
    session = Session(program, program, Plan(), limits, clock=lambda: program.seconds)
    return StoppingRule(session, BlindExplainer(session)).run().ruling.verdict


def tally(shape, runs):
    return Counter(simulate(shape, seed) for seed in range(FIRST_SEED, FIRST_SEED + runs))


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 500
    print("| series | truth | runs | wrong | inconclusive |\n|---|---|---|---|---|")
    for truth, wrong, shapes in (("clean", "leak", CLEAN), ("leaking", "no-leak", LEAKING)):
        for name, shape in shapes.items():
            counts = tally(shape, runs)
            print(f"| {name} | {truth} | {runs} | {counts[wrong]} | {counts['inconclusive']} |", flush=True)
