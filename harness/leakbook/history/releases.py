"""Published releases, listed by the tool that installs them, and so from the user's own index or registry."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from packaging.version import InvalidVersion, Version

from leakbook.environments import python_env
from leakbook.environments.cache import run_tool
from leakbook.errors import CaseError, SetupError

PIN = re.compile(
    r"(?P<name>@?[A-Za-z0-9][\w./-]*)(?P<extras>\[.*\])?\s*(?:(?:===?|@)\s*(?P<version>\d[\w.+!-]*)$)?"
)


def parse_version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise CaseError(f"{text!r} is not a version. With --package, give releases such as 3.10.0.") from None


def python_releases(package: str, good: Version, bad: Version, python: Path, folder: Path) -> Iterator[str]:
    """Between the two. uv has no listing, so it is asked for the newest release below each in turn."""
    with tempfile.TemporaryDirectory() as scratch:
        wanted, below = Path(scratch, "wanted.in"), str(bad)
        options = ("--no-deps", "--universal", "--prerelease=disallow", "--resolution=highest", "--no-header")
        failure = f"Could not list the releases of {package}. Check its name, and your package index."
        while True:
            wanted.write_text(f"{package}>={good},!={good},<{below}\n", "utf-8")
            try:
                answer = python_env.uv(
                    "pip", "compile", *options, "--python", python, wanted, failure=failure, cwd=folder
                )
            except SetupError as error:
                if "No solution found" in str(error):
                    return
                raise
            below = re.findall(r"==([\w.+!]+)", answer)[0]
            yield below


def npm_releases(package: str, good: Version, bad: Version, node: Path, folder: Path) -> Iterator[str]:
    """Between the two. npm has no yanking: a withdrawn release is not listed."""
    failure = f"Could not list the releases of {package}. Check its name, and your npm registry."
    path = {"PATH": os.pathsep.join([str(node.parent), *os.get_exec_path()])}
    listing = json.loads(
        run_tool(["npm", "view", "--json", "--", package, "versions"], failure, folder, path)
    )
    for version in [listing] if isinstance(listing, str) else listing:
        if re.fullmatch(r"\d+\.\d+\.\d+", version) and good < Version(version) < bad:
            yield version
