"""Long runs on the stock allocator, concurrent steps and a whole command: does it hold?"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import humanize

from leakbook.errors import TargetError
from leakbook.model.run import Run
from leakbook.model.units import amount, size
from leakbook.render.blocks import NOTHING, Answer, Block, Code, Group, Paragraph, Table, View, frame
from leakbook.render.inline import code, counted, listed
from leakbook.render.series import rate, unit_of
from leakbook.views.measurement import heap_plot, leaks_memory, live_plot, subject, verdict_words

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.investigation import Investigation
    from leakbook.render.charts import Chart

FEWEST_STEPS = 1000
YEAR = 365 * 86_400


def long_run(case: Investigation, variant: str, concurrency: int = 1) -> Run:
    steps = case.plan.steps and max(case.plan.steps, FEWEST_STEPS)
    run = partial(case.run, variant, stress=True, min_steps=FEWEST_STEPS, concurrency=concurrency)
    first = run(steps=steps)
    ran_out_of_time = first.result.steps < FEWEST_STEPS and first.result.verdict != "leak"
    return run(steps=FEWEST_STEPS) if ran_out_of_time and not (steps or case.plan.max_seconds) else first


def concurrent_run(case: Investigation, variant: str, concurrency: int) -> Run | None:
    """None if it raises: a scenario need not be safe to run several times at once."""
    try:
        return long_run(case, variant, concurrency)
    except TargetError:
        return None


def trials(case: Investigation) -> dict[str, Callable[[], Run | None]]:
    """The runs of the stress phase, by their labels. The fix takes the strain, if there is one."""
    settings, suspect = case.case.settings, case.case.default_variant
    variant = case.fixed_variant or suspect
    if settings.command:
        return {name: partial(case.run, name) for name in (suspect, variant)}
    runs: dict[str, Callable[[], Run | None]] = {
        name: partial(long_run, case, name) for name in (suspect, variant)
    }
    if (at_once := settings.stress.concurrency) > 1 and not settings.pytest:
        runs[f"{variant}, {at_once} at once"] = partial(concurrent_run, case, variant, at_once)
    if command := case.case.stress_case:
        runs[f"{variant}, whole command"] = partial(replace(case, case=command).run, variant)
    return runs


@dataclass(frozen=True, repr=False)
class Stress(View):
    case: Investigation
    runs: dict[str, Run]
    raised: bool
    """The concurrent steps did."""

    @classmethod
    def of(cls, case: Investigation) -> Stress:
        runs = {label: trial() for label, trial in trials(case).items()}
        return cls(case, {label: run for label, run in runs.items() if run}, None in runs.values())

    @property
    def variant(self) -> str:
        return self.case.fixed_variant or self.case.case.default_variant

    @property
    def stepped(self) -> dict[str, Run]:
        return {label: run for label, run in self.runs.items() if not run.is_command}

    def answer(self) -> Answer:
        tried = [run for run in self.runs.values() if run.variant == self.variant]
        who = "The fix" if self.case.fixed_variant else subject(tried[0])
        if leak := next((run for run in tried if run.result.verdict == "leak"), None):
            when = (
                self.seconds_to_limit(leak, leak.result.bytes_per_step) if leaks_memory(leak.result) else None
            )
            pace = (
                f"At {amount(self.pace)} steps a second it reaches {size(self.limit)} in {duration(when)}."
                if when
                else ""
            )
            sentence = f"{who} leaks {conditions(leak)}. {leak.result.reason} {pace}".strip()
            return Answer("leaks", "bad", sentence, f"Find the holder with {code(self.command(leak))}.")
        if unsure := next((run for run in tried if run.result.verdict == "inconclusive"), None):
            sentence = f"{who} has no verdict {conditions(unsure)}. {unsure.result.reason}"
            return Answer("inconclusive", "unsure", sentence, unsure.result.try_next)
        held = f"{who} holds {listed(map(conditions, tried))}"
        if self.raised:
            advice = (
                f"Make the step safe to overlap, or set {code('concurrency = 1')} under {code('[stress]')}."
            )
            return Answer("incomplete", "unsure", f"{held}, but concurrent steps raised an error.", advice)
        if any(run.result.steps < FEWEST_STEPS and not run.is_command for run in tried):
            return Answer(
                "incomplete",
                "unsure",
                f"{held}, short of {FEWEST_STEPS:,} steps.",
                f"Raise {code('--max-seconds')}.",
            )
        return Answer("holds", "good", f"{held}.")

    def command(self, run: Run) -> str:
        return self.case.check_command(run)

    def blocks(self) -> Iterable[Block]:
        at_once = str(self.case.case.settings.stress.concurrency)
        failing = self.case.command("check", "--variant", self.variant, "--concurrency", at_once)
        error = Group(Paragraph("This shows the error:"), Code(failing)) if self.raised else NOTHING
        return [self.answer(), self.table(), error]

    def table(self) -> Table:
        rows = [
            [label, verdict_words(run.result), f"{run.result.steps:,}", rate(run.result), size(rss_gain(run))]
            for label, run in self.stepped.items()
        ]
        return Table(["Run", "Verdict", "Steps", "Per step", "RSS gained after warm-up"], rows)

    @property
    def limit(self) -> int:
        return self.case.case.settings.stress.memory_limit

    @property
    def pace(self) -> float:
        return self.case.case.settings.stress.steps_per_second

    def seconds_to_limit(self, run: Run, bytes_per_step: float) -> float | None:
        if run.is_command or bytes_per_step <= 0 or not run.samples:
            return None
        return max(self.limit - run.samples["rss"][0], 1) / (bytes_per_step * self.pace)

    def projection(self) -> Block:
        def until(run: Run) -> str:
            result = run.result
            if leaks_memory(result):
                return duration(self.seconds_to_limit(run, result.bytes_per_step) or 0)
            worst = self.seconds_to_limit(run, result.interval[1])
            at_worst = f"; {duration(worst)} at the top of its interval" if worst and worst < YEAR else ""
            if result.verdict == "inconclusive":
                return f"unknown{at_worst}"
            bounded = any(each.kind == "bounded cache" for each in result.bounded)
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
        commands = {label: run for label, run in self.runs.items() if run.is_command}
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
                self.seconds_to_limit(run, run.result.bytes_per_step) if leaks_memory(run.result) else None,
            ]
            for label, run in self.runs.items()
        ]
        return frame(rows, ["run", "verdict", "steps", "bytes_per_step", "seconds_to_limit"])

    def plot(self) -> Chart:
        from leakbook.render.charts import growth_chart

        runs = self.stepped or self.runs
        rates = [f"{rate(run.result)} in {label}" for label, run in runs.items() if run.plan.concurrency == 1]
        title = (
            f"{self.answer().state.capitalize()} under stress. Per {unit_of(next(iter(runs.values())))}: "
            f"{', '.join(rates)}"
        )
        return growth_chart("stress", title, runs)

    def plot_heap(self) -> Chart | Block:
        return heap_plot("stress-heap", self.stepped or self.runs)

    def plot_command(self) -> Chart | Block:
        commands = [run for run in self.runs.values() if run.is_command and self.stepped]
        return live_plot("stress-command", commands[0]) if commands else NOTHING


def conditions(run: Run) -> str:
    if run.is_command:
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
