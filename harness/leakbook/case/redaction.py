"""Takes credentials out of text that is shown: requirements, commands and the output of installers."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
SECRET_NAME = (
    r"[\w-]*(?:token|passw|secret|credential|cookie|auth(?:orization)?\b"
    r"|(?:api|access|private|signing|license)[_-]?key|(?-i:_KEY))[\w-]*"
)
"""Not every key: a `cache_key` is what many a fix is about."""
SECRET_LITERAL = re.compile(
    rf"""(?P<label>(?<![\w-]){SECRET_NAME} ["'\]]*     # NAME, "name" or ["name"]
    (?: (?:\ *:\ *\w+)? \ *=\ * | \ *:\ * | (?<=["']),\ * )    # with a type, in a mapping, or as a default
    [bfr]?(?P<quote>["'`])) (?:(?!(?P=quote)).)+""",
    re.VERBOSE | re.IGNORECASE,
)
SECRET_OPTION = re.compile(rf"-+{SECRET_NAME}|-u|--user|-H|--header", re.IGNORECASE)
SETTING = re.compile(rf"(?P<name>[A-Z][A-Z0-9_]*|(?i:{SECRET_OPTION.pattern}|{SECRET_NAME}))=.*", re.DOTALL)
PLACEHOLDER = re.compile(r"\{(port|steps)\}")
SHORTEST_SECRET = 6
"""A shorter value, such as `1` or `main`, would blank out ordinary words wherever it was replaced."""


def redacted(text: str) -> str:
    """Every URL loses its user, password and query, which is where tokens travel."""
    return URL_WITH_QUERY.sub(rf"\g<address>{HIDDEN}", USER_AND_PASSWORD.sub(HIDDEN, text))


def redacted_output(text: str, command: Iterable[str], variables: Mapping[str, str]) -> str:
    """A tool may also print a credential outside any URL, so those that it was given go wherever they are."""
    secrets = secret_values(variables)
    for given in (*command, *variables.values()):
        secrets.update(credentials_in(given))
    secrets |= set(map(unquote, secrets))
    return without(secrets, LABELLED.sub(rf"\g<label>{HIDDEN}", redacted(text)))


def redacted_source(text: str) -> str:
    """Code also loses the strings that it gives to names such as API_KEY, and our environment's secrets."""
    return without(secret_values(os.environ), SECRET_LITERAL.sub(rf"\g<label>{HIDDEN}", redacted(text)))


def redacted_words(command: Sequence[str]) -> list[str]:
    """Without the values of variables, of headers and of options such as --token."""
    words = []
    for previous, word in zip(("", *command), command, strict=False):
        setting = SETTING.fullmatch(word)
        if SECRET_OPTION.fullmatch(previous) and not word.startswith("-"):
            word = HIDDEN
        elif setting and not PLACEHOLDER.search(word):
            word = f"{setting['name']}={HIDDEN}"
        words.append(redacted_output(word, (), os.environ))
    return words


def secret_values(variables: Mapping[str, str]) -> set[str]:
    return {value for name, value in variables.items() if SECRET_VARIABLE.search(name)}


def without(secrets: Iterable[str], text: str) -> str:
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
