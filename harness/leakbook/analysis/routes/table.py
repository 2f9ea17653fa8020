"""Puts the routes into a result: those that feed each finding, and a row for every one."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from leakbook.analysis.routes.feeders import Feeder
from leakbook.model.results import Finding, Result
from leakbook.model.routes import LeftOut, Route

WHOLE_HEAP = "bytes"
"""The series of all the bytes in use, for growth that has no length or count to follow."""
SOLE_SHARE = 0.8
"""Of the growth. Only a finding this large is what that series shows."""


@dataclass(frozen=True)
class Traced:
    """The routes that feed one series."""

    feeders: Sequence[Feeder]
    covered: float = 1.0
    """The share of a holder's containers that the series counts."""


def with_routes(
    result: Result,
    answers: Mapping[tuple[str, int], int],
    left_out: Sequence[LeftOut],
    traced: Mapping[str, Traced],
    visits: Mapping[str | None, int],
) -> Result:
    """`answers` counts by route and status. `traced` is by fingerprint, or for the WHOLE_HEAP."""
    rates: defaultdict[str, float] = defaultdict(float)
    shares: defaultdict[str, float] = defaultdict(float)
    growing = (*result.findings, *result.suspects)

    def add(feeders: Sequence[Feeder], unit_bytes: float, share: float) -> None:
        for each in feeders:
            rates[each.route] += each.per_request * unit_bytes
            shares[each.route] += each.share * share

    def triggered(finding: Finding) -> Finding:
        feeders, unit_bytes = feeders_of(finding, traced)
        add(feeders, unit_bytes, finding.share)
        return replace(finding, triggers=tuple(each.route for each in feeders))

    findings, suspects = tuple(map(triggered, result.findings)), tuple(map(triggered, result.suspects))
    if not growing and result.leaks_memory and WHOLE_HEAP in traced:
        add(traced[WHOLE_HEAP].feeders, 1, 1)
    statuses: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for (name, status), count in answers.items():
        statuses[name][status] += count

    def row(name: str, counts: Counter[int]) -> Route:
        answered = sum(count for status, count in counts.items() if status // 100 == 2)
        route = Route(name, counts.total(), answered, counts.most_common(1)[0][0], visits.get(name, 0))
        if rates and route.measured_requests:
            return replace(route, bytes_per_request=rates.get(name, 0.0), share=shares.get(name, 0.0))
        return route

    rows = sorted(
        (row(*each) for each in statuses.items()),
        key=lambda each: (-(each.share or 0), each.name not in rates, each.name.split()[::-1]),
    )
    # 101 opens a WebSocket.
    refused = (each.name for each in rows if not each.answered_2xx and each.usual_status != 101)
    return replace(
        result,
        findings=findings,
        suspects=suspects,
        routes=tuple(rows),
        routes_left_out=tuple(left_out),
        routes_never_2xx=tuple(refused),
    )


def feeders_of(finding: Finding, traced: Mapping[str, Traced]) -> tuple[Sequence[Feeder], float]:
    """With the bytes that one unit of their series stands for."""
    if finding.bytes_per_second:
        return (), 0
    for holder in (finding, *finding.parts):
        if own := traced.get(holder.fingerprint):
            entries = holder.entries_per_step * own.covered
            return own.feeders, finding.bytes_per_step / entries if entries > 0 else 0
    if finding.share >= SOLE_SHARE and WHOLE_HEAP in traced:
        return traced[WHOLE_HEAP].feeders, 1
    return (), 0
