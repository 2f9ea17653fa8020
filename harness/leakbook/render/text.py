"""A result, for a terminal or a failing test."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from leakbook.model.results import RESOURCE_NOUNS, Finding, Frame, Result
from leakbook.model.units import amount, signed, size
from leakbook.render.routes import route_lines

MOST_FINDINGS = 10
WORTH_MENTIONING = 0.1
RARE = 0.01
"""Fewer than this a step read better as one in so many steps."""
MOST_SUSPECTS, MOST_WARNINGS, MOST_PARTS, MOST_TRIGGERS = 3, 5, 3, 3
SHORT_NAMES, LONGEST_SHORT_NAME = 2, 44
"""An attribute and its owner say where it is, in half a line."""
WIDEST_PLACE = 36
LONGEST_LINE = 200
"""A bundled file may be one line."""
PLUMBING = re.compile(r"\._events\.[\w$]+$|\.__traceback__$")
"""The runtime's own attributes, which do not say whose it is."""
KEY = re.compile(r"""\[(?:'[^']*'|"[^"]*"|[^\]]*)\]""")
NAME = re.compile(r"(?:^|→ |\.(?![cm]?[jt]s\b)|/(?=[^/]*$))([\w#$@<])")
NARROW = "To find it, leave calls out of the step until the growth stops, and start from the last one."
UNSEEN = "It may be garbage that awaits a collection, or native memory. `leakbook check` tells them apart."
OTHER_RELEASES = "To try the newest release, or to find the first one that leaks:"
USUAL_METERS = ("glibc", "glibc and pymalloc", "V8")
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


def short_name(finding: Finding) -> str:
    """The last names of its holder: `bus._listeners['abort']`, of `shop.app.bus._listeners['abort']`."""
    name = finding.name
    if finding.mechanism in STORED_AT and " → " not in name and " " in name:
        return name
    starts = [
        each.start(1) for each in NAME.finditer(KEY.sub(lambda key: "[" + " " * (len(key[0]) - 1), name))
    ]
    wanted = SHORT_NAMES + bool(PLUMBING.search(name))
    short = name[starts[-wanted:][0] :] if finding.holder and starts else name
    if len(short) <= LONGEST_SHORT_NAME:
        return short
    names, _, _ = short.partition("[")
    return f"{names}[…]" if len(names) <= LONGEST_SHORT_NAME else name[starts[-1] :].partition("[")[0]


class CitedLine(NamedTuple):
    role: str
    frame: Frame
    is_inferred: bool


def cited_lines(finding: Finding) -> list[CitedLine]:
    """The user's lines come first, from the nearest outward. No line is cited twice."""
    keeps_files = bool(finding.holder) and finding.mechanism == "descriptor"
    stores = "stored at" if keeps_files else STORED_AT.get(finding.mechanism, "stored at")
    stored = [(stores, finding.stored_at, "stored_at")]
    callers = [("called from", each, "called_from") for each in finding.callers or [finding.called_from]]
    if finding.own_line != finding.stored_at and finding.own_line:
        callers[0] = ("your line", *callers[0][1:])
    made = [("opened at" if keeps_files else "allocated", each, "") for each in cited_allocations(finding)]
    lines: dict[tuple[str, str], CitedLine] = {}
    for role, frame, field in [
        *(stored + callers if finding.own_line == finding.stored_at else callers + stored),
        *(("also fed by", each, "") for each in finding.also_fed_by),
        *made,
    ]:
        if frame:
            cited = CitedLine(role, frame, field in finding.inferred or frame.inferred)
            lines.setdefault((frame.place, frame.function if frame.origin == "native" else ""), cited)
    return list(lines.values())


def evidence_words(finding: Finding, quoted: Callable[[str], str] = str) -> str:
    others = " and ".join(map(quoted, finding.held_with))
    if finding.saves_bytes_per_step is None:
        how = "its line ran as the holder grew" if finding.evidence == "seen" else "from snapshots and stacks"
        return f"{finding.evidence}: {how}" + (f". The same objects are kept by {others}" if others else "")
    saves, unit = finding.saves_bytes_per_step, "step"
    if finding.bytes_per_second and finding.bytes_per_step:
        saves, unit = saves * finding.bytes_per_second / finding.bytes_per_step, "second"
    if others:
        keep = "keeps" if len(finding.held_with) == 1 else "keep"
        return f"proved: {others} {keep} the same objects. Mending all of them saves {size(saves)} per {unit}"
    what = "every line that feeds it" if finding.also_fed_by else "it"
    return f"proved: its growth stopped when it was cut. Mending {what} saves {size(saves)} per {unit}"


def named_triggers(finding: Finding, quoted: Callable[[str], str] = str) -> list[str]:
    more = len(finding.triggers) - MOST_TRIGGERS
    return [*map(quoted, finding.triggers[:MOST_TRIGGERS]), *([f"{more:,} more"] if more > 0 else [])]


def finding_lines(number: int, finding: Finding) -> Iterator[str]:
    title = (f"{finding.own_line.place}  " if finding.own_line else "") + short_name(finding)
    yield f"{number}. {title:<42}  {growth(finding)}"
    lines, rows = cited_lines(finding), list[tuple[str, str]]()
    width = min(max((len(each.frame.place) for each in lines), default=0), WIDEST_PLACE)
    for index, (role, frame, is_inferred) in enumerate(lines):
        text = f"{frame.place:<{width}}  {(frame.source or frame.function)[:LONGEST_LINE]}"
        rows.append(
            ("" if index and role == lines[index - 1].role else role, text + "  (inferred)" * is_inferred)
        )
    if finding.path:
        rows.append(("held by" if finding.holder else "cycle", " → ".join((*finding.path, finding.kept))))
    rows += [
        ("" if index else "grows too", each.name) for index, each in enumerate(finding.parts[:MOST_PARTS])
    ]
    if (more := len(finding.parts) - MOST_PARTS) > 0:
        rows.append(("", f"and {more:,} more"))
    rows += [
        ("mechanism", finding.mechanism),
        ("evidence", evidence_words(finding)),
        ("remedy", finding.remedy),
    ]
    rows += [("" if index else "fed by", each) for index, each in enumerate(named_triggers(finding))]
    yield from (f"   {title:<11} {text}" for title, text in rows)


def footnotes(result: Result) -> Iterator[str]:
    unit, advice = ("step", NARROW) if result.steps else ("second", UNSEEN)
    if (more := len(result.findings) - MOST_FINDINGS) > 0:
        yield f"{more:,} smaller findings are in the --json output."
    if result.unexplained_bytes_per_step > WORTH_MENTIONING * abs(result.bytes_per_step) > 0:
        share = result.unexplained_bytes_per_step / result.bytes_per_step
        yield f"Unexplained: {size(result.unexplained_bytes_per_step)} per {unit} ({share:.0%}). {advice}"
    growing = {name: rate for name, rate in result.resources_per_step.items() if rate}
    for title, rates in (("Resources", growing), ("Gauges", result.gauges_per_step)):
        counts = [f"{RESOURCE_NOUNS.get(name, name)} {signed(rate)}" for name, rate in rates.items()]
        if counts:
            yield f"{title} per {unit}: {', '.join(counts)}"
    for suspect in result.suspects[:MOST_SUSPECTS]:
        where = f"{line.place}, " if (line := suspect.own_line or suspect.stored_at) else ""
        yield f"Suspect, not confirmed: {where}{suspect.name}, {growth(suspect)}"
    if result.meter and result.meter not in USUAL_METERS:
        yield f"Meter: {result.meter}."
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
    paragraphs = map("\n".join, [[headline(result)], *findings, route_lines(result), footnotes(result)])
    return "\n\n".join(filter(None, paragraphs))
