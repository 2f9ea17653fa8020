"""How fast a series rises, judged by its floor: noise and sawteeth only ever add to what is in use."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean, linear_regression, median

from leakbook.analysis.verdict import thresholds as limit

Point = tuple[float, float]

STUDENT_T = {2: 31.60, 3: 12.92, 4: 8.610, 5: 6.869, 6: 5.959}
"""For an interval of CONFIDENCE, by degrees of freedom. SciPy would take longer to load than a look does."""


@dataclass(frozen=True)
class Trend:
    """A line through the lowest sample of each block. Rates are per step."""

    slope: float = 0.0
    low: float = 0.0
    high: float = 0.0
    """The confidence interval of the slope."""
    rise: float = 0.0
    """From the first floor to the last."""
    gain: float = 0.0
    """From the highest floor of the first half to the last."""
    spread: float = 0.0
    """From the lowest floor to the highest."""
    rising: bool = False
    slowing: bool = False
    """It rose more slowly at the end than at the start."""
    may_jump: bool = False
    """It lies still, but so far it has jumped after every such flat."""


def fit(steps: Sequence[float], values: Sequence[float], start: float = 0) -> Trend:
    """The trend from step `start` on. Missing values are NaN."""
    points = [(x, y) for x, y in zip(steps, values, strict=True) if not math.isnan(y)]
    window = since(points, start)
    if len(window) < limit.FEWEST_POINTS:
        return Trend()
    trend = trend_of(window)
    if (trend.low > 0 and not trend.slowing) or not gains_like_a_table(points):
        return trend
    # A table that doubles is flat almost everywhere. Only a longer stretch shows that it keeps pace.
    stretch = since(points, points[-1][0] / 2**limit.DOUBLINGS)
    never_falls = all(later[1] >= earlier[1] - limit.STAIR_DIP for earlier, later in pairwise(stretch))
    if trend.rise <= limit.STAIR_DIP:
        return replace(trend, may_jump=never_falls)
    longer = trend_of(stretch)
    if never_falls and trend.low <= 0:
        return replace(longer, rising=True, slowing=False)
    return longer if longer.low > 0 and not longer.slowing else trend


def trend_of(window: Sequence[Point]) -> Trend:
    floors = block_floors(window)
    trend, rates = line_through(floors), [rate(*pair) for pair in pairwise(floors)]
    # A table that resizes, or a rare event, widens the interval. Yet no block ends lower than the last.
    climbs = min(rates) >= 0 and sum(each > 0 for each in rates) >= limit.FEWEST_CLIMBS
    slowing = is_slowing(floors) or has_just_stopped(window, floors)
    return replace(trend, rising=trend.low > 0 or climbs, slowing=slowing)


def since(points: Sequence[Point], start: float) -> Sequence[Point]:
    return points[bisect_left(points, (start, -math.inf)) :]


def line_through(floors: Sequence[Point]) -> Trend:
    xs, ys = zip(*floors, strict=True)
    slope, intercept = linear_regression(xs, [y - ys[0] for y in ys])
    scatter = sum((y - ys[0] - intercept - slope * x) ** 2 for x, y in floors) / (len(floors) - 2)
    middle = fmean(xs)
    margin = STUDENT_T[len(floors) - 2] * math.sqrt(scatter / sum((x - middle) ** 2 for x in xs))
    gain = ys[-1] - max(ys[: len(ys) // 2])
    return Trend(slope, slope - margin, slope + margin, ys[-1] - ys[0], gain, max(ys) - min(ys))


def is_slowing(floors: Sequence[Point]) -> bool:
    rates, half = [rate(*pair) for pair in pairwise(floors)], len(floors) // 2
    # The medians are deaf to one resize, and the means to flats between rare events.
    in_median = median(rates[-half + 1 :]) < limit.SLOWING_RATIO * median(rates[: half - 1])
    in_mean = rate(floors[-half], floors[-1]) < limit.SLOWING_RATIO * rate(floors[0], floors[half - 1])
    if (in_median and in_mean) or len(rates) < limit.FEWEST_POINTS:
        return in_median and in_mean
    change = line_through([(x, each) for (x, _), each in zip(floors, rates, strict=False)])
    return change.high < 0 and -change.rise > limit.SLIGHT_SLOWING * fmean(rates)


def has_just_stopped(window: Sequence[Point], floors: Sequence[Point]) -> bool:
    """It ends further below its earlier line than it has ever been, which the floors are too few to show."""
    (first, base), earlier = floors[0], floors[len(floors) // 2 + 1]
    slope = rate(floors[0], earlier)
    usual_dip = min(y - base - slope * (x - first) for x, y in window if x <= earlier[0])
    expected = slope * (window[-1][0] - first)
    return window[-1][1] - base < (1 - limit.STOPPED_SHORTFALL) * expected + limit.NOISE_MULTIPLE * usual_dip


def rate(first: Point, last: Point) -> float:
    return (last[1] - first[1]) / (last[0] - first[0])


def block_floors(points: Sequence[Point]) -> list[Point]:
    """Blocks span equal numbers of steps, as far as there are samples to fill them."""
    blocks = min(limit.BLOCKS, len(points))
    first, span = points[0][0], points[-1][0] - points[0][0]
    cuts = [0]
    for block in range(1, blocks):
        cut = bisect_left(points, (first + span * block / blocks, -math.inf))
        cuts.append(min(max(cut, cuts[-1] + 1), len(points) - blocks + block))
    return [min(points[a:b], key=lambda point: point[1]) for a, b in pairwise([*cuts, len(points)])]


def gains_like_a_table(points: Sequence[Point]) -> bool:
    """Pools that grow fourfold, or several tables out of step, are even only over longer stretches."""
    return gains_in_proportion(points, 2) or (still_jumps(points) and gains_in_proportion(points, 4))


def gains_in_proportion(points: Sequence[Point], factor: int) -> bool:
    """Each stretch, `factor` times as long as the one before, gains about that much more."""
    ends = (points[-1][0] / factor**power for power in range(limit.DOUBLINGS, -1, -1))
    marks = [points[bisect_left(points, (end, -math.inf))] for end in ends]
    gains = [later[1] - earlier[1] for earlier, later in pairwise(marks)]
    least, most = (factor**power for power in limit.PROPORTION)
    return gains[0] > 0 and all(least * was <= now <= most * was for was, now in pairwise(gains))


def still_jumps(points: Sequence[Point]) -> bool:
    """Its latest flat is no longer, for its place in the run, than the earlier ones."""
    base, last = points[0][1], points[-1][0]
    stairs = pairwise(since(points, last / 4**limit.DOUBLINGS))
    jumps = [x for (_, was), (x, now) in stairs if now - was > (now - base) * limit.STAIR_SHARE]
    longest = max((later / earlier for earlier, later in pairwise(jumps)), default=0)
    return len(jumps) >= limit.DOUBLINGS and last / jumps[-1] <= limit.LONGEST_FLAT * longest
