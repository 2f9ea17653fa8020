"""Finds the Python that a variant runs in, and installs beside it, never into it."""

import importlib.machinery
import importlib.metadata
import importlib.util
import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from leakbook.case.requirements import python_requirement
from leakbook.environments.cache import built
from leakbook.environments.source_folders import enclosing_folders, tree_signature
from leakbook.environments.tools import run_tool
from leakbook.environments.uv import index_identity, run_uv
from leakbook.errors import SetupError

LIST_IMPORT_PATH = "import sys; print(*sys.path, sep='\\n')"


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
    return Path(run_uv("python", "find", "--no-project", wanted, failure=failure, folder=folder).strip())


def origins(requirements: Sequence[str], folder: Path) -> list[object]:
    """What can change under the same requirements: a local file or folder, or the index."""
    if not requirements:
        return []
    paths = [folder / each.partition("[")[0] for each in requirements if each.startswith((".", "/"))]
    return [index_identity(folder), *(tree_signature(path) for path in paths if path.exists())]


def with_packages(python: Path, requirements: Sequence[str], folder: Path) -> Path:
    def build(home: Path) -> None:
        env, failure = (
            home / "env",
            f"Could not install {' '.join(requirements)}. Check the names and versions.",
        )
        run_uv("venv", "--quiet", "--no-project", "--python", python, env, failure=failure, folder=folder)
        run_uv(
            "pip", "install", "--quiet", "--python", env, "--", *requirements, failure=failure, folder=folder
        )
        require_versions(env, requirements)

    key = [python.resolve(), sorted(requirements), origins(requirements, folder)]
    return built("environments", key, build) / "env" / "bin" / "python"


def require_versions(env: Path, requirements: Sequence[str]) -> None:
    """Or a verdict would be given, and cached, for another release than the one that was named."""
    folders = list(map(str, env.glob("lib/*/site-packages")))
    for wanted in filter(None, map(python_requirement, requirements)):
        if not wanted.specifier or wanted.marker:  # a marker is about that interpreter, not ours
            continue
        found = [each.version for each in importlib.metadata.distributions(name=wanted.name, path=folders)]
        if not any(wanted.specifier.contains(version, prereleases=True) for version in found):
            raise SetupError(
                f"{wanted} was asked for, but uv installed {', '.join(found) or 'nothing of that name'}. "
                "Check your package index."
            )


def layered_over(python: Path, home: Path, folder: Path) -> Path:
    """A new environment, with pip, that sees the packages of this one and cannot change them."""
    options = ("--quiet", "--no-project", "--seed", "--python", python)
    run_uv("venv", *options, home, failure="Could not make an environment.", folder=folder)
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


def find_memray(python: Path, project: Path, abi: str) -> Path:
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
            run_uv("pip", "install", "--quiet", *install, failure=failure, folder=project)

    return built("memray", [version, abi], build)
