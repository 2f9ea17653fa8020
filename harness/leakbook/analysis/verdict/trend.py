"""How fast a series rises, judged by its floor: noise and sawteeth only ever add to what is in use."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, linear_regression, median

Point = tuple[float, float]

BLOCKS = 8
FEWEST_POINTS = 4
STUDENT_T = {2: 31.60, 3: 12.92, 4: 8.610, 5: 6.869, 6: 5.959}
"""For a 99.9% interval, by degrees of freedom."""
SLOWING = 0.8
FEWEST_JUMPS = 4


@dataclass(frozen=True)
class Trend:
    """Rates are per step."""

    slope: float = 0.0
    low: float = 0.0
    high: float = 0.0
    rise: float = 0.0
    """From the first floor to the last."""
    fading: bool = False
    """It rose more slowly at the end than at the start."""

    @property
    def rising(self) -> bool:
        return self.low > 0

    def within(self, tolerance: float) -> bool:
        return -tolerance <= self.low and self.high <= tolerance


def fit(steps: Sequence[float], values: Sequence[float], start: float = 0) -> Trend:
    """The trend from step `start` on. Missing values are NaN."""
    points = [(x, y) for x, y in zip(steps, values, strict=True) if not math.isnan(y)]
    window = points[bisect_left(points, (start, -math.inf)) :]
    if len(window) < FEWEST_POINTS:
        return Trend()
    floors = block_floors(window)
    xs, ys = zip(*floors, strict=True)
    slope, intercept = linear_regression(xs, [y - ys[0] for y in ys])
    scatter = sum((y - ys[0] - intercept - slope * x) ** 2 for x, y in floors) / (len(floors) - 2)
    middle = fmean(xs)
    margin = STUDENT_T[len(floors) - 2] * math.sqrt(scatter / sum((x - middle) ** 2 for x in xs))
    rates = [rate(*pair) for pair in pairwise(floors)]
    low, high, rise = slope - margin, slope + margin, ys[-1] - ys[0]

    # A table that resizes widens the interval, yet every block still ends higher than the last.
    if len(floors) == BLOCKS and min(rates) > max(low, median(rates) / 2, 0):
        low = min(*rates, slope)
    if low <= 0 and (stairs := staircase_rate(points)):
        # On one long flat, only more steps can tell whether another jump comes.
        return Trend(stairs, stairs / 2, stairs * 2, rise) if rise > stairs else Trend(high=stairs * 2)

    half = len(floors) // 2
    slowing = median(rates[-half + 1 :]) < SLOWING * median(rates[: half - 1])
    slowing &= rate(floors[-half], floors[-1]) < SLOWING * rate(floors[0], floors[half - 1])
    return Trend(slope, low, high, rise, slowing or has_just_stopped(window, floors))


def has_just_stopped(window: Sequence[Point], floors: Sequence[Point]) -> bool:
    """It ends further below its earlier line than it has ever been, which the floors are too few to show."""
    (first, base), earlier = floors[0], floors[len(floors) * 5 // 8]
    slope = rate(floors[0], earlier)
    usual = min(y - base - slope * (x - first) for x, y in window if x <= earlier[0])
    expected = slope * (window[-1][0] - first)
    return window[-1][1] - base < 0.96 * expected + 3 * usual


def rate(first: Point, last: Point) -> float:
    return (last[1] - first[1]) / (last[0] - first[0])


def block_floors(points: Sequence[Point]) -> list[Point]:
    """Blocks span equal numbers of steps, as far as there are samples to fill them."""
    blocks = min(BLOCKS, len(points))
    first, span = points[0][0], points[-1][0] - points[0][0]
    cuts = [0]
    for block in range(1, blocks):
        cut = bisect_left(points, (first + span * block / blocks, -math.inf))
        cuts.append(min(max(cut, cuts[-1] + 1), len(points) - blocks + block))
    return [min(points[a:b], key=lambda point: point[1]) for a, b in pairwise([*cuts, len(points)])]


def staircase_rate(points: Sequence[Point]) -> float | None:
    """A table that doubles is flat almost everywhere, but gains in proportion to the steps."""
    last = points[-1][0]
    if any(later[1] < earlier[1] - 4096 for earlier, later in pairwise(points) if earlier[0] > last / 16):
        return None
    # Pools that grow fourfold, or several tables out of step, are even only over longer stretches.
    return proportional_rate(points, 2, 4) or (
        proportional_rate(points, 4, 4) if still_jumps(points) else None
    )


def proportional_rate(points: Sequence[Point], factor: int, stretches: int) -> float | None:
    """If each stretch, `factor` times as long as the one before, gains about that much more."""
    ends = (points[-1][0] / factor**power for power in range(stretches, -1, -1))
    marks = [points[bisect_left(points, (end, -math.inf))] for end in ends]
    gains = [later[1] - earlier[1] for earlier, later in pairwise(marks)]
    least, most = factor**0.58, factor**1.6
    even = gains[0] > 0 and all(least * was <= now <= most * was for was, now in pairwise(gains))
    return rate(marks[0], marks[-1]) if even else None


def still_jumps(points: Sequence[Point]) -> bool:
    """Its latest flat is no longer, for its place in the run, than the earlier ones."""
    base, last = points[0][1], points[-1][0]
    jumps = [x for (_, was), (x, now) in pairwise(points) if x > last / 256 and now - was > (now - base) / 10]
    return len(jumps) >= FEWEST_JUMPS and last / jumps[-1] <= 1.1 * max(b / a for a, b in pairwise(jumps))
