"""The user's notes.md. A heading that names a phase or a holder sends its text to that place."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from leakbook.analysis.verdict.attribution import is_accepted
from leakbook.model.results import Finding
from leakbook.render import inline
from leakbook.render.blocks import Block
from leakbook.render.phases import Phase, find_phase


@cache
def parser() -> MarkdownIt:
    """Without HTML or images, and with underscores as they stand, so that `__init__` needs no backticks."""

    def emphasis(renderer: Any, tokens: Sequence[Token], index: int, *context: Any) -> str:
        markup = tokens[index].markup
        return markup if markup.startswith("_") else str(renderer.renderToken(tokens, index, *context))

    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    for rule in ("em_open", "em_close", "strong_open", "strong_close"):
        markdown.add_render_rule(rule, emphasis)
    return markdown


@dataclass(frozen=True)
class Note(Block):
    text: str

    def html(self) -> Markup:
        body = Markup(parser().render(self.text))
        return body and Markup('<div class="note">{}</div>').format(body)

    def markdown(self) -> str:
        return self.text.strip() and inline.markdown(" ".join(self.text.split()))


class Notes:
    def __init__(self, text: str) -> None:
        lines = re.sub(r"<!--.*?-->", "", text, flags=re.DOTALL).split("\n")
        tokens = parser().parse("\n".join(lines))
        starts = [
            (token.map, tokens[index + 1].content)
            for index, token in enumerate(tokens)
            if token.type == "heading_open" and token.tag in ("h1", "h2") and token.map
        ]
        ends = [*(span[0] for span, _ in starts), len(lines)]
        self.sections = [
            (heading.strip("` "), "\n".join(lines[span[1] : end]).strip())
            for (span, heading), end in zip([([0, 0], ""), *starts], ends, strict=True)
        ]

    def of_phase(self, phase: Phase) -> Note:
        return Note("\n\n".join(text for heading, text in self.sections if find_phase(heading) == phase))

    def decision(self, finding: Finding) -> str:
        """Under its fingerprint, its holder, or the end of its holder from any dot."""
        texts = (text for heading, text in self.sections if heading and is_accepted(finding, [heading]))
        return " ".join(" ".join(texts).split())

    def general(self) -> Note:
        """All that names no phase. Decisions are among it, so one whose finding is gone still shows."""
        rest = [(heading, text) for heading, text in self.sections if text and not find_phase(heading)]
        return Note("\n\n".join(f"### {heading}\n{text}" if heading else text for heading, text in rest))
