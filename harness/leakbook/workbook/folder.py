"""A report's folder. Only leakbook's own files are replaced, and only once their successors are whole."""

import hashlib
import json
import os
import shutil
import signal
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from leakbook.environments.cache import cache_root, digest
from leakbook.errors import StoreError
from leakbook.render.pages import Entry

FORMAT = 1
MANIFEST = ".leakbook-report.json"
STAGE = ".leakbook-stage"


@dataclass
class Manifest:
    format: int = FORMAT
    case: str = ""
    """A digest, since the folder is shared."""
    pages: dict[str, Entry] = field(default_factory=dict)
    files: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By name: the phase that wrote it, and its checksum."""


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class ReportFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def lock(self) -> FileLock:
        return FileLock(cache_root() / "reports" / f"{digest(self.path.resolve())}.lock")

    def manifest(self) -> Manifest:
        try:
            saved = json.loads((self.path / MANIFEST).read_bytes())
            if saved["format"] > FORMAT:
                raise StoreError(
                    f"{self.path} is in report format {saved['format']}, and this leakbook writes format "
                    f"{FORMAT}. Upgrade leakbook, or choose another folder with --out."
                )
            return TypeAdapter(Manifest).validate_python(saved)
        except FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError:
            return Manifest()

    def require_room_for(self, names: Iterable[str]) -> None:
        nearest = next(each for each in (self.path, *self.path.parents) if each.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise StoreError(f"{nearest} is not a folder that can be written to. Choose another with --out.")
        ours = self.manifest().files
        if foreign := [name for name in names if name not in ours and os.path.lexists(self.path / name)]:
            raise StoreError(
                f"{self.path} holds {', '.join(foreign)}, which leakbook did not write and will not replace. "
                "Choose another folder with --out, or move what is in the way."
            )

    def is_unchanged(self, name: str, was: str) -> bool:
        file = self.path / name
        inside = file.resolve().is_relative_to(self.path.resolve())
        return inside and file.is_file() and checksum(file.read_bytes()) == was

    def publish(self, manifest: Manifest, contents: Mapping[str, bytes]) -> None:
        """Call it under the lock. `manifest` lists what is to stay, `contents` among it."""
        self.require_room_for(contents)
        before, stage = self.manifest(), self.path / STAGE
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir(parents=True)
        try:
            staged = {name: stage / str(number) for number, name in enumerate(contents)}
            for name, file in staged.items():
                file.write_bytes(contents[name])
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            # Claimed first, so that whatever a kill leaves is known as ours the next time.
            claimed = Manifest(FORMAT, before.case, before.pages, manifest.files | before.files)
            for name, each in (("claimed", claimed), ("final", manifest)):
                (stage / name).write_bytes(TypeAdapter(Manifest).dump_json(each, indent=1))
            intact = {name for name, (_, was) in before.files.items() if self.is_unchanged(name, was)}
            edited = [name for name in contents if name not in intact and (self.path / name).is_file()]
            with uninterrupted():
                (stage / "claimed").replace(self.path / MANIFEST)
                for name in edited:
                    self.set_aside(self.path / name)
                for name, file in staged.items():
                    file.replace(self.path / name)
                for name in intact - manifest.files.keys():
                    (self.path / name).unlink()
                (stage / "final").replace(self.path / MANIFEST)
        finally:
            shutil.rmtree(stage, ignore_errors=True)

    def set_aside(self, file: Path) -> None:
        """The user has edited it, so it is theirs."""
        file.replace(file.with_name(f"{file.name}.edited-{checksum(file.read_bytes())[:6]}"))


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C and SIGTERM wait until the end."""
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in caught[:1]:
            signal.raise_signal(each)
