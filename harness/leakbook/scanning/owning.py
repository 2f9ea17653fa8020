"""Tells a project's test code, and its testing tools, from the rest."""

import json
import re
from collections.abc import Iterable, Iterator
from importlib.metadata import distributions
from pathlib import Path

from leakbook.analysis.owners import Owners
from leakbook.model.contracts import Description

TEST_PATH = re.compile(
    r"(^|/)((tests?|__tests__)/|(conftest|tests|test_\w+|\w+_test)\.py$)|\.(test|spec)\.\w+$"
)
TESTING_TOPIC = "Topic :: Software Development :: Testing"
TESTING_KEYWORDS = ("testing", "mock", "stub", "spy")


def endings(path: Path) -> Iterator[Path]:
    return (Path(*path.parts[start:]) for start in range(1, len(path.parts)))


def testing_tools(description: Description) -> set[str]:
    """The imported packages whose own metadata says so."""
    return {
        name
        for name in description.versions
        for folder in description.package_folders
        if has_testing_topic(name, folder) or has_testing_keyword(folder / name / "package.json")
    }


def has_testing_topic(name: str, folder: Path) -> bool:
    packages = distributions(name=name, path=[str(folder)])
    topics = (each for package in packages for each in package.metadata.get_all("Classifier", ()))
    return any(each.startswith(TESTING_TOPIC) for each in topics)


def has_testing_keyword(manifest: Path) -> bool:
    keywords = json.loads(manifest.read_bytes()).get("keywords") if manifest.is_file() else None
    return any(each in TESTING_KEYWORDS for each in keywords or ())


def owners_in(root: Path, description: Description, collected: Iterable[str]) -> Owners:
    own = [file for file in description.files if file.is_relative_to(root)]
    own = [file for file in own if not any(map(file.is_relative_to, description.package_folders))]
    tests = {*map(Path, collected), *(f for f in own if TEST_PATH.search(str(f.relative_to(root))))}
    # A frame names its file from an import root, which pytest may have put anywhere.
    others = {
        file.relative_to(base)
        for file in set(own) - tests
        for base in (root, root / "src")
        if base in file.parents
    }
    names = {name for file in tests for name in endings(file)} - others
    modules = (".".join(name.with_suffix("").parts).removesuffix(".__init__") for name in names)
    tools = testing_tools(description)
    tool_files = (file for file, package in description.origins.packages.items() if package in tools)
    cited = frozenset(map(str, names))
    return Owners(cited, cited.union(modules), frozenset(tool_files), description.origins.runtime_modules)
