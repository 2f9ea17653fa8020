"""Text from the user's notes. Its Markdown is kept, except for HTML, images and underscores."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from leakbook.case.notes import CODE_SPAN, code_lines
from leakbook.render.blocks import Block

KEPT_OR_ESCAPED = re.compile(
    rf"(?P<kept>{CODE_SPAN}|<https?://[^\s<>]+>|https?://[^\s<`]+|\\.)|[<_]|(?<=!)\["
)
UNDERLINE = re.compile(r" {0,3}(-+|=+) *")


@cache
def parser() -> MarkdownIt:
    """Underscores stay as they are, so that `__init__` needs no backticks."""

    def emphasis(renderer: Any, tokens: Sequence[Token], index: int, *context: Any) -> str:
        markup = tokens[index].markup
        return markup if markup.startswith("_") else str(renderer.renderToken(tokens, index, *context))

    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["image", "lheading"])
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
        """Escaped so that GitHub shows what `html` does."""

        def escaped(line: str) -> str:
            if UNDERLINE.fullmatch(line):  # or the line above would become a heading
                return f"\n{line}"
            return KEPT_OR_ESCAPED.sub(lambda found: found["kept"] or f"\\{found[0]}", line)

        in_code = code_lines(self.text)
        return "\n".join(
            line if number in in_code else escaped(line) for number, line in enumerate(self.text.split("\n"))
        )
