"""Long runs on the stock allocator, concurrent steps and a whole command: does it hold?"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import humanize

from leakbook.case.subject import Subject
from leakbook.model.run import Run
from leakbook.model.units import amount, size
from leakbook.phases.stress import FEWEST_STEPS, StressResult, StressState
from leakbook.render.blocks import NOTHING, Answer, Block, Code, Group, Paragraph, Table, Tone, View, frame
from leakbook.render.inline import code, counted, listed
from leakbook.render.series import has_steps, per, rate, steps_per_unit
from leakbook.views.measurement import heap_plot, live_plot, subject, verdict_words

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.render.charts import Chart

YEAR = 365 * 86_400
TONES: dict[StressState, Tone] = {
    StressState.LEAKS: "bad",
    StressState.INCONCLUSIVE: "unsure",
    StressState.INCOMPLETE: "unsure",
    StressState.HOLDS: "good",
}


@dataclass(frozen=True, repr=False)
class StressView(View):
    case: Subject
    stress: StressResult

    @property
    def runs(self) -> dict[str, Run]:
        return self.stress.runs

    @property
    def stepped(self) -> dict[str, Run]:
        return {label: run for label, run in self.runs.items() if has_steps(run)}

    @property
    def peak(self) -> int:
        return max(run.result.peak_rss or 0 for run in self.stress.tried)

    @property
    def holds_in_full(self) -> bool:
        """With no leak, and within the memory limit."""
        return self.stress.state is StressState.HOLDS and self.peak <= self.limit

    def answer(self) -> Answer:
        state = self.stress.state
        return Answer(state.value, TONES[state], *self.sentence_and_advice()).resting_on(self.runs.values())

    def sentence_and_advice(self) -> tuple[str, str | None]:
        state, worst = self.stress.state, self.stress.worst
        who = "The fix" if self.case.fixed_variant else subject(worst)
        if state is StressState.LEAKS:
            sentence = f"{who} leaks {conditions(worst)}. {worst.result.reason}"
            if worst.result.leaks_memory and (
                when := self.seconds_to_limit(worst, worst.result.bytes_per_step)
            ):
                pace = "that rate" if worst.result.follows_clock else f"{amount(self.pace)} steps a second"
                sentence += f" At {pace} it reaches {size(self.limit)} in {duration(when)}."
            if not has_steps(worst):
                return sentence, "Write a scenario for the command's main loop, to find the holder."
            return sentence, f"Find the holder with {code(self.case.check_command(worst))}."
        if state is StressState.INCONCLUSIVE:
            return f"{who} has no verdict {conditions(worst)}. {worst.result.reason}", worst.result.try_next
        held = f"{who} holds {listed(map(conditions, self.stress.tried))}"
        if state is StressState.HOLDS:
            if not self.holds_in_full:
                return f"{held}, but left to its own collector its RSS peaks at {size(self.peak)}.", None
            return f"{held}.", None
        if self.stress.raised:
            advice = (
                f"Make the step safe to overlap, or set {code('concurrency = 1')} under {code('[stress]')}."
            )
            return f"{held}, but concurrent steps raised an error.", advice
        return f"{held}, short of {FEWEST_STEPS:,} steps.", f"Raise {code('--max-seconds')}."

    def blocks(self) -> Iterable[Block]:
        at_once = str(self.case.case.settings.stress.concurrency)
        failing = self.case.command("check", "--variant", self.stress.variant, "--concurrency", at_once)
        error = Group(Paragraph("This shows the error:"), Code(failing)) if self.stress.raised else NOTHING
        return [self.answer(), self.table(), error]

    def table(self) -> Table:
        rows = [
            [
                label,
                verdict_words(run.result),
                f"{run.result.steps:,}",
                rate(run),
                size(rss_gain(run)),
                size(run.result.peak_rss) if run.result.peak_rss else "",
            ]
            for label, run in self.stepped.items()
        ]
        return Table(
            [
                "Run",
                "Verdict",
                "Steps",
                per(self.stress.worst).capitalize(),
                "RSS gained after warm-up",
                "Peak RSS with no collection forced",
            ],
            rows,
        )

    @property
    def limit(self) -> int:
        return self.case.case.settings.stress.memory_limit

    @property
    def pace(self) -> float:
        return self.case.case.settings.stress.steps_per_second

    def seconds_to_limit(self, run: Run, bytes_per_step: float) -> float | None:
        if not has_steps(run) or bytes_per_step <= 0 or not run.samples:
            return None
        pace = steps_per_unit(run) if run.result.follows_clock else self.pace
        return max(self.limit - run.samples["rss"][0], 1) / (bytes_per_step * pace)

    def projection(self) -> Block:
        def until(run: Run) -> str:
            result = run.result
            if result.leaks_memory:
                return duration(self.seconds_to_limit(run, result.bytes_per_step) or 0)
            worst = self.seconds_to_limit(run, result.interval[1])
            at_worst = f"; {duration(worst)} at the top of its interval" if worst and worst < YEAR else ""
            if result.verdict == "inconclusive":
                return f"unknown{at_worst}"
            bounded = any(each.kind in ("bounded cache", "expiring cache") for each in result.bounded)
            return (
                "never: what grows has a bound" if bounded and at_worst else f"never, at this rate{at_worst}"
            )

        rows = [
            [label, size(run.samples["rss"][0]), until(run)]
            for label, run in self.stepped.items()
            if run.samples
        ]
        text = (
            f"A straight line from the first step's RSS, at {amount(self.pace)} steps a second. Set your own "
            f"{code('memory_limit')} and {code('steps_per_second')} under {code('[stress]')} in "
            f"{code('case.toml')}."
        )
        return (
            Group(Table(["Run", "Starts at", f"Reaches {size(self.limit)} in"], rows), Paragraph(text))
            if rows
            else NOTHING
        )

    def whole_command(self) -> Block:
        commands = {label: run for label, run in self.runs.items() if not has_steps(run)}
        if commands:
            return Group(
                *(Paragraph(f"{code(run.variant)}: {run.result.reason}") for run in commands.values())
            )
        text = (
            "None is set. To see a real job or test suite level off, three times over, "
            f"add it to {code('case.toml')}:"
        )
        return Group(Paragraph(text), Code('[stress]\ncommand = ["pytest", "-q"]', "toml"))

    def to_frame(self) -> pd.DataFrame:
        rows = [
            [
                label,
                run.result.verdict,
                run.result.steps,
                run.result.bytes_per_step,
                self.seconds_to_limit(run, run.result.bytes_per_step) if run.result.leaks_memory else None,
            ]
            for label, run in self.runs.items()
        ]
        return frame(rows, ["run", "verdict", "steps", "bytes_per_step", "seconds_to_limit"])

    def plot(self) -> Chart:
        from leakbook.render.charts import growth_chart

        runs = self.stepped or self.runs
        return growth_chart("stress", self.chart_title(runs), runs)

    def chart_title(self, drawn: dict[str, Run]) -> str:
        """The runs with no verdict come first, since a long title is cut."""
        unsure = [label for label, run in self.runs.items() if run.result.verdict == "inconclusive"]
        rates = [
            f"{rate(run)} in {label}"
            for label, run in drawn.items()
            if label not in unsure and (run.plan.concurrency == 1 or run.result.verdict == "leak")
        ]
        sentences = [
            f"{self.stress.state.capitalize()} under stress",
            f"No verdict for {'; '.join(unsure)}" if unsure else "",
            f"{per(next(iter(drawn.values()))).capitalize()}: {', '.join(rates)}" if rates else "",
        ]
        return ". ".join(filter(None, sentences))

    def plot_heap(self) -> Chart | Block:
        return heap_plot("stress-heap", self.stepped or self.runs)

    def plot_command(self) -> Chart | Block:
        commands = [run for run in self.runs.values() if not has_steps(run) and self.stepped]
        return live_plot("stress-command", commands[0]) if commands else NOTHING


def conditions(run: Run) -> str:
    if not has_steps(run):
        return "in the whole command"
    steps = counted(run.result.steps, "step")
    return (
        f"over {steps} run {run.plan.concurrency} at once"
        if run.plan.concurrency > 1
        else f"over {steps} on the stock allocator"
    )


def rss_gain(run: Run) -> float:
    pairs = zip(run.samples.get("step", ()), run.samples.get("rss", ()), strict=True)
    judged = [rss for step, rss in pairs if step >= run.result.judged_from]
    return judged[-1] - judged[0] if judged else 0


def duration(seconds: float) -> str:
    return "more than ten years" if seconds > 10 * YEAR else humanize.naturaldelta(seconds)
