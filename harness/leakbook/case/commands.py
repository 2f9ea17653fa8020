"""The one builder of the commands that leakbook shows. None holds a URL's credentials or query."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from leakbook.case.privacy import shareable_command
from leakbook.case.redaction import redacted
from leakbook.case.settings import Case
from leakbook.model.run import Plan

TAKE_AGAINST = ("check", "compare", "report")
"""The others outlive the comparison: once the fix is merged, the ref has it too."""


def run_options(plan: Plan, python: str | None = None, requirements: Sequence[str] = ()) -> dict[str, Any]:
    """The options that every measuring command takes, by their keywords in `leakbook.load`."""
    options = {
        "steps": plan.steps,
        "max_seconds": plan.max_seconds,
        "max_memory": plan.max_memory,
        "python": python,
        "requirements": [redacted(each) for each in requirements],
    }
    return {name: value for name, value in options.items() if value}


def against_arguments(case: Case) -> list[str]:
    return ["--against", case.against] if case.against else []


def check_arguments(case: Case, variant: str, plan: Plan) -> list[str]:
    """What `check` needs, besides those options, to repeat a run."""
    arguments = [*against_arguments(case), "--variant", variant] if case.settings.variants else []
    if plan.stress:
        arguments.append("--stress")
    if plan.concurrency > 1:
        arguments += ["--concurrency", str(plan.concurrency)]
    return arguments


def command_line(
    name: str,
    target: str,
    arguments: Sequence[str],
    options: Mapping[str, Any],
    for_runner: Sequence[str] = (),
) -> str:
    line = shlex.join(map(redacted, ["leakbook", name, target, *arguments, *option_words(options)]))
    return f"{line} -- {shareable_command(for_runner)}" if for_runner else line


def option_words(options: Mapping[str, Any]) -> list[str]:
    """The keywords of `leakbook.load`, as a command takes them."""
    words = []
    for option, value in options.items():
        if option == "requirements":
            words += [word for each in value for word in ("--with", each)]
        else:
            words += ["--" + option.replace("_", "-"), str(value)]
    return words
