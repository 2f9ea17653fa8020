"""Where a script comes from: its path, and the npm package that it belongs to."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from leakbook.runtimes.sources import LIBRARY_FOLDER

PROBE = "leakbook-probe.cjs"
PROBE_FOLDER = "/leakbook/probe/node/"
PACKAGES = "node_modules"
TYPESCRIPT_SUFFIXES = (".ts", ".mts", ".cts", ".tsx")
SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", *TYPESCRIPT_SUFFIXES)
NO_FILE = "<anonymous>"


def script_path(url: str) -> str:
    """Without a host or a query, which may hold values."""
    if url.startswith(("node:", "/")):
        return url
    path = url.partition("?")[0].partition("#")[0]
    if path.startswith("file:///"):
        return unquote(urlsplit(path).path)
    name = path.replace("\\", "/").rpartition("/")[2]
    return name if name.endswith(SUFFIXES) and not path.startswith("data:") else NO_FILE


def packages_of(files: Iterable[Path]) -> dict[Path, str]:
    """The folder and name of each installed package that has one of these files."""
    packages = {}
    for file in map(str, files):
        if installed := LIBRARY_FOLDER.match(file):
            parts = file[installed.end() :].split("/")
            name = "/".join(parts[: 2 if parts[0].startswith("@") else 1])
            packages[Path(installed[0], name)] = name
    return packages


def versions_of(packages: dict[Path, str]) -> dict[str, str]:
    """Of several copies of a package, the outermost is the one that the program asked for."""
    versions = {}
    for folder in sorted(packages, key=lambda folder: -folder.parts.count(PACKAGES)):
        with suppress(OSError, ValueError, LookupError, TypeError):
            versions[packages[folder]] = str(json.loads((folder / "package.json").read_bytes())["version"])
    return dict(sorted(versions.items()))
