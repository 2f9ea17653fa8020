"""Published releases, listed by the tool that installs them, and so from the user's own index or registry."""

import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from packaging.version import InvalidVersion, Version

from leakbook.case.requirements import package_of
from leakbook.environments.npm import run_npm
from leakbook.environments.uv import run_uv
from leakbook.errors import CaseError, SetupError


def parse_version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise CaseError(f"{text!r} is not a version. With --package, give releases such as 3.10.0.") from None


def python_releases(package: str, good: Version, bad: Version, python: Path, folder: Path) -> Iterator[str]:
    """Between the two. uv has no listing, so it is asked for the newest release below each in turn."""
    with tempfile.TemporaryDirectory() as scratch:
        wanted, below = Path(scratch, "wanted.in"), str(bad)
        newest = ("--no-deps", "--universal", "--prerelease=disallow", "--resolution=highest")
        options = ("--quiet", "--no-header", "--no-annotate", *newest, "--python", python)
        failure = f"Could not list the releases of {package}. Check its name, and your package index."
        while True:
            wanted.write_text(f"{package}>={good},!={good},<{below}\n", "utf-8")
            try:
                answer = run_uv("pip", "compile", *options, wanted, failure=failure, folder=folder)
            except SetupError as error:
                if "No solution found" in str(error):
                    return
                raise
            release = package_of(answer.strip())
            if not release or not release.version or Version(release.version) >= Version(below):
                raise SetupError(f"{failure} uv gave no release below {below}.")
            below = release.version
            yield below


def npm_releases(package: str, good: Version, bad: Version, node: Path, folder: Path) -> Iterator[str]:
    """Between the two. npm has no yanking: a withdrawn release is not listed."""
    failure = f"Could not list the releases of {package}. Check its name, and your npm registry."
    with tempfile.TemporaryDirectory() as scratch:
        view = ("view", "--json", "--", package, "versions")
        listing = json.loads(run_npm(*view, failure=failure, node=node, folder=folder, home=Path(scratch)))
    for version in [listing] if isinstance(listing, str) else listing:
        if re.fullmatch(r"\d+\.\d+\.\d+", version) and good < Version(version) < bad:
            yield version
