"""One column of a recording, set against the traffic that the process had."""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import StatisticsError, correlation, fmean
from typing import NamedTuple

from leakbook.analysis.verdict import thresholds as usual
from leakbook.analysis.verdict.live import thresholds as limit
from leakbook.analysis.verdict.trend import Point, Trend, block_floors, rate, trend_of
from leakbook.model.recording import COLLECTIONS, SPENT, WAITS, WORK
from leakbook.model.samples import LIVE, SECONDS, Table

USUAL_QUANTILE = 0.9
LEAST_MOVE = 1e-6
"""No two points may share a place on an axis."""
LEVEL = Trend()


@dataclass(frozen=True)
class Series:
    """`trend` is by the clock. `shape` is by whichever measure of traffic the values follow most closely."""

    first: float = 0.0
    last: float = 0.0
    seconds: float = 0.0
    """Without the lulls."""
    samples: int = 0
    trend: Trend = LEVEL
    shape: Trend = LEVEL
    slowing: bool = False
    falls: int = 0
    """How often it lost half of its whole range at once."""
    per_second: float = 0.0

    @property
    def is_long_enough(self) -> bool:
        return self.samples >= limit.FEWEST_SAMPLES and self.seconds >= limit.FEWEST_SECONDS

    @property
    def is_steady(self) -> bool:
        return self.shape.low > usual.MOST * self.shape.slope > 0 and not self.slowing


def busy_seconds(samples: Table, first: int = 0, last: int | None = None) -> float:
    """Between these rows."""
    rows = list(zip(samples[SECONDS], samples[WORK], strict=True))[first:last]
    spans = ((end - start, after - before) for (start, before), (end, after) in pairwise(rows))
    return sum(seconds for seconds, work in spans if work >= limit.BUSY_SHARE * seconds)


class Move(NamedTuple):
    """From one sample to the next."""

    gain: float
    seconds: float
    work: float
    waits: float
    spent: float
    """By the recorder, on a census or on tracing. Traffic may have slowed for it."""


def series_of(samples: Table, name: str, first: int = 0, *, is_exact: bool = True) -> Series:
    """From that row on. A meter that is not exact moves in a lull too."""
    columns = [samples.get(each, []) for each in (name, SECONDS, WORK, WAITS, SPENT)]
    rows = [row for row in list(zip(*columns, strict=False))[first:] if not math.isnan(row[0])]
    if len(rows) < usual.FEWEST_POINTS:
        (first_value, start, *_), (last, end, *_) = (rows[0], rows[-1]) if rows else [(0, 0)] * 2
        return Series(first_value, last, per_second=(last - first_value) / max(end - start, 1e-9))
    values = [row[0] for row in rows]
    moves = [Move(*(now - was for was, now in zip(*pair, strict=True))) for pair in pairwise(rows)]
    paces = sorted(each.work / each.seconds for each in moves)
    lull = limit.LULL_SHARE * paces[int(USUAL_QUANTILE * len(paces))]
    active = [each for each in moves if (each.gain and is_exact) or each.work >= lull * each.seconds]
    # To leave out a meter's moves would add up its noise, so those only take no time.
    points = (
        by_traffic(active)
        if is_exact
        else by_traffic(
            [each if each in active else each._replace(seconds=0, work=0, waits=0) for each in moves]
        )
    )
    calm = [each for each in active if each.spent < limit.DISTURBED_SHARE * each.seconds]
    undisturbed = by_traffic(calm) if is_exact and len(calm) >= limit.FEWEST_SAMPLES else points
    trend, is_judged = trend_of([(row[1], row[0]) for row in rows]), len(points) >= usual.FEWEST_POINTS
    return Series(
        first=values[0],
        last=values[-1],
        seconds=sum(each.seconds for each in active),
        samples=len(active) + 1,
        trend=trend,
        shape=trend_of(points) if is_judged else LEVEL,
        slowing=is_judged and (is_slowing(undisturbed, is_exact) or (is_exact and has_begun_to_fall(moves))),
        falls=sum(-each.gain > usual.MOST * (max(values) - min(values)) for each in moves),
        per_second=trend.slope,
    )


def has_begun_to_fall(moves: list[Move]) -> bool:
    """It only ever gained, until lately: its oldest entries may have come of age."""
    usual_gain = fmean(abs(each.gain) for each in moves)
    first = next((place for place, each in enumerate(moves) if each.gain < 0), 0)
    return first > len(moves) / 2 and min(each.gain for each in moves) < -usual_gain


def rate_between_collections(samples: Table, first: int) -> float:
    """The least that memory rose by, in a second, from each of the last full collections to the next."""
    columns = (samples.get(each, []) for each in (COLLECTIONS, SECONDS, LIVE))
    rows = [row for row in list(zip(*columns, strict=False))[first:] if not math.isnan(row[2])]
    floors = [now[1:] for was, now in pairwise(rows) if now[0] > was[0]][-limit.FEWEST_COLLECTIONS :]
    return min(rate(*pair) for pair in pairwise(floors)) if len(floors) == limit.FEWEST_COLLECTIONS else 0


def by_traffic(moves: list[Move]) -> list[Point]:
    """The gains so far, against the measure of traffic that they follow most closely."""
    heights = [0, *accumulate(each.gain for each in moves)]
    measures = zip(*((each.seconds, each.work, each.waits) for each in moves), strict=True)
    axes = [[0, *accumulate(max(each, LEAST_MOVE) for each in measure)] for measure in measures] or [[0]]
    return list(zip(max(axes, key=lambda axis: closeness(axis, heights)), heights, strict=True))


def closeness(axis: list[float], values: list[float]) -> float:
    try:
        return correlation(axis, values)
    except StatisticsError:  # the values never change
        return 0.0


def is_slowing(points: list[Point], is_exact: bool) -> bool:
    """In its later half, or at its very end, by more than chance."""
    floors = block_floors(points)
    first, middle, late = floors[0], floors[len(floors) // 2], floors[-2]
    end = points[-1] if is_exact else floors[-1]
    if not (earlier := rate(first, middle)) > 0:
        return False

    # Each sample's gain is set against its neighbour's, so that a rate that falls is not taken for chance.
    residuals = [now[1] - was[1] - earlier * (now[0] - was[0]) for was, now in pairwise(points)]
    scatter = math.sqrt(fmean((one - other) ** 2 for one, other in pairwise(residuals)) / 2)

    def falls_short(start: Point, ratio: float) -> bool:
        chance = scatter * math.sqrt(sum(x > start[0] for x, _ in points) if is_exact else 1)
        return end[1] - start[1] < ratio * earlier * (end[0] - start[0]) - max(chance, 1)

    return falls_short(middle, limit.SLOWING_RATIO) or (is_exact and falls_short(late, usual.FADED_RATIO))
