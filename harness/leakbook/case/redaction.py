"""Takes credentials out of text that is shown: requirements, commands and the output of installers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import unquote

HIDDEN = "***"
USER_AND_PASSWORD = re.compile(
    r"""(?<=://) (?!git@[^\s/@]*(?:[\s/]|$))    # git@ is the same for everyone, and ssh needs it
    (?: [^\s/"`<>]+
      | [^\s/:@"`<>]+ : (?!(?:\d+|\{port\})/) [^\s@"`<>]+    # a password with a slash, which is no port
    )(?=@)""",
    re.VERBOSE,
)
URL_WITH_QUERY = re.compile(r"""(?P<address>://[^\s?"`<>]*\?)(?P<query>[^\s'"`<>]+)""")
LABELLED = re.compile(
    r"(?P<label>(?:token|password|secret|_auth)=|authorization: *(?:basic |bearer |token )?)(?P<value>\S+)",
    re.IGNORECASE,
)
SECRET_VARIABLE = re.compile(r"TOKEN|PASSW|SECRET|_KEY$|_AUTH$", re.IGNORECASE)
SHORTEST_SECRET = 6
"""A shorter value, such as `1` or `main`, would blank out ordinary words wherever it was replaced."""


def redacted(text: str) -> str:
    """Every URL loses its user, password and query, which is where tokens travel."""
    return URL_WITH_QUERY.sub(rf"\g<address>{HIDDEN}", USER_AND_PASSWORD.sub(HIDDEN, text))


def redacted_output(text: str, command: Iterable[str], variables: Mapping[str, str]) -> str:
    """A tool may also print a credential outside any URL, so those that it was given go wherever they are."""
    secrets = {value for name, value in variables.items() if SECRET_VARIABLE.search(name)}
    for given in (*command, *variables.values()):
        secrets.update(credentials_in(given))
    secrets |= set(map(unquote, secrets))
    text = LABELLED.sub(rf"\g<label>{HIDDEN}", redacted(text))
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return text


def credentials_in(text: str) -> Iterator[str]:
    for login in USER_AND_PASSWORD.findall(text):
        user, _, password = login.partition(":")
        yield password or user
    for url in URL_WITH_QUERY.finditer(text):
        yield from (parameter.split("=", 1)[-1] for parameter in re.split("[&#]", url["query"]))
    yield from (pair["value"] for pair in LABELLED.finditer(text))
