"""Takes credentials out of text that is shown: requirements, commands and the output of installers."""

from __future__ import annotations

import re

HIDDEN = "***"
URL = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*://)(?P<rest>[^\s'\"`<>]+)")


def redacted(text: str) -> str:
    """Every URL loses its user, password and query, which is where tokens travel."""

    def without_credentials(url: re.Match[str]) -> str:
        address, has_query, _ = url["rest"].partition("?")
        address = re.sub(r"^[^/]*@", f"{HIDDEN}@", address)
        return url["scheme"] + address + (f"?{HIDDEN}" if has_query else "")

    return URL.sub(without_credentials, text)
