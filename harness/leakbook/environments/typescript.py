"""Chooses what compiles a TypeScript scenario or node:test file: the project's own loader, if it has one."""

import os
import re
from dataclasses import replace
from pathlib import Path

from leakbook.environments import node_env
from leakbook.environments.source_folders import enclosing_folders
from leakbook.errors import SetupError
from leakbook.model.contracts import Environment

FALLBACK = "tsx@4.23.18"
"""For a project with no loader. Node alone takes no enums, `paths`, or imports without an extension."""
FIRST_TO_STRIP_TYPES = (22, 18)
TSX, TS_NODE = "tsx/dist/loader.mjs", "ts-node/register/transpile-only.js"
TSCONFIG_PATHS = "tsconfig-paths/register.js"
MOST_EXTENDED = 8
"""Files in a chain of `extends`, which may be a circle."""


def nearest(name: str, folder: Path) -> Path | None:
    return next((each / name for each in enclosing_folders(folder) if (each / name).is_file()), None)


def text_of(file: Path | None) -> str:
    return file.read_text("utf-8", errors="replace") if file and file.is_file() else ""


def settings_text(tsconfig: Path | None) -> str:
    """With that of the files that it extends by their path. Comments make it no JSON, so it is searched."""
    texts: list[str] = []
    while tsconfig and len(texts) < MOST_EXTENDED:
        texts.append(re.sub(r"(?ms)^\s*(//[^\n]*|/\*.*?\*/)", "", text_of(tsconfig)))
        base = re.search(r'"extends"\s*:\s*"(\.[^"]*?)(\.json)?"', texts[-1])
        tsconfig = tsconfig.parent / f"{base[1]}.json" if base else None
    return "\n".join(texts)


def with_loader(environment: Environment, file: Path) -> Environment:
    folder = environment.locate(file).parent
    tsconfig = nearest("tsconfig.json", folder) or nearest("tsconfig.json", file.parent)
    named = dict.fromkeys(("TSX_TSCONFIG_PATH", "TS_NODE_PROJECT"), str(tsconfig)) if tsconfig else {}
    env = {name: value for name, value in named.items() if name not in os.environ} | dict(environment.env)
    return replace(environment, env=env, loaders=loaders_for(environment, file, settings_text(tsconfig)))


def loaders_for(environment: Environment, file: Path, settings: str) -> tuple[Path, ...]:
    def installed(name: str) -> Path | None:
        return node_env.find_installed(name, environment, file.parent)

    def is_on(option: str) -> bool:
        return bool(re.search(rf'"{option}"\s*:\s*true', settings))

    tsx, ts_node, paths = map(installed, (TSX, TS_NODE, TSCONFIG_PATHS))
    is_module = re.search(r'"type"\s*:\s*"module"', text_of(nearest("package.json", file.parent)))
    is_commonjs = file.suffix == ".cts" or not (is_module or file.suffix == ".mts")
    has_paths = '"paths"' in settings
    # TypeScript 7 has no compiler that ts-node could call.
    suits_ts_node = is_commonjs and installed("typescript/lib/typescript.js") and (paths or not has_paths)
    if ts_node and suits_ts_node and (not tsx or is_on("emitDecoratorMetadata")):  # which tsx cannot emit
        return (ts_node, paths) if paths and has_paths else (ts_node,)
    if tsx:
        return (tsx,)
    version = tuple(map(int, re.findall(r"\d+", node_env.version_of(str(environment.executable)))))
    strips_types = version >= FIRST_TO_STRIP_TYPES
    if strips_types and is_on("erasableSyntaxOnly") and not has_paths and "bundler" not in settings.lower():
        return ()  # it is written for Node's own type stripping
    try:
        return (node_env.with_packages(environment.executable, [FALLBACK], file.parent, scripts=False) / TSX,)
    except SetupError as error:
        if strips_types:
            return ()
        raise SetupError(f"{file.name} needs a loader. Add tsx to your project.\n{error}") from None
