"""The user's notes.md. A heading that names a phase or a holder sends its text to that place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from leakbook.analysis.verdict.attribution import is_accepted
from leakbook.model.results import Finding
from leakbook.model.roadmap import Phase, find_phase

NOTES_FILE = "notes.md"
CODE_SPAN = r"(?P<ticks>`+).+?(?P=ticks)"
CODE_OR_COMMENT = re.compile(rf"(?P<code>{CODE_SPAN})|<!--(?:(?!<!--).)*?-->")
NAME = re.compile(r"\S*[^\s.!?:]")
"""As opposed to a sentence."""
SECTION_LEVEL = 2
"""A deeper heading stays with the phase above it."""

parser = MarkdownIt("commonmark", {"html": False})


@dataclass(frozen=True)
class NoteSection:
    """A heading of any level, and the text up to the next one."""

    heading: str
    body: str
    phase: Phase | None
    opens_phase: bool = False

    @property
    def text(self) -> str:
        """As a page shows it, beneath a heading of its own."""
        return f"### {self.heading}\n{self.body}" if self.heading and not self.opens_phase else self.body


class Notes:
    """Every line but a comment is shown somewhere: on its phase's page, or else on the index."""

    def __init__(self, text: str) -> None:
        self.sections = list(sections(without_comments(text)))

    @classmethod
    def beside(cls, folder: Path) -> Notes:
        file = folder / NOTES_FILE
        return cls(file.read_text("utf-8-sig", errors="replace") if file.is_file() else "")

    def of_phase(self, phase: Phase | None) -> str:
        return "\n\n".join(each.text for each in self.sections if each.phase == phase and each.text)

    def general(self) -> str:
        """All that names no phase. Decisions are among it, so one whose finding is gone still shows."""
        return self.of_phase(None)

    def decision(self, finding: Finding) -> str:
        """Under its fingerprint, its holder, or the end of its holder from any dot."""
        named = (each for each in self.sections if each.heading and each.body)
        return "\n\n".join(each.body for each in named if is_accepted(finding, [each.heading.strip("` ")]))


def code_lines(text: str) -> set[int]:
    blocks = (token for token in parser.parse(text) if token.type in ("fence", "code_block"))
    return {number for token in blocks if token.map for number in range(*token.map)}


def without_comments(text: str) -> list[str]:
    """A comment lies within one line, or takes whole lines. Any other <!-- is text, as is one in code."""
    lines, in_code = text.split("\n"), code_lines(text)
    kept: list[str] = []
    resume = 0
    for number, line in enumerate(lines):
        if number < resume:
            continue
        if number in in_code:
            kept.append(line)
        elif length := comment_length(lines[number:]):
            resume = number + length
        else:
            kept.append(CODE_OR_COMMENT.sub(lambda found: found["code"] or "", line))
    return kept


def comment_length(lines: list[str]) -> int:
    """Of the comment that these lines start with, if it takes whole lines."""
    if not lines[0].lstrip().startswith("<!--"):
        return 0
    comment, closed, rest = "\n".join(lines).partition("-->")
    is_whole = closed and comment.count("<!--") == 1 and not rest.partition("\n")[0].strip()
    return comment.count("\n") + 1 if is_whole else 0


def headings(lines: list[str]) -> Iterator[tuple[list[int], int, str]]:
    """The lines, level and text of each. A sentence above --- is a sentence above a rule."""
    tokens = parser.parse("\n".join(lines))
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.map and token.level == 0:
            text = tokens[index + 1].content
            if token.markup.startswith("#") or find_phase(text) or NAME.fullmatch(text):
                yield token.map, int(token.tag[1]), text


def sections(lines: list[str]) -> Iterator[NoteSection]:
    found = [([0, 0], 1, ""), *headings(lines)]
    ends = [*(span[0] for span, _, _ in found[1:]), len(lines)]
    phase, phase_level = None, SECTION_LEVEL
    for (span, level, heading), end in zip(found, ends, strict=True):
        named = find_phase(heading.strip("` "))
        if named or level <= phase_level:
            phase, phase_level = named, max(level, SECTION_LEVEL)
        body = "\n".join(lines[span[1] : end]).strip("\n").rstrip()
        yield NoteSection(heading, body, phase, opens_phase=bool(named))
