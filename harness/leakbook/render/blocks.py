"""What pages are made of. A block displays itself in a notebook, and turns into HTML, Markdown or
text for a terminal.

Text is escaped everywhere. Wrap a name in `inline.code` to set it as code.
"""

import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import humanize
from markupsafe import Markup

from leakbook.model.run import Run
from leakbook.model.stamps import RunStamp, stamps
from leakbook.render import inline

if TYPE_CHECKING:
    import pandas as pd

Tone = Literal["good", "bad", "unsure", "waiting"]

STYLE = f"<style>{files(__package__).joinpath('templates/blocks.css').read_text('utf-8')}</style>"
METADATA = "leakbook"
"""The key, in an output's metadata, of what a report reads from it."""
FIGURE = re.compile(r"[-+]?\d[\d,.]*(%| \w?B(ytes)?)?|")
TERMINAL_COLUMNS = 120


class Block(ABC):
    @abstractmethod
    def html(self) -> Markup:
        """Empty if there is nothing to show. A page leaves out a section that has only such blocks."""

    @abstractmethod
    def markdown(self) -> str: ...

    def terminal(self) -> str:
        return self.markdown()

    def metadata(self) -> dict[str, Any]:
        return {}

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, Any]]:
        body = self.html()
        shown = body or '<p class="muted">Nothing to show.</p>'
        data = {"text/html": f'{STYLE}<div class="leakbook">{shown}</div>', "text/plain": self.markdown()}
        return data, {METADATA: {**self.metadata(), "empty": not body}}


class View(Block):
    """A block made of others."""

    @abstractmethod
    def blocks(self) -> Iterable[Block]: ...

    def html(self) -> Markup:
        return Markup().join(block.html() for block in self.blocks())

    def markdown(self) -> str:
        return "\n\n".join(filter(None, (block.markdown() for block in self.blocks())))

    def terminal(self) -> str:
        text = ""
        for block in self.blocks():
            if shown := block.terminal():
                text += shown + ("\n" if isinstance(block, Heading) else "\n\n")
        return text.rstrip()

    def metadata(self) -> dict[str, Any]:
        return {
            key: value for block in reversed(list(self.blocks())) for key, value in block.metadata().items()
        }

    def __repr__(self) -> str:
        return self.markdown()


class Group(View):
    def __init__(self, *blocks: Block) -> None:
        self.parts = blocks

    def blocks(self) -> Iterable[Block]:
        return self.parts


NOTHING = Group()


@dataclass(frozen=True)
class Answer(Block):
    """What a page opens with. The index shows the first one of each page."""

    state: str
    """A label of a word or two. What is decided from it is decided from the phase's own type."""
    tone: Tone
    sentence: str
    next: str | None = None
    runs: tuple[RunStamp, ...] = ()
    """The saved runs that it rests on."""

    def resting_on(self, runs: Iterable[Run]) -> Answer:
        return replace(self, runs=stamps(runs))

    def html(self) -> Markup:
        box = Markup('<div class="answer {}"><span class="state">{}</span> <p>{}</p>{}</div>')
        remarks = Markup()
        if self.next:
            remarks += Markup('<p class="next"><b>Next:</b> {}</p>').format(inline.html(self.next))
        if reuse := reuse_remark(self.runs):
            remarks += Markup('<p class="next muted">{}</p>').format(inline.html(reuse))
        return box.format(self.tone, self.state, inline.html(self.sentence), remarks)

    def lines(self) -> list[str]:
        return list(
            filter(None, [self.sentence, self.next and f"Next: {self.next}", reuse_remark(self.runs)])
        )

    def markdown(self) -> str:
        return inline.markdown(" ".join(self.lines()))

    def terminal(self) -> str:
        return f"{self.state.upper()}  " + inline.plain("\n".join(self.lines()))

    def metadata(self) -> dict[str, Any]:
        return {"answer": asdict(self)}


def reuse_remark(runs: Iterable[RunStamp]) -> str:
    ages = {run.name: run.age for run in runs if run.age is not None}
    if not ages:
        return ""
    age = humanize.naturaldelta(max(1, *ages.values()))
    what = f"a saved run, {age} old" if len(ages) == 1 else f"{len(ages):,} saved runs, up to {age} old"
    return inline.marked(f"Reused {what}. To measure again, give `--fresh`, or `fresh=True` in a notebook.")


@dataclass(frozen=True)
class Paragraph(Block):
    text: str

    def html(self) -> Markup:
        return Markup("<p>{}</p>").format(inline.html(self.text)) if self.text else Markup()

    def markdown(self) -> str:
        return inline.markdown(self.text)

    def terminal(self) -> str:
        return inline.plain(self.text)


@dataclass(frozen=True)
class Heading(Block):
    text: str
    level: int = 3

    def html(self) -> Markup:
        return Markup("<h{0}>{1}</h{0}>").format(self.level, inline.html(self.text))

    def markdown(self) -> str:
        return f"{'#' * self.level} {inline.markdown(self.text)}"

    def terminal(self) -> str:
        return inline.plain(self.text)

    def metadata(self) -> dict[str, Any]:
        return {"heading": self.level}


@dataclass(frozen=True)
class Code(Block):
    text: str
    language: str = "sh"

    def html(self) -> Markup:
        return Markup('<pre class="{}"><code>{}</code></pre>').format(self.language, self.text.rstrip())

    def markdown(self) -> str:
        fence = inline.backticks_around(self.text, 3)
        return f"{fence}{self.language}\n{self.text.rstrip()}\n{fence}"

    def terminal(self) -> str:
        return textwrap.indent(self.text.rstrip(), "   ")


@dataclass(frozen=True)
class Folded(Block):
    """Closed until the reader opens it."""

    title: str
    content: Block

    def html(self) -> Markup:
        body = self.content.html()
        return body and Markup("<details><summary>{}</summary>{}</details>").format(
            inline.html(self.title), body
        )

    def markdown(self) -> str:
        body = self.content.markdown()
        return body and f"<details><summary>{inline.html(self.title)}</summary>\n\n{body}\n\n</details>"

    def terminal(self) -> str:
        return ""


class Item(NamedTuple):
    done: bool
    lines: Sequence[str]
    beneath: Block = NOTHING


@dataclass(frozen=True)
class Checklist(Block):
    items: Sequence[Item]

    def html(self) -> Markup:
        item = Markup('<li><label><input type="checkbox" disabled{}><span>{}</span></label>{}</li>')
        items = Markup().join(
            item.format(
                " checked" if done else "", Markup("<br>").join(map(inline.html, lines)), beneath.html()
            )
            for done, lines, beneath in self.items
        )
        return items and Markup('<ul class="checklist">{}</ul>').format(items)

    def markdown(self) -> str:
        rows = []
        for done, lines, beneath in self.items:
            rows.append(f"- [{'x' if done else ' '}] {inline.markdown(' '.join(lines))}")
            if text := beneath.markdown():
                rows.append(f"\n{textwrap.indent(text, '  ')}\n")
        return "\n".join(rows)


@dataclass(frozen=True)
class Table(Block):
    """Without rows it shows nothing. With no column names, its first column names each row."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    most: int = 25

    def html(self) -> Markup:
        if not self.rows:
            return Markup()
        shown = self.rows[: self.most]
        numeric = [all(map(FIGURE.fullmatch, cells)) for cells in zip(*shown, strict=True)]

        def row(tag: str, cells: Sequence[str]) -> Markup:
            cell = Markup('<{0} class="{1}">{2}</{0}>')
            styled = (
                cell.format(tag, "figure" if is_figure else "", inline.html(text))
                for text, is_figure in zip(cells, numeric, strict=True)
            )
            return Markup("<tr>{}</tr>").format(Markup().join(styled))

        head = Markup("<thead>{}</thead>").format(row("th", self.columns)) if self.columns else ""
        body = Markup().join(row("td", cells) for cells in shown)
        table = Markup('<div class="scroll"><table class="{}">{}<tbody>{}</tbody></table></div>')
        return table.format("" if self.columns else "facts", head, body) + self.remainder().html()

    def markdown(self) -> str:
        if not self.rows:
            return ""
        width = len(self.rows[0])
        rows = [self.columns or [""] * width, ["---"] * width, *self.rows[: self.most]]
        lines = (" | ".join(inline.markdown(cell, in_table=True) for cell in row) for row in rows)
        return ("".join(f"| {line} |\n" for line in lines) + "\n" + self.remainder().markdown()).rstrip()

    def terminal(self) -> str:
        """Columns that do not fit the line go beneath their row."""
        if not self.rows:
            return ""
        rows = [list(map(inline.plain, row)) for row in (self.columns, *self.rows[: self.most]) if row]
        widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
        if not self.columns:
            return "\n".join(
                "   " + "".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows
            )
        fitting = max(1, sum(end <= TERMINAL_COLUMNS for end in accumulate(widths)))
        lines = ["".join(map(str.ljust, rows[0][:fitting], widths, strict=False))]
        for row in rows[1:]:
            lines.append("".join(map(str.ljust, row[:fitting], widths, strict=False)))
            beneath = zip(rows[0][fitting:], row[fitting:], strict=True)
            lines += [f"    {name}: {cell}" for name, cell in beneath if cell]
        return "\n".join(map(str.rstrip, [*lines, self.remainder().terminal()])).rstrip()

    def remainder(self) -> Paragraph:
        more = len(self.rows) - self.most
        return Paragraph(f"And {more:,} more." if more > 0 else "")

    def to_frame(self) -> pd.DataFrame:
        return frame([list(map(inline.plain, row)) for row in self.rows], list(self.columns) or None)


def frame(data: Any, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """pandas takes a second to import, so only `to_frame` pays for it."""
    import pandas as pd

    return pd.DataFrame(data, columns=list(columns) if columns else None)
