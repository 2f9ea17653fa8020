"""Finds the Node.js that a variant runs in, and installs npm packages into a folder of their own."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from leakbook.case.requirements import package_of
from leakbook.case.settings import Case, Variant
from leakbook.environments.cache import built
from leakbook.environments.npm import registry_identity, run_npm
from leakbook.environments.source_folders import tree_signature
from leakbook.environments.tools import run_tool
from leakbook.errors import SetupError
from leakbook.model.contracts import Environment
from leakbook.runtimes.v8.locations import PACKAGES, SUFFIXES, versions_of

OLDEST = (20, 6)
NODE_COMMANDS = ("node", "nodejs", "npm", "npx", "pnpm", "yarn", "tsx")


def is_node(case: Case, variant: Variant) -> bool:
    settings = case.settings
    if settings.scenario:
        return case.scenario[0].suffix in SUFFIXES
    if settings.pytest:
        return case.has_node_tests
    command = settings.server.command if settings.server else settings.command
    if not command or variant.python:
        return False
    program = Path(command[0])
    if (
        variant.node
        or program.name in NODE_COMMANDS
        or program.suffix in SUFFIXES
        or PACKAGES in program.parts
    ):
        return True
    runs_node = program.name in ("env", "sh", "bash") and set(" ".join(command).split()) & set(NODE_COMMANDS)
    return bool(runs_node) or any(
        (each / ".bin" / program.name).exists() for each in packages_around(case.folder)
    )


def packages_around(folder: Path) -> list[Path]:
    """The node_modules folders that Node looks in from here. A workspace keeps most packages at its top."""
    return [each / PACKAGES for each in (folder, *folder.parents) if (each / PACKAGES).is_dir()]


def package_folders(environment: Environment) -> list[Path]:
    """The variant's own come first. A copy of some code has left behind those that were around it."""
    originals = [
        original / environment.cwd.relative_to(copy) if environment.cwd.is_relative_to(copy) else original
        for original, copy in environment.copies.items()
    ]
    own = [root for root in environment.first_roots if root.name == PACKAGES]
    return [*own, *(each for folder in (environment.cwd, *originals) for each in packages_around(folder))]


def find_installed(name: str, environment: Environment, folder: Path) -> Path | None:
    """A file of a package, as code in this folder of the user's would find it."""
    own = [root for root in environment.first_roots if root.name == PACKAGES]
    folders = [*own, *packages_around(environment.locate(folder)), *packages_around(folder)]
    return next(((each / name).resolve() for each in folders if (each / name).is_file()), None)


def program_folders(environment: Environment) -> list[Path]:
    """As `npm run` puts them on PATH."""
    return [each / ".bin" for each in package_folders(environment) if (each / ".bin").is_dir()]


def find_node(wanted: str | None, folder: Path) -> Path:
    """A path, a command or a version such as 22; by default the `node` on PATH."""
    if wanted and re.fullmatch(r"v?[\d.]+", wanted):
        prefix = f"{wanted.removeprefix('v')}."
        on_path = filter(None, (shutil.which("node", path=entry) for entry in os.get_exec_path()))
        node = next((each for each in on_path if f"{version_of(each)}.".startswith(prefix)), None)
    else:
        path = folder / Path(wanted or "").expanduser()
        candidates = [str(path), str(path / "bin" / "node"), wanted] if wanted else ["node"]
        node = next(filter(None, map(shutil.which, candidates)), None)
    if not node:
        raise SetupError(
            f"There is no Node.js {wanted or ''}".rstrip()
            + " on PATH. Install it, or give its path as `node` in the variant."
        )
    if tuple(map(int, re.findall(r"\d+", version_of(node)))) < OLDEST:
        raise SetupError(
            f"leakbook measures Node.js 20.6 or newer, and {node} is {version_of(node) or 'something else'}. "
            "Name another as `node` in the variant."
        )
    return Path(os.path.abspath(node))


@cache
def version_of(node: str) -> str:
    return run_tool([node, "--version"], f"{node} does not run. Name another.").strip().removeprefix("v")


def local_path(requirement: str, folder: Path) -> Path | None:
    path = requirement.removeprefix("file:")
    return (
        (folder / path).resolve()
        if path.startswith((".", "/")) or (path.endswith(".tgz") and "://" not in path)
        else None
    )


def identity(node: Path, requirements: Sequence[str], folder: Path) -> list[object]:
    """With what can change under the same requirements: a local file or folder, or the registry."""
    paths = filter(None, (local_path(each, folder) for each in requirements))
    origins: list[object] = [tree_signature(path) for path in paths if path.exists()]
    if requirements:
        origins.append(registry_identity(folder))
    return [node.resolve(), version_of(str(node)), origins]


def with_packages(node: Path, requirements: Sequence[str], folder: Path, *, scripts: bool) -> Path:
    """A node_modules folder. Install scripts run a stranger's code, so they need asking for."""

    def build(home: Path) -> None:
        options = [
            "--no-audit",
            "--no-fund",
            "--install-links",
            f"--ignore-scripts={str(not scripts).lower()}",
        ]
        wanted = [str(local_path(each, folder) or each) for each in requirements]
        failure = f"Could not install {' '.join(requirements)} with npm. Check the names and versions."
        run_npm("install", *options, "--", *wanted, failure=failure, node=node, folder=folder, home=home)
        require_versions(home / PACKAGES, requirements)

    key = [sorted(requirements), scripts, identity(node, requirements, folder)]
    return built("environments", key, build) / PACKAGES


def require_versions(packages: Path, requirements: Sequence[str]) -> None:
    """Or a verdict would be given, and cached, for another release than the one that was named."""
    for wanted in filter(None, map(package_of, requirements)):
        found = versions_of({packages / wanted.name: wanted.name}).get(wanted.name, "nothing of that name")
        if wanted.version and found.partition("+")[0] != wanted.version.partition("+")[0]:
            raise SetupError(
                f"{wanted.name}@{wanted.version} was asked for, but npm installed {found}. "
                "Check your registry."
            )
