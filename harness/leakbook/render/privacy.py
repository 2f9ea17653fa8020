"""Keeps this machine's paths out of what is shared."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path


def shareable(path: Path) -> str:
    """From the working folder if it lies within, and otherwise by its name alone."""
    here, home, path = Path.cwd(), Path.home(), Path(os.path.abspath(path))
    above_homes = here != home and home.is_relative_to(here)
    return str(path.relative_to(here)) if path.is_relative_to(here) and not above_homes else path.name


def scrubbed(text: str, folders: Iterable[Path] = ()) -> str:
    """The last line of defence, for paths in source lines and in the output of a user's own cells."""
    names = {Path(sys.prefix): "<python>", Path.cwd(): "."} | {
        folder: shareable(folder) for folder in folders
    }
    # /app or /tmp says nothing about its owner, and may well be a route or a string in the source.
    names = {path: name for path, name in names.items() if len(path.parts) > 2} | {Path.home(): "~"}
    spellings = {str(each): name for path, name in names.items() for each in (path, path.resolve())}
    for path in sorted(spellings.keys() - {os.sep}, key=len, reverse=True):
        name = spellings[path].replace("\\", r"\\")
        text = re.sub(rf"(?<![\w.~-]){re.escape(path)}(?![\w-])", name, text) if path in text else text
    return re.sub(r"(?<![\w.~-])/(?:home|Users)/[\w.-]+", "~", text)
