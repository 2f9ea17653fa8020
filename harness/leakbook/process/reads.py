"""What the probes noted of the files and variables that a program read."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from leakbook.model.contracts import Description
from leakbook.probe.python.linux import KERNEL_FOLDERS

READS = "reads"
"""The file of notes, in the folder of the channel."""


def with_reads(description: Description, notes: Path, since: float) -> Description:
    """What the program writes itself is no input, and neither is a database that it changed."""
    noted: defaultdict[str, set[str]] = defaultdict(set)
    for line in notes.read_bytes().splitlines() if notes.exists() else ():
        with suppress(ValueError):  # a process was killed in mid-line
            kind, name = json.loads(line)
            noted[kind].add(name)
    databases = {
        name for name in noted["database"] if (path := Path(name)).is_file() and path.stat().st_mtime < since
    }
    written = {each for name in noted["written"] for each in (Path(name), Path(name).parent)}
    files = set(map(Path, noted["file"] | databases)) - written
    files = {
        file
        for file in files
        if not any(file.is_relative_to(each) for each in (*KERNEL_FOLDERS, notes.parent))
    }
    return replace(description, data_files=tuple(sorted(files)), variables=tuple(sorted(noted["variable"])))
