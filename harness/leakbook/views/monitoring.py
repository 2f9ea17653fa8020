"""The rate across commits and days: does it stay fixed?"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import TYPE_CHECKING

from leakbook.model.units import size
from leakbook.render.blocks import NOTHING, Answer, Block, Code, Group, Paragraph, Table, View, frame
from leakbook.render.inline import code, counted, listed
from leakbook.store.monitoring import Record

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.render.charts import Chart

WEEK = timedelta(days=7)
MOST_LABELLED = 10
MARKERS = {"no-leak": ("o", "fixed"), "leak": ("X", "bad"), "inconclusive": ("s", "inconclusive")}


def day(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d}"


def short(record: Record) -> str:
    return (record.commit or "")[:7]


@dataclass(frozen=True, repr=False)
class Monitoring(View):
    records: Sequence[Record]
    """Of one variant, oldest first."""
    command: str

    def answer(self) -> Answer:
        daily = f"Run {code(self.command)} every day, in CI."
        if not self.records:
            return Answer("no history", "waiting", "This case has not been monitored yet.", daily)
        latest = self.records[-1]
        streak = list(takewhile(lambda each: each.verdict == latest.verdict, reversed(self.records)))
        first, earlier = streak[-1], self.records[: -len(streak)]
        if latest.verdict == "inconclusive":
            sentence = f"The last measurement, on {day(latest.measured)}, was inconclusive."
            return Answer(
                "inconclusive", "unsure", sentence, f"Give it longer, with {code('--max-seconds')}."
            )
        if latest.verdict == "leak":
            clean = next((each for each in reversed(earlier) if each.verdict == "no-leak"), None)
            return leaking(first, latest, clean)
        span, count = latest.measured - first.measured, counted(len(streak), "clean measurement")
        if span >= WEEK:
            sentence = (
                f"Healthy for a week or more: {count} from {day(first.measured)} to {day(latest.measured)}."
            )
            return Answer("healthy", "good", sentence, "Close the ticket.")
        sentence = (
            f"No leak since {day(first.measured)}, in {count}; a week is up on {day(first.measured + WEEK)}."
        )
        return Answer("watching", "unsure", sentence, daily)

    def blocks(self) -> Iterable[Block]:
        return [self.answer()]

    def table(self) -> Table:
        rows = [
            [
                f"{each.measured.astimezone(UTC):%Y-%m-%d %H:%M}",
                code(short(each)),
                each.verdict.replace("-", " "),
                size(round(each.bytes_per_step, 1)),
                f"{each.steps:,}",
            ]
            for each in reversed(self.records)
        ]
        return Table(["Measured (UTC)", "Commit", "Verdict", "Per step", "Steps"], rows, most=15)

    def how_to_add(self) -> Block:
        text = (
            f"Each run measures afresh, adds a line to {code('history.jsonl')} beside the case, "
            "and fails on a leak. "
            f"leakbook's {code('docs/monitoring.md')} has a GitHub Actions workflow that runs it daily."
        )
        return Group(Code(self.command), Paragraph(text))

    def to_frame(self) -> pd.DataFrame:
        return frame([each.model_dump() for each in self.records], list(Record.model_fields))

    def plot(self) -> Chart | Block:
        if not self.records:
            return NOTHING
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

        from leakbook.render.charts import Chart, colour, legend

        latest = self.records[-1]
        chart = Chart(
            "monitoring",
            f"{self.answer().state.capitalize()}: "
            f"{size(round(latest.bytes_per_step, 1))} per step on {day(latest.measured)}",
        )
        axes = chart.panel("Date (UTC)", "Growth per step")
        points = [(date2num(each.measured), each.bytes_per_step) for each in self.records]  # type: ignore[no-untyped-call]
        axes.plot(*zip(*points, strict=True), color="#afb8c1", linewidth=1)
        for verdict, (marker, role) in MARKERS.items():
            if chosen := [
                point for point, each in zip(points, self.records, strict=True) if each.verdict == verdict
            ]:
                axes.plot(
                    *zip(*chosen, strict=True), marker, color=colour(role), label=verdict.replace("-", " ")
                )
        (first, _), (last, _) = points[0], points[-1]
        margin = max((last - first) * 0.06, 0.02)
        firsts = {
            short(each): point for point, each in reversed(list(zip(points, self.records, strict=True)))
        }
        edge = last + margin
        for commit, point in firsts.items():  # newest first, and only where there is room
            if point[0] <= edge:
                axes.annotate(commit, point, (0, 8), textcoords="offset points", ha="center", fontsize=8)
                edge = point[0] - (last - first + 2 * margin) / MOST_LABELLED
        top = max(100, *(rate for _, rate in points))
        axes.set(
            xlim=(first - margin, last + margin),
            ylim=(min(-0.06 * top, *(rate for _, rate in points)), 1.2 * top),
        )
        axes.xaxis.set_major_locator(locator := AutoDateLocator(maxticks=8))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        legend(axes)
        return chart


def leaking(first: Record, latest: Record, clean: Record | None) -> Answer:
    holders = listed(map(code, list(latest.findings.values())[:3]))
    leak = f"{size(latest.bytes_per_step)} per step" + f", in {holders}" * bool(holders)
    if not clean:
        return Answer(
            "leaking", "bad", f"No measurement has been clean yet. The last shows {leak}.", "Land the fix."
        )
    between = f"{code(short(clean))} and {code(short(first))}"
    moved = clean.commit and first.commit and clean.commit != first.commit
    advice = (
        f"Run {code('leakbook bisect')} between {between}."
        if moved
        else "The commit is the same, so compare the packages and uncommitted changes."
    )
    return Answer("regression", "bad", f"It has leaked since {day(first.measured)}: {leak}.", advice)
