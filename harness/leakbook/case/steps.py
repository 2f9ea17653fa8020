"""What one step of a case is, in words that a page may show. No code of the user's is run to find out."""

import ast
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from leakbook.case.privacy import shareable, shareable_command
from leakbook.case.redaction import HIDDEN, redacted_source
from leakbook.case.settings import Case

LONGEST_DESCRIPTION = 400
"""Characters: a few sentences, so that it does not bury the cause."""
COMMENT = r"/\*(?:(?!\*/).)*\*/|(?:[ \t]*//[^\n]*\n)+"
FOR_TOOLS = re.compile(r"\W*(eslint|@?ts-|prettier|biome|copyright|spdx|license|reference )", re.IGNORECASE)


@dataclass(frozen=True)
class Step:
    kind: Literal["call", "test", "request", "load", "traffic", "openapi", "command"]
    name: str
    """The function, the test's id, the route or the command."""
    description: str = ""
    """In its author's words."""


def step_of(case: Case) -> Step:
    settings = case.settings
    if settings.scenario:
        file, function = case.scenario
        return Step("call", f"{shareable(file)}:{function}", description_in(file, function))
    if settings.pytest:
        file, rest = case.tests
        return Step("test", shareable(file) + rest)
    if not (server := settings.server):
        return Step("command", shareable_command(settings.command or ()))
    if server.traffic:
        file, function = case.step_in(server.traffic)
        return Step("traffic", f"{shareable(file)}:{function}", description_in(file, function))
    if server.openapi:
        return Step(
            "openapi", without_query_values(server.openapi_path or shareable(case.path(server.openapi)))
        )
    if server.load:
        return Step("load", shareable_command(server.load))
    return Step("request", f"{server.method.upper()} {without_query_values(server.path)}")


def without_query_values(address: str) -> str:
    path, mark, query = address.partition("#")[0].partition("?")
    pairs = (each.partition("=") for each in query.split("&") if each)
    return path + mark + "&".join(f"{name}={HIDDEN}" if equals else HIDDEN for name, equals, _ in pairs)


def description_in(file: Path, function: str) -> str:
    """The first paragraph of what is written on the function, or else on its file."""
    source = file.read_bytes()
    if file.suffix == ".py":
        text = docstring(source, function)
    else:
        text = leading_comment(source.decode("utf-8-sig", "replace"), function)
    paragraph = re.split(r"\n\s*(?:\n|@\w)", text.strip())[0]
    return textwrap.shorten(redacted_source(paragraph), LONGEST_DESCRIPTION, placeholder=" …")


def docstring(source: bytes, function: str) -> str:
    try:
        module = ast.parse(source)
    except SyntaxError, ValueError:  # it may be written for a later Python than ours
        return ""
    functions = (each for each in module.body if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef))
    own = [ast.get_docstring(each) for each in functions if each.name == function]
    return (own[-1] if own else None) or ast.get_docstring(module) or ""


def leading_comment(source: str, function: str) -> str:
    declaration = r"(?:export\s+)?(?:(?:async\s+)?function\s+|const\s+|(?:module\.)?exports\.)"
    patterns = (
        rf"^(?P<comment>{COMMENT})\s*{declaration}{re.escape(function)}\b",
        rf"\A(?:#![^\n]*\n)?\s*(?P<comment>{COMMENT})",
    )
    found = (re.search(each, source, re.DOTALL | re.MULTILINE) for each in patterns)
    comment = next((each["comment"] for each in found if each and not FOR_TOOLS.match(each["comment"])), "")
    return re.sub(r"\*+/\Z|^[ \t]*(?:/\*+|//+|\*(?!/))", "", comment, flags=re.MULTILINE)
