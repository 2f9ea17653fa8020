"""Native function names, as their source spells them."""

import re

from pydemumble import demangle  # type: ignore[import-untyped]

RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")


def demangled(symbol: str) -> str:
    """memray reads C++ names. It takes Rust's older names for those, which leaves their escapes and hash."""
    if RUST_HASH.search(symbol):
        symbol = "_ZN" + "".join(f"{len(part)}{part}" for part in symbol.split("::")) + "E"
    return RUST_HASH.sub("", demangle(symbol) or symbol) if symbol.startswith(("_Z", "_R")) else symbol
