"""A result, for a terminal or a failing test."""

from __future__ import annotations

from collections.abc import Iterator

from leakbook.model.results import RESOURCE_NOUNS, Finding, Frame, Result
from leakbook.model.units import amount, signed, size

MOST_FINDINGS = 10
WORTH_MENTIONING = 0.1
RARE = 0.01
"""Fewer than this a step read better as one in so many steps."""
MOST_SUSPECTS, MOST_WARNINGS = 3, 5
STORED_AT = {"descriptor": "opened at", "task": "started at", "thread": "started at", "timer": "started at"}


def headline(result: Result) -> str:
    typical = size(result.bytes_per_step)
    ends, unit = list(map(size, result.interval)), " " + typical.split()[-1]
    low, high = (end.removesuffix(unit) if all(each.endswith(unit) for each in ends) else end for end in ends)
    rate = f"{typical} per step ({low} to {high})"
    if result.is_plain_growth:
        million = size(result.bytes_per_step * 1e6)
        return f"LEAK  {rate}, still growing after {result.steps:,} steps: {million} per million"
    label = result.verdict.upper().replace("-", " ")
    has_rate = result.basis not in ("rss", "too few steps") and result.steps > 0 and not result.follows_clock
    return f"{label}  {result.reason}" + (f" Memory: {rate}." if has_rate else "")


def growth(finding: Finding) -> str:
    """+1 Cart per step, 640 B (96%)"""
    count = finding.objects_per_step.get(finding.kept) or finding.entries_per_step
    noun = finding.kept if finding.kept in finding.objects_per_step or not finding.holder else "entries"
    cost, unit = finding.bytes_per_step, "step"
    if finding.bytes_per_second and cost:
        count, cost, unit = count * finding.bytes_per_second / cost, finding.bytes_per_second, "second"
    if not count or finding.mechanism == "buffer":
        return f"+{size(cost)} per {unit} ({finding.share:.0%})"
    if count < RARE:
        count, cost, unit = 1, cost / count, f"{1 / count:,.0f} {unit}s"
    return f"+{amount(count)} {noun} per {unit}" + (f", {size(cost)} ({finding.share:.0%})" if cost else "")


def cited_allocations(finding: Finding) -> list[Frame]:
    """The native frames, if any, then the innermost line outside the runtime."""
    native = [frame for frame in finding.allocated_at if frame.origin == "native"]
    written = [frame for frame in finding.allocated_at if frame.origin in ("own", "library")]
    return [*native[:3], *(written or finding.allocated_at[len(native) :])[:1]]


def finding_lines(number: int, finding: Finding) -> Iterator[str]:
    yield f"{number}. {finding.name:<42}  {growth(finding)}"
    places = [
        (STORED_AT.get(finding.mechanism, "stored at"), finding.stored_at, "stored_at"),
        ("called from", finding.called_from, "called_from"),
        *(
            ("" if index else "allocated", frame, "")
            for index, frame in enumerate(cited_allocations(finding))
        ),
    ]
    if finding.holder and finding.mechanism == "descriptor":
        places = [
            ("stored at", *places[0][1:]),
            places[1],
            *(("opened at", *each[1:]) for each in places[2:]),
        ]
    route = " → ".join((*finding.path, finding.kept))
    rows = [("held by" if finding.holder else "cycle", route)] if finding.path else []
    width = min(max((len(frame.place) for _, frame, _ in places if frame), default=0), 36)
    for title, frame, field in places:
        if frame and (field or frame != finding.stored_at):
            mark = "  (inferred)" if field in finding.inferred or frame.inferred else ""
            rows.append((title, f"{frame.place:<{width}}  {frame.source or frame.function}{mark}"))
    rows += [("mechanism", finding.mechanism), ("remedy", finding.remedy)]
    yield from (f"   {title:<11} {text}" for title, text in rows)


def footnotes(result: Result) -> Iterator[str]:
    if (more := len(result.findings) - MOST_FINDINGS) > 0:
        yield f"{more:,} smaller findings are in the --json output."
    if result.unexplained_bytes_per_step > WORTH_MENTIONING * abs(result.bytes_per_step) > 0:
        share = result.unexplained_bytes_per_step / result.bytes_per_step
        yield f"No finding explains {size(result.unexplained_bytes_per_step)} per step ({share:.0%})."
    growing = {name: rate for name, rate in result.resources_per_step.items() if rate}
    for title, rates in (("Resources", growing), ("Gauges", result.gauges_per_step)):
        counts = [f"{RESOURCE_NOUNS.get(name, name)} {signed(rate)}" for name, rate in rates.items()]
        if counts:
            yield f"{title} per step: {', '.join(counts)}"
    for suspect in result.suspects[:MOST_SUSPECTS]:
        where = f", stored at {suspect.stored_at.place}" if suspect.stored_at else ""
        yield f"Suspect, not confirmed: {suspect.name}, {growth(suspect)}{where}"
    if result.peak_rss:
        yield f"With no collection forced, RSS peaks at {size(result.peak_rss)}."
    yield from (f"Accepted: {each.name}, {growth(each)}" for each in result.accepted)
    for each in result.bounded:
        what = f"{each.holder} ({each.kind}, {each.detail})" if each.holder else f"{each.kind}: {each.detail}"
        yield f"{'Bounded, not' if each.holder else 'Not'} a leak: {what}"
    yield from (
        f"Warning: {each.category} ×{each.count:,} at {each.at.place}"
        for each in result.warnings[:MOST_WARNINGS]
    )
    if result.try_next:
        yield f"Next: {result.try_next}"


def describe(result: Result) -> str:
    findings = [finding_lines(*each) for each in enumerate(result.findings[:MOST_FINDINGS], 1)]
    paragraphs = map("\n".join, [[headline(result)], *findings, footnotes(result)])
    return "\n\n".join(filter(None, paragraphs))
