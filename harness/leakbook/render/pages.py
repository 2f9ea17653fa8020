"""Executed notebooks as small HTML pages that load nothing, and the index over them."""

import base64
import copy
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup
from pydantic import TypeAdapter

from leakbook.model.roadmap import ON_REQUEST, PHASES, ROADMAP, Phase
from leakbook.render import inline
from leakbook.render.blocks import METADATA, STYLE, Answer
from leakbook.render.inline import code
from leakbook.version import __version__

if TYPE_CHECKING:
    from nbconvert import TemplateExporter
    from nbformat import NotebookNode

TEMPLATES = Path(__file__).with_name("templates")
SHOWN_FIRST = ["text/html", "text/markdown", "image/svg+xml", "image/png", "image/jpeg", "text/plain"]
OUTDATED = "The code, the case or a saved run may have changed since this page was written."

templates = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True)
templates.filters["inline"] = inline.html


@dataclass(frozen=True)
class Entry:
    """One page, as the index knows it."""

    answer: Answer
    written: str
    basis: str = ""
    """A digest of what the case declared, as far as this page depends on it."""
    outdated: bool = False


@cache
def exporter() -> TemplateExporter:
    """Imported late, so that the kernel and the runs have started by then."""
    from nbconvert import TemplateExporter
    from traitlets.config import Config

    settings = {"NbConvertBase": {"display_data_priority": SHOWN_FIRST}}

    return TemplateExporter(  # type: ignore[no-untyped-call]
        config=Config(settings),
        template_name="base",
        raw_template=(TEMPLATES / "cells.html.j2").read_text("utf-8"),
        default_preprocessors=[],
        filters={"markdown2html": MarkdownIt().enable("table").render},
    )


def about(output: NotebookNode, key: str) -> Any:
    return output.get("metadata", {}).get(METADATA, {}).get(key)


def outputs_of(notebook: NotebookNode) -> Iterator[NotebookNode]:
    return (output for cell in notebook.cells for output in cell.get("outputs", ()))


def is_empty(output: NotebookNode) -> bool:
    return bool(about(output, "empty"))


def starts_section(cell: NotebookNode) -> bool:
    if cell.cell_type == "markdown":
        return bool(cell.source.startswith("## "))
    return any(about(output, "heading") == 2 for output in cell.get("outputs", ()))


def cells_html(notebook: NotebookNode, shipped: Set[str]) -> Markup:
    """Without the sections that have nothing to show, and no prose but that in the `shipped` cells."""
    sections: list[list[NotebookNode]] = [[]]
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        if starts_section(cell):
            sections.append([])
        sections[-1].append(cell)
    kept = []
    for section in sections:
        outputs = [output for cell in section for output in cell.get("outputs", ())]
        has_note = any(cell.cell_type == "markdown" and cell.source not in shipped for cell in section)
        if has_note or not outputs or not all(map(is_empty, outputs)):
            kept += section
    for cell in kept:
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if not is_empty(output)]
    notebook.cells = kept
    body, _ = exporter().from_notebook_node(notebook)
    return Markup(body.replace(STYLE, ""))


def answer_of(notebook: NotebookNode) -> Answer:
    first = next(filter(None, (about(output, "answer") for output in outputs_of(notebook))), None)
    return TypeAdapter(Answer).validate_python(first) if first else Answer("done", "waiting", "See the page.")


def render(template: str, entries: Mapping[str, Entry], **context: object) -> str:
    present = [phase for phase in PHASES if phase.name in entries]
    return templates.get_template(template).render(version=__version__, present=present, **context)


def page_html(title: str, phase: Phase, body: Markup, entries: Mapping[str, Entry]) -> str:
    return render(
        "page.html.j2", entries, title=title, current=phase, body=body, written=entries[phase.name].written
    )


def marked_outdated(page: str) -> str:
    warning = Answer("out of date", "waiting", OUTDATED, "Run the command at the end of this page.").html()
    return page if warning in page else page.replace("<main>", f"<main>{warning}", 1)


def answers_of(entries: Mapping[str, Entry]) -> dict[Phase, Answer]:
    """In the roadmap's order. An outdated page no longer has a say."""

    def answer(phase: Phase, entry: Entry) -> Answer:
        if not entry.outdated:
            return entry.answer
        return Answer(
            "out of date", "waiting", f"{OUTDATED} Run the report with {code(f'--phase {phase.name}')}."
        )

    return {phase: answer(phase, entries[phase.name]) for phase in PHASES if phase.name in entries}


def current_answers(entries: Mapping[str, Entry]) -> dict[str, Answer]:
    return {
        phase.name: each for phase, each in answers_of(entries).items() if not entries[phase.name].outdated
    }


def leading_phase(entries: Mapping[str, Entry]) -> str:
    """The fix speaks for a leak that it was tried on, until stress or monitoring shows worse."""
    tones = {name: answer.tone for name, answer in current_answers(entries).items()}
    leader = next(iter(tones))
    fix = tones.get("fix", "waiting")
    if fix == "bad" or (tones[leader] == "bad" and fix != "waiting"):
        leader = "fix"
    if tones[leader] == "good" and tones.get("stress") == "bad":
        leader = "stress"
    if tones[leader] != "bad" and tones.get("monitoring") == "bad":
        leader = "monitoring"
    return leader


def advice_of(phase: str, answer: Answer) -> str | None:
    """Beneath another phase's answer, advice on a stress run would seem to be about that one."""
    if phase == "stress" and answer.next:
        return f"For the stress run, {answer.next[0].lower()}{answer.next[1:]}"
    return answer.next


def overall(entries: Mapping[str, Entry]) -> Answer:
    """Where the investigation stands, and the first thing that the roadmap still asks for."""
    answers, leader = current_answers(entries), leading_phase(entries)
    first, leading = next(iter(answers.values())), answers[leader]
    if leader in ("stress", "monitoring"):
        return leading
    pending = [advice_of(name, answers[name]) for name in ("fix", "stress", "monitoring") if name in answers]
    advice = next(filter(None, [first.next if first.tone == "unsure" else None, *pending, first.next]), None)
    sentence = leading.sentence if leading is first else f"{first.sentence} {leading.sentence}"
    return replace(leading, sentence=sentence, next=advice)


def index_html(title: str, entries: Mapping[str, Entry], chart: Sequence[bytes], ending: Markup) -> str:
    """`chart` is its wide form and the phone's, or empty."""
    written, answers = max(entry.written for entry in entries.values()), answers_of(entries)

    def row(phase: Phase) -> tuple[Phase, Answer, str]:
        if not (entry := entries.get(phase.name)):
            how = code(f"--phase {phase.name}")
            return phase, Answer("not run", "waiting", f"{phase.question} Run the report with {how}."), ""
        return (
            phase,
            answers[phase],
            "" if entry.written == written else f"From an earlier run, on {entry.written}.",
        )

    return render(
        "index.html.j2",
        entries,
        title=title,
        written=written,
        summary=overall(entries).html(),
        chart=[base64.b64encode(each).decode() for each in chart],
        lists=[("The investigation", map(row, ROADMAP)), ("Where it came from", map(row, ON_REQUEST))],
        ending=ending,
    )
