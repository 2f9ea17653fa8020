"""Checks the options of a run, however they were given: in a notebook, a test or a command."""

import difflib
import os
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from leakbook.errors import CaseError
from leakbook.model.run import Plan
from leakbook.model.units import parse_size

SMALLEST_MEMORY_LIMIT = 10**6
"""No interpreter starts in less, so a smaller number has lost its unit."""
DOCUMENTED = ("steps", "max_seconds", "max_memory", "python", "requirements", "against")


def plan_from(
    *,
    steps: int | None = None,
    max_seconds: float | None = None,
    max_memory: int | str | None = None,
    concurrency: int = 1,
    accept: str | Sequence[str] = (),
    budget: float | str = 0,
) -> Plan:
    """The plan of a check in the caller's own process."""
    limits = {"steps": steps, "max_seconds": max_seconds, "max_memory": max_memory}
    return with_options(Plan(), concurrency=concurrency, accept=accept, budget=budget, **limits)


def with_options(plan: Plan, /, **options: Any) -> Plan:
    known = {field.name for field in fields(Plan)}
    for name in sorted(options.keys() - known):
        nearest = difflib.get_close_matches(name, [each for each in DOCUMENTED if each != name], 1)
        advice = f"Did you mean {nearest[0]}?" if nearest else f"`load` takes {', '.join(DOCUMENTED)}."
        raise CaseError(f"There is no option {name} here. {advice}")
    try:
        return replace(plan, **{name: checked(name, value) for name, value in options.items()})
    except ValueError as error:
        raise CaseError(str(error)) from None


def checked(name: str, value: Any) -> Any:
    if value is None:
        return getattr(Plan(), name)
    match name:
        case "steps" | "concurrency":
            return max(1, int(positive(name, value)))
        case "max_seconds":
            return float(positive(name, value))
        case "max_memory":
            return memory_limit(value)
        case "budget":
            return parse_size(value)
        case "accept":
            return names(name, value)
    return value


def positive(name: str, value: object) -> float:
    if not (isinstance(value, int | float) and value > 0):
        raise CaseError(f"{name} must be a number above 0, not {value!r}.")
    return value


def memory_limit(size: str | float) -> int:
    if (count := parse_size(size)) < SMALLEST_MEMORY_LIMIT:
        raise ValueError(f"{size} is too small to run anything in. Give a unit, as in 500MB.")
    return count


def names(option: str, value: object) -> tuple[str, ...]:
    """One name, or several."""
    several = value if isinstance(value, list | tuple | set | frozenset) else [value]
    if not all(isinstance(each, str | os.PathLike) for each in several):
        raise CaseError(f"{option} must be text, or a list of texts.")
    return tuple(map(str, several))
