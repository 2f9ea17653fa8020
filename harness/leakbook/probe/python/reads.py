"""Notes the files and environment variables that the program reads: what a saved run rests on.

An audit hook cannot be removed, and slows every `id()`. So this is never done in the process that is judged.
"""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from typing import Any

VARIABLE = "LEAKBOOK_READS"
"""Names the file that gets a line of JSON, [kind, name], for each."""
EVERY_VARIABLE = "*"
LISTINGS = ("os.listdir", "os.scandir")
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT


class Reads:
    def __init__(self, path: str) -> None:
        self.path = path
        self.seen: set[tuple[str, str]] = {("written", path)}

    def note(self, kind: str, name: str) -> None:
        if (kind, name) not in self.seen:
            self.seen.add((kind, name))
            with suppress(OSError), open(self.path, "a") as notes:
                notes.write(json.dumps([kind, name]) + "\n")

    def note_path(self, kind: str, path: object) -> None:
        caller = sys._getframe(1).f_back  # None while the interpreter opens its main script
        is_import = caller is not None and caller.f_code.co_filename.startswith("<frozen importlib")
        if isinstance(path, (str, bytes, os.PathLike)) and not is_import:
            with suppress(OSError):
                self.note(kind, os.path.abspath(os.fsdecode(path)))

    def on_audit(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "open":
            self.note_path("written" if details[2] & WRITING else "file", details[0])
        elif event in LISTINGS:
            self.note_path("file", details[0] or ".")
        elif event == "sqlite3.connect":
            self.note_path("database", details[0])


def note_reads(path: str) -> None:
    reads, environment, stat = Reads(path), type(os.environ), os.stat
    get, names = environment.__getitem__, environment.__iter__

    def noted_get(self: Any, name: Any) -> Any:
        if isinstance(name, (str, bytes)):
            reads.note("variable", os.fsdecode(name))
        return get(self, name)

    def noted_names(self: Any) -> Any:
        reads.note("variable", EVERY_VARIABLE)
        return names(self)

    def noted_stat(path: Any, **options: Any) -> os.stat_result:
        """A settings file that is looked for and not found may be there next time."""
        try:
            return stat(path, **options)
        except FileNotFoundError:
            reads.note_path("file", path)
            raise

    for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        abilities.add(noted_stat)
    vars(os).update(stat=noted_stat)
    environment.__getitem__, environment.__iter__ = noted_get, noted_names  # type: ignore[method-assign]
    sys.addaudithook(reads.on_audit)
