"""Executed notebooks as small HTML pages that load nothing, and the index over them."""

from __future__ import annotations

import base64
import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

import leakbook
from leakbook.render import inline
from leakbook.render.blocks import METADATA, STYLE, Answer, Block
from leakbook.render.inline import code
from leakbook.render.phases import ON_REQUEST, PHASES, ROADMAP, Phase

if TYPE_CHECKING:
    from nbconvert import TemplateExporter
    from nbformat import NotebookNode

TEMPLATES = Path(__file__).with_name("templates")
SHOWN_FIRST = ["text/html", "text/markdown", "image/svg+xml", "image/png", "image/jpeg", "text/plain"]

templates = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True)
templates.filters["inline"] = inline.html


@dataclass(frozen=True)
class Entry:
    """One page, as the index knows it."""

    answer: Answer
    written: str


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


def is_empty(output: NotebookNode) -> bool:
    return bool(about(output, "empty"))


def starts_section(cell: NotebookNode) -> bool:
    if cell.cell_type == "markdown":
        return bool(cell.source.startswith("## "))
    return any(about(output, "heading") == 2 for output in cell.get("outputs", ()))


def cells_html(notebook: NotebookNode) -> Markup:
    """Without the sections whose code has nothing to show."""
    sections: list[list[NotebookNode]] = [[]]
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        if starts_section(cell):
            sections.append([])
        sections[-1].append(cell)
    kept = []
    for section in sections:
        outputs = [output for cell in section for output in cell.get("outputs", ())]
        if not outputs or not all(map(is_empty, outputs)):
            kept += section
    for cell in kept:
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if not is_empty(output)]
    notebook.cells = kept
    body, _ = exporter().from_notebook_node(notebook)
    return Markup(body.replace(STYLE, ""))


def answer_of(notebook: NotebookNode) -> Answer:
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    answers = (about(output, "answer") for output in outputs)
    return next((Answer(**each) for each in answers if each), Answer("done", "waiting", "See the page."))


def render(template: str, entries: Mapping[str, Entry], **context: object) -> str:
    present = [phase for phase in PHASES if phase.name in entries]
    return templates.get_template(template).render(version=leakbook.__version__, present=present, **context)


def page_html(title: str, phase: Phase, body: Markup, entries: Mapping[str, Entry]) -> str:
    return render(
        "page.html.j2", entries, title=title, current=phase, body=body, written=entries[phase.name].written
    )


def overall(entries: Mapping[str, Entry]) -> Answer:
    """Where the investigation stands, and the first thing that the roadmap still asks for."""
    answers = {phase.name: entries[phase.name].answer for phase in PHASES if phase.name in entries}
    first = next(iter(answers.values()))
    pending = [answers[name].next for name in ("fix", "stress", "monitoring") if name in answers]
    advice = next(filter(None, [first.next if first.tone == "unsure" else None, *pending, first.next]), None)
    fix = answers.get("fix")
    if fix and fix is not first and fix.tone != "waiting" and first.tone == "bad":
        stress = answers.get("stress")
        latest = stress if fix.tone == "good" and stress and stress.tone == "bad" else fix
        return replace(latest, sentence=f"{first.sentence} {latest.sentence}", next=advice)
    return replace(first, next=advice)


def index_html(title: str, entries: Mapping[str, Entry], chart: bytes, ending: Block) -> str:
    written = max(entry.written for entry in entries.values())

    def row(phase: Phase) -> tuple[Phase, Answer, str]:
        if not (entry := entries.get(phase.name)):
            how = code(f"--phase {phase.name}")
            return phase, Answer("not run", "waiting", f"{phase.question} Run the report with {how}."), ""
        return (
            phase,
            entry.answer,
            "" if entry.written == written else f"From an earlier run, on {entry.written}.",
        )

    return render(
        "index.html.j2",
        entries,
        title=title,
        written=written,
        summary=overall(entries).html(),
        chart=base64.b64encode(chart).decode(),
        lists=[("The investigation", map(row, ROADMAP)), ("Where it came from", map(row, ON_REQUEST))],
        ending=ending.html(),
    )
