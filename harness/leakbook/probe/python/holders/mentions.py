"""The program's own files that name a container. One of them may sweep it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress

from ..heap import introspect as look
from ..stacks import is_ours

LARGEST_SOURCE = 400_000
MOST_READ, MOST_NAMED = 2000, 6
"""Files: those of a large application, and for each container those that are worth parsing."""
REMOVALS = ("del ", ".pop", ".clear(", ".remove(", ".discard(")


def is_own(file: str) -> bool:
    return "-packages" not in file and not look.is_standard_file(file)


def source_of(path: str) -> str:
    with suppress(OSError, ValueError), open(path, encoding="utf-8", errors="replace") as file:
        return file.read(LARGEST_SOURCE) if path.endswith(".py") else ""
    return ""


def files_that_mention(
    words: Mapping[str, str], rest: Callable[[], None] = lambda: None
) -> dict[str, list[str]]:
    """By the keys of `words`. Those that remove something on a line with the word come first."""
    files = dict.fromkeys(map(look.file_of, list(sys.modules))) if any(words.values()) else {}
    found: dict[str, dict[str, bool]] = {key: {} for key in words}
    for file in [each for each in files if each and is_own(each) and not is_ours(each)][:MOST_READ]:
        text = source_of(file)
        for key, word in words.items():
            if word and word in text:
                lines = "".join(line for line in text.splitlines() if word in line)
                found[key][file] = not any(each in lines for each in REMOVALS)
        rest()
    return {key: sorted(each, key=each.__getitem__)[:MOST_NAMED] for key, each in found.items()}
