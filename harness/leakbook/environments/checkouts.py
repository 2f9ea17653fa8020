"""A variant's `ref`, `repo` and `build`: a private checkout, with today's workload laid over it."""

import itertools
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from leakbook.case.settings import CASE_FILE, Case, Variant
from leakbook.environments import patches, python_env
from leakbook.environments.cache import COMPLETE, built
from leakbook.environments.git import Repository, repository_around
from leakbook.environments.node_env import program_folders
from leakbook.environments.source_folders import (
    copy_tree,
    enclosing_folders,
    import_roots,
    project_root,
    source_files,
    tree_signature,
)
from leakbook.environments.toolchains import PythonToolchain, toolchain_for
from leakbook.environments.tools import run_tool
from leakbook.model.contracts import Environment

COPIED_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".jsx", ".tsx")
"""Node resolves a link before it follows relative imports, so code is copied. Data is linked."""
PACKAGE_PARENTS = ("lib", "python")
PROSE_SUFFIXES = (".md", ".rst")


def repo_folder(case: Case, variant: Variant) -> Path:
    return case.path(variant.repo or case.settings.repo or ".").resolve()


def workload_file(case: Case) -> Path | None:
    if case.settings.pytest:
        return case.path(case.settings.pytest.partition("::")[0])
    return case.scenario[0] if case.settings.scenario else None


@dataclass(frozen=True)
class Checkout:
    """The code that a variant names: a commit, or the working tree.

    With a `ref` or a `build`, `check_out` makes a copy in the cache. The copy gets today's workload files
    (the overlay), then the patch, then the build. Otherwise the working tree is used where it is.
    """

    case: Case
    variant: Variant

    @cached_property
    def repository(self) -> Repository:
        return repository_around(repo_folder(self.case, self.variant))

    @cached_property
    def root(self) -> Path:
        """A working tree need not be under version control."""
        named = self.variant.repo or self.case.settings.repo
        if self.variant.ref or (named and not repo_folder(self.case, self.variant).is_dir()):
            return self.repository.root
        return repo_folder(self.case, self.variant) if named else project_root(self.case.folder)

    @cached_property
    def commit(self) -> str | None:
        return self.repository.commit(self.variant.ref) if self.variant.ref else None

    @cached_property
    def committed(self) -> set[Path]:
        return {self.root / name for name in self.repository.files(self.commit)} if self.commit else set()

    @property
    def is_copied(self) -> bool:
        return bool(self.variant.ref or self.variant.build)

    @property
    def is_python(self) -> bool:
        return isinstance(toolchain_for(self.case, self.variant), PythonToolchain)

    @property
    def is_base(self) -> bool:
        """Whether it is the ref that `--against` compares the working tree with."""
        return bool(self.variant.ref) and self.variant.ref == self.case.against

    @cached_property
    def changed_since(self) -> set[Path]:
        """The tracked files that differ in the working tree, and could hold a fix."""
        files = (self.root / name for name in self.repository.changes(self.commit, None))
        return {file for file in files if file.suffix not in PROSE_SUFFIXES and file.name != CASE_FILE}

    def identity(self) -> object:
        if self.is_base:
            return [self.commit, self.drivers]
        return self.commit or (tree_signature(self.root) if self.variant.build else None)

    @cached_property
    def patch_base(self) -> Path | None:
        """Where the patch starts, if it changes this code. It then goes in before the build."""
        if not self.variant.patch or not self.is_copied:
            return None
        files = patches.changed_files(self.case.path(self.variant.patch))
        inside = [each for each in enclosing_folders(self.case.folder) if each.is_relative_to(self.root)]
        exists = self.committed.__contains__ if self.commit else Path.exists
        found = {base: sum(exists(base / file) for file in files) for base in (self.root, *inside)}
        return max(found, key=found.__getitem__) if any(found.values()) else None

    @cached_property
    def overlay(self) -> list[Path]:
        """Today's workload file, and the files beside it that the commit lacks, so all run the same steps."""
        if not self.commit:
            return []
        file = workload_file(self.case)
        folders = {file.parent if file else self.case.folder}
        if self.case.as_declared.settings.variants:
            folders.add(self.case.folder)
        inside = [folder for folder in folders if folder.is_relative_to(self.root)]
        files = {each for folder in inside for each in self.neighbours(folder)} - self.committed
        return sorted({*files, *self.drivers, *self.generated_modules()})

    @cached_property
    def drivers(self) -> list[Path]:
        """The files that make the steps, and so are taken from the working tree."""
        file = workload_file(self.case)
        if not file or not file.is_relative_to(self.root) or self.is_project_code(file):
            return []
        if not self.is_base:
            return [file]
        # A new test may need a new fixture.
        above = (folder / "conftest.py" for folder in file.parents if folder.is_relative_to(self.root))
        files = [file, *(each for each in above if self.case.settings.pytest and each.is_file())]
        others = (self.changed_since & self.committed) - set(files)
        is_new = file.is_file() and not self.has_step(file)
        if any(is_new or self.variant.build or each.suffix in COPIED_SUFFIXES for each in others):
            return files
        # No other code has changed, so the fix is in these files, and the ref must run its own.
        return [each for each in files if each not in self.committed or (each == file and is_new)]

    def generated_modules(self) -> list[Path]:
        """Such as a `_version.py` that git ignores, without which the package cannot be imported."""
        ignored = self.repository.ignored_files() if self.is_base and not self.variant.build else []
        modules = (file for file in ignored if file.suffix == ".py")
        return [file for file in modules if file.with_name("__init__.py") in self.committed]

    def neighbours(self, folder: Path) -> Iterator[Path]:
        """The workload's helper files. In a source folder only untracked ones count: the rest are code."""
        project = project_root(folder)
        in_package = any((each / "__init__.py").exists() for each in (folder, folder.parent))
        if folder in import_roots(project) or (in_package and not folder.name.startswith("test")):
            yield from self.repository.untracked_files(folder)
            if self.is_base:  # a branch may have committed them
                yield from (file for file in self.changed_since if file.parent == folder and file.is_file())
        else:
            yield from source_files(folder)

    def is_project_code(self, file: Path) -> bool:
        """In `app.py:handle`, the file is what changes from commit to commit."""
        function = self.case.scenario[1] if self.case.settings.scenario else "step"
        return function != "step" and self.has_step(file)

    def has_step(self, file: Path) -> bool:
        """Whether the commit's version of the workload file names the step function or the test."""
        if file not in self.committed:
            return False
        case, name = self.case, file.relative_to(self.root).as_posix()
        words = [case.scenario[1]] if case.settings.scenario else case.tests[1].partition("[")[0].split("::")
        source = self.repository.git("cat-file", "blob", f"{self.commit}:{name}")
        return all(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", source) for word in words if word)

    def check_out(self, environment: Environment) -> Environment:
        """With the built copy in place of the working tree."""
        tree = self.tree(environment)
        for file in self.overlay:
            link = tree / file.relative_to(self.root)
            if file.suffix not in COPIED_SUFFIXES and not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    link.symlink_to(file)
        moved = replace(environment, copies={self.root: tree}, changed=(tree,))
        if self.is_base and (workload := workload_file(self.case)) and workload not in self.drivers:
            moved = replace(moved, changed=(tree, moved.locate(workload)))  # it counts as the ref's own code
        if self.variant.patch and self.patch_base:
            files = patches.changed_files(self.case.path(self.variant.patch))
            changed = [moved.locate(self.patch_base / file) for file in files]
            moved = replace(moved, changed=(tree,) if self.variant.build else tuple(changed))
        moved.locate(environment.cwd).mkdir(parents=True, exist_ok=True)
        own_python = tree.parent.with_name("env") / "bin" / "python"
        return replace(
            moved,
            executable=own_python if own_python.exists() else environment.executable,
            cwd=moved.locate(environment.cwd),
            last_roots=tuple(map(moved.locate, environment.last_roots)),
        )

    def tree(self, environment: Environment) -> Path:
        code = [file for file in self.overlay if file.suffix in COPIED_SUFFIXES]
        patch = self.case.path(self.variant.patch) if self.variant.patch and self.patch_base else None
        place = Path("code", self.root.name or "root")

        def build(folder: Path) -> None:
            tree = folder / place
            if self.commit:
                self.repository.borrowed(tree, self.commit)
            else:
                copy_tree(self.root, tree, for_build=True)
            for file in code:
                (copy := tree / file.relative_to(self.root)).parent.mkdir(parents=True, exist_ok=True)
                copy.unlink(missing_ok=True)
                shutil.copy(file, copy)
            if patch and self.patch_base:
                patches.apply(patch, tree / self.patch_base.relative_to(self.root))
            self.build(tree, environment, folder / "env")

        toolchain = (
            [self.variant.build, environment.executable, environment.env] if self.variant.build else []
        )
        contents = [file.read_bytes() for file in (*code, *filter(None, [patch]))]
        key = [self.root, self.case.folder, self.identity(), code, contents, toolchain]
        return built("checkouts", key, build) / place

    def build(self, tree: Path, environment: Environment, home: Path) -> None:
        """A Python build gets an environment of its own, since it may well install into it."""
        executable, variables = environment.executable, dict(environment.env)
        if self.variant.build and self.is_python:
            executable = python_env.layered_over(executable, home, self.case.folder)
            variables |= {"VIRTUAL_ENV": str(home)}
        programs = [] if self.is_python else [tree / "node_modules/.bin", *program_folders(environment)]
        path = [executable.parent, *programs, os.environ.get("PATH", os.defpath)]
        variables["PATH"] = os.pathsep.join(map(str, path))
        installs = any(word in ("ci", "install", "i", "yarn") for word in self.variant.build or ())
        if not self.is_python and not installs:
            self.link_packages(tree)
        for command in commands_in(self.variant.build or ()):
            where = self.commit[:8] if self.commit else "the working tree"
            failure = f"`{shlex.join(command)}` failed at {where}. Check the variant's `build`."
            run_tool(command, failure, tree, variables)

    def link_packages(self, tree: Path) -> None:
        """Package by package, so that a workspace's links to its own packages lead into the checkout."""
        for project in {self.root, *self.projects()}:
            installed, copy = project / "node_modules", tree / project.relative_to(self.root) / "node_modules"
            if not installed.is_dir() or copy.exists():
                continue
            for package in (*installed.glob("[!@]*"), *installed.glob("@*/*")):
                target = package.resolve()
                if target.is_relative_to(self.root) and "node_modules" not in target.parts:
                    target = tree / target.relative_to(self.root)
                (link := copy / package.relative_to(installed)).parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(target)

    def projects(self) -> list[Path]:
        """In a repository of several, `repo` or the place of the case says which is meant."""
        named = [repo_folder(self.case, self.variant), project_root(self.case.folder), self.root]
        return list(dict.fromkeys(each for each in named if each.is_relative_to(self.root)))

    def first_roots(self, environment: Environment) -> tuple[Path, ...]:
        projects = list(map(environment.locate, self.projects()))
        if not self.is_python:
            return tuple(named_package(each) for each in projects if (each / "package.json").is_file())
        editable = [
            environment.locate(entry)
            for entry in python_env.import_path(environment.executable)
            if is_source_in(entry, self.root)
        ]
        others = [project / name for project in projects for name in PACKAGE_PARENTS]
        others = [each for each in others if each.is_dir() and not (each / "__init__.py").exists()]
        return tuple(dict.fromkeys([*editable, *itertools.chain(*map(import_roots, projects)), *others]))


def is_source_in(path: Path, root: Path) -> bool:
    """Whether it is the project's own file, and not in an environment that lives under the root."""
    if not path.is_relative_to(root):
        return False
    between = [each for each in (path, *path.parents) if each.is_relative_to(root) and each != root]
    return not any(
        each.name in ("node_modules", "site-packages")
        or (each / "pyvenv.cfg").exists()
        or (each / "conda-meta").exists()
        or (each / COMPLETE).exists()
        for each in between
    )


def named_package(project: Path) -> Path:
    """A node_modules folder in which the project answers to its own name."""

    def build(folder: Path) -> None:
        (link := folder / "node_modules" / name).parent.mkdir(parents=True)
        link.symlink_to(project)

    name = project.name
    with suppress(ValueError, LookupError, TypeError):
        declared = str(json.loads((project / "package.json").read_bytes())["name"])
        name = name if declared.startswith("/") or ".." in declared else declared
    return built("links", [project, name], build) / "node_modules"


def commands_in(words: Sequence[str]) -> list[list[str]]:
    """Splits `npm ci && npm run build` into its commands."""
    return [list(run) for joins, run in itertools.groupby(words, lambda word: word == "&&") if not joins]
