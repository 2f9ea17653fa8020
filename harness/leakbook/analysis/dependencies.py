"""Which findings lie in code that the user cannot edit."""

from dataclasses import replace
from itertools import takewhile

from leakbook.model.contracts import Description
from leakbook.model.results import Dependency, Finding, Result


def with_dependencies(result: Result, description: Description) -> Result:
    def placed(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
        return tuple(with_dependency(each, description) for each in findings)

    return replace(result, findings=placed(result.findings), suspects=placed(result.suspects))


def dependency_of(finding: Finding, description: Description) -> Dependency | None:
    """By the line that stores. With none, by the line that allocates; or else by the root of its path."""
    written = (each for each in finding.allocated_at if each.origin in ("own", "library"))
    site = finding.stored_at or next(written, None)
    origins = description.origins
    name = origins.packages.get(site.file, "") if site and site.origin == "library" else ""
    if name in description.versions:
        return Dependency(name, description.versions[name], origins.newest.format(name))
    if finding.path and finding.path[0].partition(".")[0] in origins.runtime_modules:
        runtime, _, version = description.runtime.partition(" ")
        return Dependency(runtime, version)
    return None


def package_called(finding: Finding, description: Description) -> str:
    """The one that the user's nearest line calls into. The fault may as well be its own."""
    inside = list(takewhile(lambda each: each.origin != "own", finding.allocated_at))
    is_called = bool(finding.own_line) and len(inside) < len(finding.allocated_at)
    files = [each.file for each in inside if each.origin == "library"] if is_called else []
    name = description.origins.packages.get(files[-1], "") if files else ""
    return name if name in description.versions else ""


def with_dependency(finding: Finding, description: Description) -> Finding:
    if not (dependency := dependency_of(finding, description)):
        return finding
    fed = f", and {finding.own_line.place} feeds it" if finding.own_line else ""
    option = f"--with {dependency.newest}" if dependency.newest else description.origins.runtime_option
    called = package_called(finding, description)
    through = (
        f", beneath {called} {description.versions[called]}" if called not in ("", dependency.name) else ""
    )
    inside = f"It lies inside {dependency.name} {dependency.version}{through}{fed}"
    remedy = f"{finding.remedy}. {inside}. To test another release, add `{option}`"
    return replace(finding, dependency=dependency, remedy=remedy)
