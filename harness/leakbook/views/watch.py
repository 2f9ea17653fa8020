"""A watched program: the verdict, what grew, what holds most now, and how to go on from there."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import humanize

from leakbook.model.recording import Watched
from leakbook.model.results import Finding, Result, Verdict
from leakbook.model.units import signed, size
from leakbook.render.blocks import NOTHING, Answer, Block, Code, Group, Heading, Paragraph, Table, View, frame
from leakbook.render.findings import finding_blocks
from leakbook.render.inline import code, counted, marked
from leakbook.render.text import MOST_FINDINGS, describe, footnotes, growth, short_name
from leakbook.views.holdings import Counts
from leakbook.views.measurement import TONES, cleared_table, verdict_words
from leakbook.views.root_cause import cause

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.render.charts import Chart

MOST_LARGEST_IN_A_TERMINAL = 5
NOTABLE_BYTES = 1_000_000
MOST_PANELS = 4


@dataclass(frozen=True, repr=False)
class WatchView(View):
    watched: Watched
    remarks: Sequence[str] = ()
    """On the processes that could not be entered, or on how the command ended."""

    @property
    def result(self) -> Result:
        return self.watched.result

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.result.findings

    def blocks(self) -> Iterable[Block]:
        return [self.answer(), *map(Paragraph, self.remarks)]

    def time_left(self) -> str:
        seconds, limit = self.watched.seconds_to_limit, self.watched.memory_limit
        if seconds is None:
            return ""
        what = f"reaches its limit of {size(limit)}" if limit else "fills this machine's free memory"
        return f"At that rate it {what} in {humanize.naturaldelta(min(seconds, 3e9))}."

    def answer(self) -> Answer:
        result = self.result
        parts = [result.reason, self.time_left(), cause(self.findings) if self.findings else ""]
        advice = result.try_next and marked(result.try_next)
        return Answer(verdict_words(result), TONES[result.verdict], " ".join(filter(None, parts)), advice)

    def details(self) -> Block:
        """The findings, or else the suspects."""
        shown = (self.findings or self.result.suspects)[:MOST_FINDINGS]
        caveat = "These are suspects, and none is confirmed." if shown and not self.findings else ""
        notes = [each for each in footnotes(self.result) if each.startswith(("Unexplained", "Resources"))]
        blocks = (finding_blocks(number, each, brief=True) for number, each in enumerate(shown, 1))
        return Group(Paragraph(caveat), *blocks, *(Paragraph(marked(each)) for each in notes))

    def largest(self, most: int = 10) -> Table:
        """What holds most now, whether or not it grew."""
        notable = [each for each in self.watched.largest if each.bytes >= NOTABLE_BYTES][:most]
        rows = [
            [code(each.holder or ""), size(each.bytes), f"{each.objects['entries']:,}", code(each.kept)]
            for each in notable
        ]
        return Table(["Holder", "About", "Entries", "Type"], rows)

    def types(self) -> Counts:
        return Counts(list(self.watched.types))

    def heap(self) -> Block:
        """What `leakbook heap` prints."""
        grown = [[code(each.name), growth(each)] for each in self.findings or self.result.suspects]
        return Group(
            Heading("The first census and the last, by type, estimated from a sample"),
            self.types() if self.watched.types else Paragraph("None was taken."),
            Heading("Holds most now"),
            self.largest() if self.largest().rows else Paragraph("Nothing large."),
            Heading("Holders that grew"),
            Table((), grown) if grown else Paragraph("None."),
        )

    def cleared(self) -> Table:
        return cleared_table(self.result)

    def processes(self) -> Table:
        rows = [
            [
                str(each.pid),
                each.runtime,
                f"{each.seconds:,.0f}",
                size(each.rss),
                size(each.bytes_per_second),
                each.state.replace("-", " "),
            ]
            for each in self.watched.processes
        ]
        return Table(["Process", "Runtime", "Seconds", "RSS", "Per second", "State"], rows)

    def as_a_case(self) -> Block:
        if not self.findings:
            return NOTHING
        own = self.findings[0].callers[-1:] or [each for each in [self.findings[0].own_line] if each]
        step = (
            f"call {code(own[0].function)} in {code(own[0].file)}"
            if own and own[0].function.isidentifier()
            else "do one unit of this work"
        )
        return Group(
            Paragraph(
                f"To prove a fix, make a case whose {code('step()')} is to {step}, "
                f"or whose {code('[server]')} sends that request:"
            ),
            Code("leakbook init leaks/found\nleakbook report leaks/found --against main"),
        )

    def plot(self) -> Chart | Block:
        """Each process's memory over time."""
        from leakbook.render.curves import memory_chart

        result, after = self.result, f"after {self.watched.seconds:,.0f} s"
        titles = {
            "leak": f"Leak: {size(result.bytes_per_step)} per second, still growing {after}",
            "no-leak": f"No leak {after}",
            "inconclusive": f"No verdict yet {after}",
        }
        return memory_chart(titles[result.verdict], self.watched.memory) if self.watched.memory else NOTHING

    def plot_lengths(self) -> Chart | Block:
        """The entries of the holders that grew."""
        from leakbook.render.curves import lengths_chart

        curves = self.watched.lengths[:MOST_PANELS]
        return (
            lengths_chart(f"{counted(len(curves), 'holder')} gained entries", curves) if curves else NOTHING
        )

    def to_frame(self) -> pd.DataFrame:
        """Each process's memory, a row for each sample."""
        curves = map(asdict, self.watched.memory)
        rows = [
            (each["name"], *row)
            for each in curves
            for row in zip(each["seconds"], each["values"], strict=True)
        ]
        return frame(rows, ["process", "seconds", "bytes"])

    def status(self) -> str:
        """One line, while the watch goes on."""
        watched, grown = self.watched, self.findings or self.result.suspects
        present = [
            row
            for row, curve in zip(watched.processes, watched.memory, strict=True)
            if watched.seconds - curve.seconds[-1] < 5
        ]
        parts = [
            f"{watched.seconds:.0f} s",
            f"{len(present):,} process{'es' * (len(present) != 1)}",
            f"RSS {size(sum(each.rss for each in present))}",
            "idle" if self.result.basis == "idle" else f"so far {verdict_words(self.result)}",
            *(f"{short_name(each)} {signed(each.entries_per_step)}/s" for each in grown[:1]),
        ]
        return ", ".join(parts)

    def terminal(self) -> str:
        headline, _, rest = describe(self.result).partition("\n")
        largest = self.largest(MOST_LARGEST_IN_A_TERMINAL)
        after = Group(
            Group(Heading("Holds most now"), largest) if largest.rows else NOTHING,
            self.processes() if len(self.watched.processes) > 1 else NOTHING,
            *map(Paragraph, self.remarks),
            self.as_a_case(),
        )
        return "\n\n".join(
            filter(None, [f"{headline} {self.time_left()}".strip(), rest.strip("\n"), after.terminal()])
        )
