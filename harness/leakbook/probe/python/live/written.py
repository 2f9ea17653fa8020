"""Keeps values out of a recording: a name or a number goes in only if the program's source vouches for it."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable

from ..heap import introspect as look
from ..holders.mentions import source_of
from .references import ANY_ITEM, Shape

CONTEXT_LINES = 3
RUNTIME_NAMES = (".__traceback__", ".__defaults__", ".tb_next", ".tb_frame", ".modules", ".path")
WORD, PRIVATE = re.compile(r"\w+"), re.compile(r"_[A-Za-z]\w*?(__\w+)")
PROSE = re.compile(r'''#.*|"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*\'''')
"""Comments and strings."""
SIZE_TEST = re.compile(
    r"^.*(?:(?:len\(|size|count|length).*(?:[<>%]|==)|[<>].*(?:len\(|size)|\[:? *-\w).*$", re.I | re.M
)


def has_word(text: str, word: str) -> bool:
    """With no pattern of its own, which would push one of the program's out of `re`'s cache."""
    end = 0
    while word and (start := text.find(word, end)) >= 0:
        end = start + len(word)
        if not WORD.search(text[start - 1 : start] + text[end : end + 1]):
            return True
    return False


def lines_with(text: str, word: str) -> list[int]:
    return [
        number for number, line in enumerate(text.splitlines(), 1) if word in line and has_word(line, word)
    ]


def without_prose(text: str, cited: Iterable[int]) -> str:
    """Strings and comments stay only near the lines that a finding shows."""
    shown = {line + offset for line in cited for offset in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    pieces, end, line = [], 0, 1
    for match in PROSE.finditer(text):
        line += text.count("\n", end, match.start())
        breaks = match[0].count("\n")
        blank = "" if match[0].startswith("#") else '"""' + "\n" * breaks + '"""' if breaks else '""'
        pieces += [text[end : match.start()], match[0] if line in shown else blank]
        end, line = match.end(), line + breaks
    return "".join(pieces) + text[end:]


def type_name(shape: Shape) -> str:
    if not look.is_named_in_python(shape.cls) or has_word(source_of(look.file_of(shape.module)), shape.name):
        return str(shape.name)
    return "<dynamic class>"


def files_of(instance: object, shape: Shape) -> list[str]:
    """Where its attributes or variables may be named."""
    if shape.is_module:
        return [str(look.namespace(instance).get("__file__"))]
    code = getattr(instance, "f_code", None) if shape.role == "frame" else None
    code = instance.__code__ if type(instance) is type(files_of) else code
    if code:
        return [code.co_filename]
    classes = look.lineage(instance if shape.role == "class" else shape.cls)  # type: ignore[arg-type]
    return [file for each in classes if (file := look.file_of(look.module_of(each)))]


class Vocabulary:
    """The text of the files around one holder."""

    def __init__(self, files: Iterable[str]) -> None:
        self.texts = [source_of(each) for each in dict.fromkeys(files)]

    def has(self, name: str) -> bool:
        private = PRIVATE.fullmatch(name)
        return any(has_word(text, private[1] if private else name) for text in self.texts)

    def label(self, label: str) -> str:
        if label.startswith("['"):
            key = label[2:-2]
            is_literal = any(f"'{key}'" in text or f'"{key}"' in text for text in self.texts)
            return f"[{key!r}]" if is_literal else ANY_ITEM
        if label.startswith("."):
            return label if label in RUNTIME_NAMES or self.has(label[1:]) else ".*"
        kind, _, name = label.partition(" ")
        if not name or all(self.has(each) for each in name.split(".") if not each.startswith("<")):
            return label if name or label in ("", ANY_ITEM) or label in sys.modules else ANY_ITEM
        return f"{kind} {'variable' if kind in ('closure', 'local') else '<dynamic function>'}"

    def limits(self, numbers: dict[str, float]) -> dict[str, float]:
        """Those that the source compares with a size."""
        tests = "\n".join(line for text in self.texts for line in SIZE_TEST.findall(text))
        words = {each.lstrip("_") for each in WORD.findall(tests)}
        return {
            name: value for name, value in numbers.items() if name.rpartition("__")[2].lstrip("_") in words
        }
