"""A server's routes, as rows and sentences that a terminal and a page share."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from leakbook.model.results import Result
from leakbook.model.routes import Route
from leakbook.model.units import size

MOST_ROWS, MOST_NAMED = 20, 12
"""In a terminal. The page and --json have them all."""
UNTRACED = "Its growth may come between requests, be rare, or be partly undone by another route."


def has_growth(result: Result) -> bool:
    return any(each.bytes_per_request is not None for each in result.routes)


def is_worth_showing(result: Result) -> bool:
    return len(result.routes) + len(result.routes_left_out) > 1


def route_columns(result: Result) -> list[str]:
    return ["Route", "Requests", "2xx", *(["Growth per request", "Share"] if has_growth(result) else [])]


def route_rows(result: Result, quoted: Callable[[str], str] = str) -> list[list[str]]:
    def growth(route: Route) -> list[str]:
        if route.bytes_per_request is None:
            return ["unknown", ""]
        return [size(route.bytes_per_request), f"{route.share or 0:.0%}"]

    return [
        [
            quoted(each.name),
            f"{each.requests:,}",
            f"{each.answered_2xx:,}",
            *growth(each) * has_growth(result),
        ]
        for each in result.routes
    ]


def coverage(result: Result, quoted: Callable[[str], str] = str, most: int | None = None) -> Iterator[str]:
    """What the verdict does not speak for."""

    def listed(names: Sequence[str]) -> str:
        more = len(names) - len(names[:most])
        return ", ".join(names[:most]) + (f" and {more:,} more" if more else "")

    reasons = defaultdict(list)
    for each in result.routes_left_out:
        reasons[each.reason].append(quoted(each.name))
    for reason, names in reasons.items():
        yield f"Left out, as {reason}: {listed(names)}"
    refused = [
        f"{quoted(each.name)} ({each.usual_status or 'no answer'})"
        for each in result.routes
        if each.name in result.routes_never_2xx
    ]
    if refused:
        yield f"Never answered 2xx, so their work was not measured: {listed(refused)}"
    untraced = [str(number) for number, each in enumerate(result.findings, 1) if not each.triggers]
    if untraced and is_worth_showing(result):
        yield f"No route is named for finding {listed(untraced)}, so the table leaves it out. {UNTRACED}"


def route_lines(result: Result) -> Iterator[str]:
    if is_worth_showing(result):
        rows = [route_columns(result), *route_rows(result)[:MOST_ROWS]]
        first, *others = (max(map(len, cells)) for cells in zip(*rows, strict=True))
        for name, *figures in rows:
            yield "  ".join([name.ljust(first), *map(str.rjust, figures, others, strict=True)]).rstrip()
        if (more := len(result.routes) - MOST_ROWS) > 0:
            yield f"{more:,} more routes are in the --json output."
    yield from coverage(result, most=MOST_NAMED)
