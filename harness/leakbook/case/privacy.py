"""Keeps this machine's paths out of what is shared."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from leakbook.case.launch import shell_folder
from leakbook.case.redaction import redacted, redacted_words


def is_nearby(path: Path) -> bool:
    """Whether it can be named from the shell's folder without naming anyone's home."""
    here, home = shell_folder(), Path.home()
    above_homes = here != home and home.is_relative_to(here)
    return Path(os.path.abspath(path)).is_relative_to(here) and not above_homes


def shareable(path: Path) -> str:
    """From the shell's folder if it lies within, and otherwise by its name alone."""
    path = Path(os.path.abspath(path))
    return str(path.relative_to(shell_folder())) if is_nearby(path) else path.name


def shareable_command(command: Sequence[str]) -> str:
    """A word such as /orders is no path, unless this machine has it."""
    words = (
        shareable(Path(word)) if os.path.isabs(word) and os.path.exists(word) else word
        for word in redacted_words(command)
    )
    return shlex.join(words)


def scrubbed(text: str, folders: Iterable[Path] = ()) -> str:
    """The last line of defence, for paths in source lines and in the output of a user's own cells.

    Only folders of this machine are replaced: /home/feed may well be a route.
    """
    names = {Path(sys.prefix): "<python>", shell_folder(): "."}
    names |= {folder: shareable(folder) for folder in folders}
    # /app or /tmp says nothing about its owner, and may well be a route or a string in the source.
    names = {path: name for path, name in names.items() if len(path.parts) > 2} | {Path.home(): "~"}
    spellings = {str(each): name for path, name in names.items() for each in (path, path.resolve())}
    for path in sorted(spellings.keys() - {os.sep}, key=len, reverse=True):
        name = spellings[path].replace("\\", r"\\")
        text = re.sub(rf"(?<![\w.~-]){re.escape(path)}(?![\w-])", name, text) if path in text else text
    return text


def error_summary(error: Exception | str) -> str:
    """What a page may show of it: no folders, and none of the program's output."""
    first, *rest = re.sub(r"(?<![\w.:/])/\S*/", "", redacted(str(error))).strip().splitlines()
    kind = rest[-1].partition(":")[0].strip() if rest else ""
    named = kind.isidentifier() and kind.endswith(("Error", "Exception"))
    opening = first.removesuffix(" The end of its output:").rstrip(":.")
    return f"{opening}: {kind}." if named else f"{opening}."
