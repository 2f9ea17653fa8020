"""A case with the caller's options in force."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from leakbook.case.commands import TAKE_AGAINST, against_arguments, check_arguments, command_line, run_options
from leakbook.case.privacy import shareable
from leakbook.case.requirements import package_of
from leakbook.case.settings import Case, Variant
from leakbook.model.contracts import Progress, silent
from leakbook.model.run import Plan, Run

SETS_APART = {"patch", "ref", "requirements"}


@dataclass(frozen=True)
class Reuse:
    """Which saved runs may stand in for a measurement."""

    fresh: bool = False
    """None from before `since`."""
    since: float | None = None
    """When the report began. A run saved after that is the report's own, and does not count as reused."""


@dataclass(frozen=True, repr=False)
class Subject:
    """What is measured: a case, and the options laid over it. It knows its variants' roles, where its
    files are and how a page may name it, and runs nothing itself."""

    case: Case
    plan: Plan
    python: str | None = None
    requirements: tuple[str, ...] = ()
    progress: Progress = silent
    reuse: Reuse = Reuse()

    def __repr__(self) -> str:
        return f"<case {self.target}, with variants {', '.join(self.case.variants)}>"

    def variant(self, name: str) -> Variant:
        """As the case declares it, with the caller's interpreter and requirements laid over it."""
        declared = self.case.variant(name)
        overridden = set(map(package_name, self.requirements))
        kept = [each for each in declared.requirements if package_name(each) not in overridden]
        changes = {"python": self.python or declared.python, "requirements": (*kept, *self.requirements)}
        return declared.model_copy(update=changes)

    def named(self, variant: str | None) -> str:
        """`bad` is a role: in a case with no such variant, it means the one under suspicion."""
        if variant in (None, "bad"):
            return self.case.default_variant
        return self.case.variant_in_role(str(variant)) or str(variant)

    def besides_the_suspect(self, role: str) -> str | None:
        name = self.case.variant_in_role(role)
        return None if name == self.case.default_variant else name

    @property
    def good_variant(self) -> str | None:
        return self.besides_the_suspect("good")

    @property
    def fixed_variant(self) -> str | None:
        return self.besides_the_suspect("fixed")

    @property
    def monitored_variant(self) -> str:
        """The code as it stands, which is where a merged fix ends up. Failing that, the fix."""
        names = (self.case.default_variant, *self.case.variants)
        plain = (name for name in names if not self.case.variant(name).model_fields_set & SETS_APART)
        return next(plain, self.fixed_variant or names[0])

    @property
    def home(self) -> Path:
        """Where the case's notes, history and notebooks are. A bare scenario has a folder beside it."""
        target = Path(self.case.target)
        is_folder = target.suffix == ".toml" or (
            "::" not in self.case.target and self.case.settings.scenario != target.name
        )
        return self.case.folder if is_folder else self.case.folder / f"{self.case.name}.leakbook"

    @property
    def target_path(self) -> tuple[Path, str]:
        """The target's folder or file, and the rest of a pytest node id."""
        path, separator, test = self.case.target.partition("::")
        if self.home == self.case.folder:
            return self.home / Path(path).name if path.endswith(".toml") else self.home, ""
        return self.case.folder / (path if separator else Path(path).name), separator + test

    @property
    def target(self) -> str:
        """As a page may show it."""
        path, test = self.target_path
        return shareable(path) + test

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `load`, as a page may show them."""
        python = shareable(Path(self.python)) if self.python and os.path.isabs(self.python) else self.python
        # Without the dot, a folder's name would be looked up in the package index.
        requirements = [
            f"./{shareable(Path(each))}" if os.path.isabs(each) else each for each in self.requirements
        ]
        return run_options(self.plan, python, requirements)

    def command(self, name: str, *arguments: str) -> str:
        """A leakbook command on this case, with the options in force and no path of this machine."""
        against = against_arguments(self.case) if name in TAKE_AGAINST else []
        return command_line(name, self.target, [*against, *arguments], self.options)

    def check_command(self, run: Run, *arguments: str) -> str:
        same_run = check_arguments(self.case, run.variant, run.plan)
        options = replace(self, plan=run.plan).options
        return command_line("check", self.target, [*same_run, *arguments], options, self.case.given_options)

    def release_commands(self, run: Run) -> list[str]:
        """To try other releases of the package that the largest such finding lies in."""
        packages = (each.dependency for each in run.result.findings)
        if not (package := next((each for each in packages if each and each.newest), None)):
            return []
        others = tuple(each for each in self.requirements if package_name(each) != package_name(package.name))
        unpinned = replace(self, requirements=others)
        search = ["--package", package.name, "--good", "OLDER_VERSION", "--bad", package.version]
        untried = [each for each in [str(package.newest)] if each not in self.requirements]
        newest = [unpinned.check_command(run, "--with", each) for each in untried]
        return [*newest, unpinned.command("bisect", *search)]


def package_name(requirement: str) -> str:
    """Of a pip or npm requirement. A path or a bare URL stands for itself."""
    package = package_of(requirement)
    return canonicalize_name(package.name) if package else requirement
