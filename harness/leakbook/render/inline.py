"""A line of text with names in it. Whatever a name contains, it stays text in HTML and in Markdown."""

import re
from collections.abc import Iterable

from markupsafe import Markup

MARK = "\x02"
"""Stands on both sides of a name, so that sentences can be built as plain strings."""

MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|#~&$@]")


def code(name: object) -> str:
    return MARK + str(name).replace(MARK, "") + MARK


def marked(text: str) -> str:
    """Our own text, whose names are in backticks."""
    return text.replace("`", MARK)


def plain(text: str) -> str:
    return text.replace(MARK, "")


def html(text: str) -> Markup:
    parts = enumerate(text.split(MARK))
    return Markup().join(Markup("<code>{}</code>").format(part) if odd % 2 else part for odd, part in parts)


def markdown(text: str, *, in_table: bool = False) -> str:
    def span(name: str) -> str:
        ticks = backticks_around(name, 1)
        name = name.replace("|", r"\|") if in_table else name
        if not name:
            return ""
        return f"{ticks} {name} {ticks}" if "`" in name else f"{ticks}{name}{ticks}"

    parts = re.sub(r"[\r\n]+", " ", text).split(MARK)
    return "".join(
        span(part) if odd % 2 else MARKDOWN_SYNTAX.sub(r"\\\g<0>", part) for odd, part in enumerate(parts)
    )


def backticks_around(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall(r"`+", text))])


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Iterable[str]) -> str:
    """a, b and c"""
    *first, last = list(items) or [""]
    return f"{', '.join(first)} and {last}" if first else last
