"""Reads the package and the exact version out of a pip or npm requirement."""

import re
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement

NPM_REQUIREMENT = re.compile(r"(?P<name>(?:@[\w.-]+/)?[\w][\w.-]*)(?:@(?P<range>[^:]+))?")
NPM_VERSION = re.compile(r"\d+\.\d+\.\d+(?:[-+][\w.+-]+)?")


@dataclass(frozen=True)
class Package:
    name: str
    extras: str = ""
    """With their brackets, as in `[http2]`."""
    version: str | None = None
    """Only if the requirement allows no other."""
    marker: str = ""
    """With its semicolon."""

    @property
    def unpinned(self) -> str:
        return self.name + self.extras + self.marker


def package_of(requirement: str) -> Package | None:
    """None for a path or a bare URL, which names no package."""
    if "@" in requirement and (npm := NPM_REQUIREMENT.fullmatch(requirement)):
        return Package(
            npm["name"], version=npm["range"] if NPM_VERSION.fullmatch(npm["range"] or "") else None
        )
    if not (parsed := python_requirement(requirement)):
        return None
    exact = [each.version for each in parsed.specifier if each.operator in ("==", "===")]
    return Package(
        parsed.name,
        f"[{','.join(sorted(parsed.extras))}]" if parsed.extras else "",
        next((version for version in exact if not version.endswith("*")), None),
        f"; {parsed.marker}" if parsed.marker else "",
    )


def python_requirement(requirement: str) -> Requirement | None:
    try:
        return Requirement(requirement)
    except InvalidRequirement:
        return None
