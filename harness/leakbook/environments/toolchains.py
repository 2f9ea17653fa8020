"""What each runtime needs from the machine: an executable, its packages and a probe."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from leakbook.case.settings import Case, Variant
from leakbook.environments import node_env, python_env
from leakbook.environments.cache import cache_root
from leakbook.model.contracts import Environment, Runtime
from leakbook.runtimes.cpython import CPython
from leakbook.runtimes.v8.locations import PACKAGES
from leakbook.runtimes.v8.runtime import V8


class Toolchain(Protocol):
    def executable(self) -> Path: ...

    def identity(self) -> object:
        """Changes when the executable, a local requirement or the package index does."""

    def install(self, environment: Environment) -> Environment:
        """With the variant's requirements, in a cached folder of their own."""

    def package_folders(self, environment: Environment) -> list[Path]: ...

    def runtime(self, environment: Environment) -> Runtime: ...


@dataclass(frozen=True)
class PythonToolchain:
    case: Case
    variant: Variant

    def executable(self) -> Path:
        return python_env.find_python(self.variant.python, self.case.folder)

    def identity(self) -> object:
        python = self.executable()
        origins = python_env.origins(self.variant.requirements, self.case.folder)
        return [python, python.resolve(), origins]

    def install(self, environment: Environment) -> Environment:
        python = python_env.with_packages(environment.executable, self.variant.requirements, self.case.folder)
        return replace(environment, executable=python)

    def package_folders(self, environment: Environment) -> list[Path]:
        return python_env.package_folders(environment.executable)

    def runtime(self, environment: Environment) -> Runtime:
        find_memray = partial(python_env.find_memray, environment.executable, self.case.folder)
        return CPython(environment, cache_root(), find_memray)


@dataclass(frozen=True)
class NodeToolchain:
    case: Case
    variant: Variant

    def executable(self) -> Path:
        return node_env.find_node(self.variant.node, self.case.folder)

    def identity(self) -> object:
        return node_env.identity(self.executable(), self.variant.requirements, self.case.folder)

    def install(self, environment: Environment) -> Environment:
        variant = self.variant
        packages = node_env.with_packages(
            environment.executable, variant.requirements, self.case.folder, scripts=variant.install_scripts
        )
        return replace(environment, first_roots=(packages, *environment.first_roots))

    def package_folders(self, environment: Environment) -> list[Path]:
        around = (folder / PACKAGES for folder in (environment.cwd, *environment.cwd.parents))
        return [
            each for each in (*environment.first_roots, *around) if each.name == PACKAGES and each.is_dir()
        ]

    def runtime(self, environment: Environment) -> Runtime:
        return V8(environment)


def runtime_for(environment: Environment, folder: Path, *, is_node: bool) -> Runtime:
    """For a program that is no variant, such as a server's client."""
    if is_node:
        return V8(environment)
    return CPython(environment, cache_root(), partial(python_env.find_memray, environment.executable, folder))


def toolchain_for(case: Case, variant: Variant) -> Toolchain:
    return (NodeToolchain if node_env.is_node(case, variant) else PythonToolchain)(case, variant)
