"""Which routes feed a series, from its change during each request and each pause between two."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

FEWEST_GAINS = 5
"""Of one route. Pauses take two thirds of the time, so what ignores requests misses five once in 243."""
ENOUGH_GAINS, ENOUGH_VISITS = 8, 5
"""Of each route that feeds it, and of every other. More would change no answer."""
STRAY_WEIGHT = 5
"""For each gain in a pause, this many may have fallen into a request by the same chance."""
CERTAIN_GAINS = 3
"""What must be left of a route's gains, after all that may be another's or may have gone again."""
NOISY_LATE_GAINS = 30
"""A meter of bytes gains a little in many a pause, and in the first few that may be all that it gains."""
SMALLEST_METER_SHARE = 0.1
"""A meter of bytes also sees logs and pools fill, a little with every request."""


@dataclass(frozen=True)
class Window:
    route: str | None
    """None between requests, and wherever a request did not run alone."""
    changes: Mapping[str, float]
    """By series."""


@dataclass(frozen=True)
class Feeder:
    route: str
    per_request: float
    share: float


def reading_offset(windows: Sequence[Window], series: str) -> float:
    """What most pauses gain and most requests lose again, which is the meter's own doing."""
    pauses = [each.changes.get(series, 0) for each in windows if not each.route]
    requests = [-each.changes.get(series, 0) for each in windows if each.route]
    return max(min(median(pauses), median(requests)), 0) if pauses and requests else 0


class Tally:
    """One series, route by route."""

    def __init__(self, windows: Sequence[Window], series: str, *, is_noisy: bool = False) -> None:
        self.is_noisy = is_noisy
        self.visits = Counter(each.route for each in windows)
        self.gains: dict[str | None, list[float]] = {route: [] for route in (None, *self.visits)}
        self.net = dict.fromkeys(self.gains, 0.0)
        offset = reading_offset(windows, series) if is_noisy else 0
        for window in windows:
            change = window.changes.get(series, 0) + (offset if window.route else -offset)
            self.net[window.route] += change
            if change > 0:
                self.gains[window.route].append(change)
        self.total = sum(self.net.values())
        self.doubt = STRAY_WEIGHT * max(self.net[None], 0) - sum(min(each, 0) for each in self.net.values())

    def feeders(self) -> list[Feeder]:
        """Largest first."""
        gained = sum(max(each, 0) for each in self.net.values())
        found = [
            Feeder(route, net / self.visits[route], net / gained)
            for route, net in self.net.items()
            if route and self.is_certain(route)
        ]
        return sorted(found, key=lambda each: (-each.share, each.route))

    def is_certain(self, route: str) -> bool:
        """What one route adds another may take away, so its gain must outweigh all that was taken."""
        gains = sorted(self.gains[route])
        if len(gains) < FEWEST_GAINS:
            return False
        usual = gains[len(gains) // 2]
        net = self.net[route] - (gains[-1] - usual)  # the largest may be a table that grew
        if self.is_noisy and net < SMALLEST_METER_SHARE * self.total:
            return False
        return self.total > 0 and net - self.doubt >= CERTAIN_GAINS * usual

    @property
    def is_late(self) -> bool:
        """Much of it comes while no request runs."""
        fewest = NOISY_LATE_GAINS if self.is_noisy else CERTAIN_GAINS
        return len(self.gains[None]) >= fewest and STRAY_WEIGHT * self.net[None] > self.total > 0

    @property
    def is_settled(self) -> bool:
        feeders = {each.route for each in self.feeders()}
        if self.is_noisy:
            return bool(feeders) and all(len(self.gains[each]) >= ENOUGH_GAINS for each in feeders)
        rising = [route for route, net in self.net.items() if route and net > 0]
        return bool(rising) and all(len(self.gains[each]) >= ENOUGH_GAINS for each in rising)
