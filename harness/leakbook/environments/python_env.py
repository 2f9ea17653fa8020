"""Finds the Python that a variant runs in, and installs beside it, never into it."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from leakbook.environments.cache import built, run_tool
from leakbook.environments.source_folders import enclosing_folders, tree_signature
from leakbook.errors import SetupError

LIST_IMPORT_PATH = "import sys; print(*sys.path, sep='\\n')"


def uv(*arguments: str | Path, failure: str, cwd: Path | None = None) -> str:
    from uv import find_uv_bin

    return run_tool([find_uv_bin(), "--quiet", "--no-python-downloads", *arguments], failure, cwd)


def find_python(wanted: str | None, folder: Path) -> Path:
    """A path, a command or a version; by default the active environment, then the project's, then ours."""
    if not wanted:
        projects = (each / name for each in enclosing_folders(folder) for name in (".venv", "venv"))
        homes = [os.environ.get("VIRTUAL_ENV"), *projects, os.environ.get("CONDA_PREFIX")]
        pythons = (Path(home, "bin", "python") for home in homes if home)
        return next((python for python in pythons if python.exists()), Path(sys.executable))
    path = folder / Path(wanted).expanduser()
    for candidate in (path, path / "bin" / "python", wanted):
        if found := shutil.which(candidate):
            return Path(os.path.abspath(found))  # resolving the link would leave its environment
    failure = f"There is no Python {wanted!r}. Give the path of an interpreter, or an installed version."
    if os.sep in wanted:
        raise SetupError(failure)
    return Path(uv("python", "find", "--no-project", wanted, failure=failure).strip())


def local_requirements(requirements: Sequence[str], folder: Path) -> list[object]:
    """The state of those that are files or folders, which change under the same name."""
    paths = [folder / each.partition("[")[0] for each in requirements if each.startswith((".", "/"))]
    return [tree_signature(path) for path in paths if path.exists()]


def with_packages(python: Path, requirements: Sequence[str], folder: Path) -> Path:
    def build(home: Path) -> None:
        failure = f"Could not install {' '.join(requirements)}. Check the names and versions."
        uv("venv", "--no-project", "--python", python, home / "env", failure=failure)
        uv("pip", "install", "--python", home / "env", "--", *requirements, failure=failure, cwd=folder)

    key = [python.resolve(), sorted(requirements), local_requirements(requirements, folder)]
    return built("environments", key, build) / "env" / "bin" / "python"


def layered_over(python: Path, home: Path) -> Path:
    """A new environment, with pip, that sees the packages of this one and cannot change them."""
    uv("venv", "--no-project", "--seed", "--python", python, home, failure="Could not make an environment.")
    beneath = "".join(f"import site; site.addsitedir({str(each)!r})\n" for each in package_folders(python))
    (package_folders(home / "bin" / "python")[0] / "zz-beneath.pth").write_text(beneath, "utf-8")
    return home / "bin" / "python"


def import_path(python: Path) -> list[Path]:
    listing = run_tool([python, "-B", "-c", LIST_IMPORT_PATH], f"{python} does not run. Name another.")
    return list(map(Path, filter(None, listing.splitlines())))


def package_folders(python: Path) -> list[Path]:
    return [entry for entry in import_path(python) if entry.name.endswith("-packages")]


def has_installed(python: Path, project: Path) -> bool:
    """Whether its own environment holds a package that was built from that folder."""
    origins = python.parent.parent.glob("lib/*/site-packages/*.dist-info/direct_url.json")
    urls = (unquote(json.loads(origin.read_bytes())["url"]) for origin in origins)
    return any(Path(url.removeprefix("file://")).is_relative_to(project) for url in urls)


def find_memray(python: Path, abi: str) -> Path:
    """A folder that holds memray alone, built for that Python, in the version that reads its captures."""
    spec = importlib.util.find_spec("memray")
    assert spec and spec.origin
    ours = Path(spec.origin).parent
    version = next(ours.parent.glob("memray-*.dist-info")).stem.partition("-")[2]

    def build(folder: Path) -> None:
        if abi == importlib.machinery.EXTENSION_SUFFIXES[0]:
            for part in filter(Path.exists, (ours, ours.with_name("memray.libs"))):
                shutil.copytree(part, folder / part.name)
        else:
            failure = f"memray {version} cannot be installed for {python}. Name another with --python."
            install = ("--python", python, "--target", folder, "--no-deps", f"memray=={version}")
            uv("pip", "install", *install, failure=failure)

    return built("memray", [version, abi], build)
