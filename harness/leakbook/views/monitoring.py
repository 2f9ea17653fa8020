"""The rate across commits and days: does it stay fixed?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from leakbook.case.subject import Subject
from leakbook.model.units import size
from leakbook.phases.monitoring import WEEK, Health, HealthState
from leakbook.render.blocks import NOTHING, Answer, Block, Code, Group, Paragraph, Table, View, frame
from leakbook.render.inline import code, counted, listed
from leakbook.render.series import per
from leakbook.store.monitoring import Record

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.render.charts import Chart


def day(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d}"


def short(record: Record) -> str:
    return (record.commit or "")[:7]


def rate(record: Record) -> str:
    return size(round(record.bytes_per_step, 1))


@dataclass(frozen=True, repr=False)
class MonitoringView(View):
    case: Subject
    health: Health

    @property
    def records(self) -> Sequence[Record]:
        return self.health.records

    @property
    def command(self) -> str:
        is_default = self.health.variant == self.case.monitored_variant
        return self.case.command("monitor", *([] if is_default else ["--variant", self.health.variant]))

    def answer(self) -> Answer:
        state, daily = self.health.state, f"Run {code(self.command)} every day, in CI."
        if state is HealthState.NO_HISTORY:
            return Answer(state.value, "waiting", "This case has not been monitored yet.", daily)
        streak = self.health.streak
        since, until = day(streak[0].measured), day(streak[-1].measured)
        count = counted(len(streak), "clean measurement")
        match state:
            case HealthState.INCONCLUSIVE:
                advice = f"Give it longer, with {code('--max-seconds')}."
                return Answer(
                    state.value, "unsure", f"The last measurement, on {until}, was inconclusive.", advice
                )
            case HealthState.LEAKING:
                variant = code(self.health.variant)
                sentence = f"No measurement of {variant} has been clean yet. The last shows {self.leak()}."
                return Answer(state.value, "bad", sentence, "Land the fix.")
            case HealthState.REGRESSION:
                sentence = f"Monitoring shows a leak since {since}: {self.leak()}."
                return Answer(state.value, "bad", sentence, self.how_to_trace())
            case HealthState.HEALTHY:
                sentence = f"Healthy for a week or more: {count} from {since} to {until}."
                return Answer(state.value, "good", sentence, "Close the ticket.")
        sentence = f"No leak since {since}, in {count}; a week is up on {day(streak[0].measured + WEEK)}."
        return Answer(state.value, "unsure", sentence, daily)

    def leak(self) -> str:
        latest = self.records[-1]
        holders = listed(map(code, list(latest.findings.values())[:3]))
        return f"{rate(latest)} {per()}, in {holders}" if holders else f"{rate(latest)} {per()}"

    def how_to_trace(self) -> str:
        clean, first = self.health.last_clean, self.health.streak[0]
        if not (clean and clean.commit and first.commit and clean.commit != first.commit):
            return "The commit is the same, so compare the packages and uncommitted changes."
        return f"Run {code(self.case.command('bisect', '--good', short(clean), '--bad', short(first)))}."

    def blocks(self) -> Iterable[Block]:
        return [self.answer(), Paragraph(self.health.damage or "")]

    def table(self) -> Table:
        rows = [
            [
                f"{each.measured.astimezone(UTC):%Y-%m-%d %H:%M}",
                code(short(each)),
                each.verdict.replace("-", " "),
                rate(each),
                f"{each.steps:,}",
            ]
            for each in reversed(self.records)
        ]
        return Table(["Measured (UTC)", "Commit", "Verdict", per().capitalize(), "Steps"], rows, most=15)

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
        from leakbook.render.timeline import history_chart

        latest = self.records[-1]
        title = f"{self.health.state.capitalize()}: {rate(latest)} {per()} on {day(latest.measured)}"
        return history_chart(title, self.records)
