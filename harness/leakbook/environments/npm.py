"""Runs npm outside the user's project, with the registry settings of that project's .npmrc."""

import os
import re
from pathlib import Path

from leakbook.case.redaction import redacted
from leakbook.environments.source_folders import PROJECT_MARKS, enclosing_folders
from leakbook.environments.tools import run_tool

REGISTRY_KEY = re.compile(r"(@[^:]+:)?registry")
ACCESS_KEY = re.compile(r"//.*|_auth\w*|ca(\[\])?|cafile|cert|key|strict-ssl|(https-|no)?proxy")
"""Other settings, such as `omit` or `ignore-scripts`, are meant for the project's own installs."""
PATH_KEY = re.compile(r"cafile|.*:(certfile|keyfile)")


def run_npm(*arguments: str, failure: str, node: Path, folder: Path, home: Path) -> str:
    """In `home`, an empty folder of ours, with the settings of the project around `folder`."""
    (home / "package.json").write_text('{"private": true}\n')
    config = home / ".npmrc"
    config.write_text("".join(f"{key}={value}\n" for key, value in registry_settings(folder)), "utf-8")
    # --prefix would also move the global npmrc, and so lose a registry that is set there.
    here = ("--global=false", "--location=project", "--workspaces=false")
    path = os.pathsep.join([str(node.parent), *os.get_exec_path()])
    try:
        return run_tool(["npm", *here, *arguments], failure, home, {"PATH": path})
    finally:
        config.unlink()  # it may hold a token


def registry_identity(folder: Path) -> list[str]:
    """For cache keys: another registry may have another package of the same name."""
    settings = [f"{key}={value}" for key, value in registry_settings(folder) if REGISTRY_KEY.fullmatch(key)]
    variables = [value for name, value in os.environ.items() if name.lower() == "npm_config_registry"]
    return [redacted(each) for each in (*settings, *variables)]


def registry_settings(folder: Path) -> list[tuple[str, str]]:
    """From the top of a workspace down to the case. Of two lines with one key, npm takes the later."""
    settings = []
    for project in reversed(list(enclosing_folders(folder))):
        is_project = project == folder or any((project / mark).exists() for mark in PROJECT_MARKS)
        if not is_project or not (project / ".npmrc").is_file():
            continue
        for line in (project / ".npmrc").read_text("utf-8-sig", errors="replace").splitlines():
            key, _, value = (part.strip() for part in line.partition("="))
            key = key.strip("\"'")
            if PATH_KEY.fullmatch(key) and not value.startswith(("$", "~", '"', "'")):
                value = str(project / value)
            if REGISTRY_KEY.fullmatch(key) or ACCESS_KEY.fullmatch(key):
                settings.append((key, value))
    return settings
