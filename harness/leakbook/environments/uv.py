"""Runs uv with the user's index settings, and none of their others.

Overrides, constraints, `required-version` or an `output-file` are meant for the user's own project. In our
calls they would change what is installed, or write to the user's files. uv cannot read a part of its
configuration, so we find the files that it would, and hand it one that says only where packages come from.
"""

import os
import re
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from leakbook.case.redaction import redacted
from leakbook.environments.tools import run_tool
from leakbook.errors import SetupError

Table = dict[str, Any]

LOCATION_KEYS = ("index", "index-url", "extra-index-url", "find-links")
SOURCE_KEYS = (*LOCATION_KEYS, "no-index", "index-strategy")
ACCESS_KEYS = (
    *("keyring-provider", "allow-insecure-host", "native-tls", "system-certs", "tls-ca-store"),
    *("http-proxy", "https-proxy", "no-proxy", "offline"),
)
SOURCE_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
KEPT_VARIABLE = re.compile(
    r"INDEX|FIND_LINKS|KEYRING|CREDENTIALS|TOKEN|ENDPOINT|INSECURE_HOST|TLS|CERTS|HTTP|TIMEOUT|OFFLINE"
    r"|CACHE|LINK_MODE|CONCURRENT|GIT_LFS|PYTHON_INSTALL_DIR|PYTHON_SEARCH_PATH"
)
"""Of the UV_ variables: where packages and interpreters are, how to reach them, and uv's own cache."""


def run_uv(*arguments: str | Path, failure: str, folder: Path) -> str:
    """`folder` is where the project's settings are looked for, and where relative paths start."""
    import tomli_w
    from uv import find_uv_bin

    dropped = [name for name in os.environ if name.startswith("UV_") and not KEPT_VARIABLE.search(name)]
    # A URL that is wrapped over two lines could not be redacted.
    variables: dict[str, str | None] = {**dict.fromkeys(dropped), "UV_NO_WRAP": "1"}
    with tempfile.TemporaryDirectory(prefix="leakbook-") as scratch:
        config = Path(scratch, "uv.toml")
        config.write_text(tomli_w.dumps(index_settings(folder)), "utf-8")
        command: list[str | Path] = [find_uv_bin(), "--no-python-downloads", "--config-file", config]
        return run_tool([*command, *arguments], failure, folder, variables)


def index_identity(folder: Path) -> str:
    """For cache keys: another index may have another package of the same name. A new password does not."""
    return redacted(repr([index_settings(folder), [os.environ.get(name) for name in SOURCE_VARIABLES]]))


def index_settings(folder: Path) -> Table:
    settings: Table = {}
    for file in config_files(folder):
        settings = merged(settings, index_part(read_config(file), file.parent))
    return settings


def config_files(folder: Path) -> Iterator[Path]:
    """The project's, the user's and the system's, which is uv's order of precedence."""
    if named := os.environ.get("UV_CONFIG_FILE"):
        yield Path(named).absolute()
        return
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return
    above = [each / name for each in (folder, *folder.parents) for name in ("uv.toml", "pyproject.toml")]
    projects = [file for file in above if read_config(file)]
    workspace = next((file.parent for file in projects if "workspace" in read_config(file)), None)
    yield from projects[:1]
    yield from [file for file in projects if file.parent == workspace != projects[0].parent][:1]
    yield Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv", "uv.toml")
    system = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    yield from [file for each in system if os.path.isfile(file := Path(each, "uv", "uv.toml"))][:1]


def read_config(file: Path) -> Table:
    if not os.path.isfile(file):
        return {}
    try:
        table = tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:  # to go on without it could send a private name to the default index
        raise SetupError(f"{file} is not valid TOML, so its package index is unknown: {error}.") from None
    return dict(table.get("tool", {}).get("uv", {})) if file.name == "pyproject.toml" else table


def index_part(config: Table, folder: Path) -> Table:
    part = {key: value for key, value in config.items() if key in SOURCE_KEYS + ACCESS_KEYS}
    part |= {key: anchored(part[key], folder) for key in LOCATION_KEYS if key in part}
    if pip := index_part(config["pip"], folder) if "pip" in config else None:
        part["pip"] = pip
    return part


def anchored(location: Any, folder: Path) -> Any:
    """A relative path starts at the file that it stands in, and ours is somewhere else."""
    if isinstance(location, list):
        return [anchored(each, folder) for each in location]
    if isinstance(location, dict) and "url" in location:
        return location | {"url": anchored(location["url"], folder)}
    is_path = isinstance(location, str) and "://" not in location and not location.startswith(("file:", "$"))
    return str(folder / location) if is_path else location


def merged(first: Table, second: Table) -> Table:
    """As uv merges: lists are joined, and otherwise the first wins."""
    settings = second | first
    for key in first.keys() & second.keys():
        if key == "pip":
            settings[key] = merged(first[key], second[key])
        elif key == "index":
            settings[key] = first[key] + unshadowed(second[key], first[key])
        elif isinstance(first[key], list):
            settings[key] = first[key] + second[key]
    return settings


def unshadowed(indexes: list[Table], earlier: list[Table]) -> list[Table]:
    """One file may not have two indexes of the same name, or two defaults."""
    names = {index["name"] for index in earlier if "name" in index}
    has_default = any(index.get("default") for index in earlier)
    return [
        each
        for each in indexes
        if each.get("name") not in names and not (has_default and each.get("default"))
    ]
