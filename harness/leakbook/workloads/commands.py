"""Makes a command of the user's run in the variant's environment."""

import os
from collections.abc import Sequence
from pathlib import Path

from leakbook.environments.node_env import program_folders
from leakbook.model.contracts import Environment

INTERPRETERS = {"python": "python", "python3": "python", "node": "node"}


def resolved(command: Sequence[str], environment: Environment, **values: object) -> list[str]:
    """With the variant's interpreter and copies, and each {name} filled in. Other braces are the user's."""
    words = [filled(word, **values) for word in command]
    words = [
        str(environment.locate(Path(word))) if os.path.isabs(word) and os.path.exists(word) else word
        for word in words
    ]
    if words[0] in INTERPRETERS and environment.executable.name.startswith(INTERPRETERS[words[0]]):
        words[0] = str(environment.executable)
    return words


def filled(text: str, **values: object) -> str:
    for name, value in values.items():
        text = text.replace(f"{{{name}}}", str(value))
    return text


def search_path(environment: Environment) -> dict[str, str]:
    """As if the environment were active, so that `gunicorn` or `pytest` is the variant's."""
    theirs = {**os.environ, **environment.env}.get("PATH", os.defpath)
    folders = [environment.executable.parent, *program_folders(environment), theirs]
    return {"PATH": os.pathsep.join(map(str, folders))}
