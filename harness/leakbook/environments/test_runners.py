"""Which of vitest, jest and node:test a JavaScript project's tests are written for, and how it starts it."""

import json
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from leakbook.environments import node_env
from leakbook.environments.source_folders import enclosing_folders
from leakbook.environments.typescript import text_of
from leakbook.errors import SetupError
from leakbook.model.contracts import Environment

RunnerName = Literal["vitest", "jest", "node:test"]
IMPORTS: dict[str, RunnerName] = {"vitest": "vitest", "@jest/globals": "jest", "node:test": "node:test"}
COMMANDS: dict[RunnerName, str] = {"vitest": r"\bvitest\b", "jest": r"\bjest\b", "node:test": r"\s--test\b"}
CONFIGS = {"vitest": ("vitest.config.*", "vitest.workspace.*", "vite.config.*"), "jest": ("jest.config.*",)}
VM_MODULES = "--experimental-vm-modules"


@dataclass(frozen=True)
class Runner:
    name: RunnerName
    root: Path
    """The folder that it is started in."""
    options: tuple[str, ...] = ()
    node_options: tuple[str, ...] = ()

    def package(self, environment: Environment) -> Path | None:
        """Where it is installed. node:test comes with Node."""
        if self.name == "node:test":
            return None
        if found := node_env.find_installed(f"{self.name}/package.json", environment, self.root):
            return found.parent
        raise SetupError(
            f"{self.name} is not installed in this project. Run `npm install`, or add --with {self.name}."
        )


def manifest(folder: Path) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(content := json.loads(text_of(folder / "package.json")), dict):
            return content
    return {}


def section(folder: Path, name: str) -> dict[str, Any]:
    found = manifest(folder).get(name)
    return found if isinstance(found, dict) else {}


def script_in(folder: Path) -> str:
    return str(section(folder, "scripts").get("test", ""))


def is_configured(name: str, folder: Path) -> bool:
    files = (file for pattern in CONFIGS.get(name, ()) for file in folder.glob(pattern))
    return name in manifest(folder) or any(name in file.name or name in text_of(file) for file in files)


def declared_in(folder: Path) -> RunnerName | None:
    """By its test script, or else its configuration files, or else its dependencies."""
    packages = section(folder, "dependencies") | section(folder, "devDependencies")
    signs = (
        (name for name, pattern in COMMANDS.items() if re.search(pattern, script_in(folder))),
        (name for name in COMMANDS if is_configured(name, folder)),
        (name for name in COMMANDS if name in packages),
    )
    return next((name for names in signs for name in names), None)


def imported_by(file: Path) -> RunnerName | None:
    pattern = r"""(?:\bfrom|\bimport|\brequire\()\s*["'](vitest|@jest/globals|node:test)["']"""
    found = re.search(pattern, text_of(file))
    return IMPORTS[found[1]] if found else None


def find_runner(path: Path) -> Runner | None:
    """Of a test file, or of the project around a folder."""
    folders = list(enclosing_folders(path if path.is_dir() else path.parent))
    if not (name := imported_by(path) or next(filter(None, map(declared_in, folders)), None)):
        return None
    packages = [each for each in folders if (each / "package.json").is_file()]
    starts = (
        each for each in folders if is_configured(name, each) or re.search(COMMANDS[name], script_in(each))
    )
    root = next(starts, packages[0] if packages else folders[0])
    script = script_in(root)
    node_options = (VM_MODULES,) if VM_MODULES in script else ()
    return Runner(name, root, config_option(name, script), node_options)


def config_option(name: RunnerName, script: str) -> tuple[str, ...]:
    """Of the test script's options, only this one says how the tests are compiled and set up."""
    command = next((each for each in re.split(r"[&|;]", script) if re.search(COMMANDS[name], each)), "")
    with suppress(ValueError):
        if name in CONFIGS and (found := re.search(r"\s(?:--config|-c)[= ]\s*(.+)", command)):
            return (f"--config={shlex.split(found[1])[0]}",)
    return ()


def runner_of(file: Path) -> Runner:
    if runner := find_runner(file):
        return runner
    raise SetupError(
        f"{file.name} imports none of vitest, @jest/globals and node:test, and no package.json above it "
        "names vitest or jest. For another runner, call the code from a scenario."
    )
