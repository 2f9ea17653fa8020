"""Turns a request's path into a template with no values in it.

No shape tells the slug in /posts/hello from the word in /posts/search. So a segment is shown only if a
template that was given, or the server's own routing code, spells it out.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from leakbook.model.routes import RequestLine

UNNAMED = "{id}"
COMMON_WORDS = re.compile(
    r"api|v\d{1,2}|admin|auth|docs|graphql|healthz?|login|logout|metrics|openapi\.json|ping|static|status"
)
"""Libraries serve these. They count only at the start of a path, where no value stands."""
WORD = re.compile(r"\d?[A-Za-z._][A-Za-z._-]{0,31}\d{0,2}")
"""Anything else in a path of the source may be a token."""
STRING = re.compile(r"""(?P<kind>\b[fr]|)(?P<quote>["'`])(?P<text>[^\s"'`]{1,200})(?P=quote)""")
JAVASCRIPT_PATTERN = re.compile(r"\\/[^\s\"'`]{1,200}")
PARAMETER = re.compile(
    r"\{(?P<braces>[A-Za-z_][\w-]*)(?::[^}]*)?\}|<(?:\w+:)?(?P<angles>\w+)>|:(?P<colon>[A-Za-z_]\w*)(?:\(.*\))?\??"
    r"|\(\?P?<(?P<group>\w+)>.*\)|\[(?P<brackets>[A-Za-z_]\w*)\]"
)
SEPARATOR = re.compile(r"/(?![^\[\]/]*\])")
"""A slash, but not the one in a pattern's [^/]."""
ROUTING = re.compile(r"^\s*@\w|route|path|prefix|register|segment|parts|action|\bcase\b|\[-?\d\]", re.I)
"""On such a line a bare word may be part of a path."""
MOUNTING = re.compile(r"prefix|\.use\(|mount|include|register|controller", re.I)
COMMENT = re.compile(r"\s*(#|//|/?\*)")
LONGEST_LINE = 2000
"""A longer one is bundled code or data."""


@dataclass(frozen=True)
class Template:
    """Of the source. A router may put a prefix before it."""

    words: tuple[str | None, ...]
    """None for a parameter."""
    names: tuple[str, ...]

    def fits(self, segments: Sequence[str | None]) -> bool:
        pairs = zip(self.words, segments, strict=False)
        return len(segments) == len(self.words) and all(word in (None, each) for word, each in pairs)

    @property
    def word_count(self) -> int:
        return sum(word is not None for word in self.words)


def pattern_of(template: str) -> re.Pattern[str]:
    return re.compile("[^/]+".join(map(re.escape, re.split(r"\{[^{}/]*\}", template.rstrip("/")))) + "/?")


class RouteNames:
    def __init__(self, given: Iterable[str], sources: Iterable[str] = (), files: Iterable[str] = ()) -> None:
        """`files` are the server's own, from its folder. Some frameworks make routes of their names."""
        # As in OpenAPI, /users/me goes before /users/{name}.
        ordered = sorted(set(given), key=lambda each: (["{" in part for part in each.split("/")], -len(each)))
        self.given = [(pattern_of(each), each) for each in ordered]
        self.words: set[str] = set()
        self.mounts: set[str] = set()
        self.templates: dict[Template, None] = {}
        self.known: dict[tuple[str | None, ...], str] = {}
        for file in files:
            self.learn(file.rpartition(".")[0])
        for source in sources:
            for line in source.splitlines():
                if len(line) <= LONGEST_LINE and not COMMENT.match(line):
                    self.read(line)

    def read(self, line: str) -> None:
        for found in STRING.finditer(line):
            text = found["text"]
            if "://" in text or not ("/" in text or ROUTING.search(line)):
                continue
            words = self.learn(text, is_formatted=found["kind"] == "f" or "${" in text)
            if MOUNTING.search(line):
                self.mounts.update(words[:1])
        for pattern in JAVASCRIPT_PATTERN.findall(line):
            self.learn(pattern.replace("\\/", "/").partition("$")[0])

    def learn(self, path: str, *, is_formatted: bool = False) -> list[str]:
        parts = [each for each in SEPARATOR.split(path.strip("^$").replace("\\.", ".")) if each not in "?"]
        parameters = [PARAMETER.fullmatch(each) for each in parts]
        # A pattern may offer a choice, as in (pay|refund).
        choices = (word for each in parts for word in each.removeprefix("(?:").strip("()").split("|"))
        words = [each for each in choices if WORD.fullmatch(each)]
        self.words.update(words)
        is_plain = all(found or each in words for found, each in zip(parameters, parts, strict=True))
        if parts and is_plain and not is_formatted:
            pairs = list(zip(parameters, parts, strict=True))
            names = (f"{{{found[found.lastgroup or 0]}}}" if found else each for found, each in pairs)
            self.templates[Template(tuple(None if found else each for found, each in pairs), (*names,))] = (
                None
            )
        return words

    def name(self, request: RequestLine) -> str:
        return f"{request.method} {self.template(request.path)}"

    def template(self, path: str) -> str:
        if given := next((each for pattern, each in self.given if pattern.fullmatch(path)), None):
            return given
        segments, is_leading = list[str | None](), True
        for each in filter(None, path.split("/")):
            is_leading = is_leading and bool(COMMON_WORDS.fullmatch(each))
            segments.append(each if is_leading or each in self.words else None)
        if (key := tuple(segments)) not in self.known:
            self.known[key] = "/" + "/".join(self.named(key))
        return self.known[key] + "/" * (bool(key) and path.endswith("/"))

    def named(self, segments: tuple[str | None, ...]) -> Sequence[str]:
        whole = [each for each in self.templates if each.word_count and each.fits(segments)]
        # Under a router's prefix, /orders/stats may be its /stats, and no order that is called stats.
        if whole and segments[0] not in self.mounts:
            return max(whole, key=lambda each: each.word_count).names
        names = [each or UNNAMED for each in segments]
        for start in range(len(segments)):
            endings = {each.names for each in self.templates if each.words == segments[start:]}
            if len(endings) == 1:
                return [*names[:start], *endings.pop()]
        return names
