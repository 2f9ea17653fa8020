"""Sizes and rates as people read them."""

import re

import humanize


def size(count: float) -> str:
    """668 B, 7.3 kB, 0.4 B"""
    if abs(count) >= 999.5:
        return humanize.naturalsize(count, format="%.3g")
    return f"{amount(count)} B"


def amount(count: float) -> str:
    """0, 0.01, 1.5, 12, 20,000"""
    return f"{count:,.0f}" if abs(count) >= 9.95 else f"{round(count, 3) + 0.0:.2g}"


def signed(count: float) -> str:
    return f"+{amount(count)}" if count > 0 else amount(count)


def parse_size(text: str | float) -> int:
    """500MB, 500mb, 0.5 GiB, 2G, or plain bytes."""
    parts = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?", str(text).strip().lower())
    if not parts:
        raise ValueError(f"{text!r} is not a size. Write it like 500MB or 0.5 GiB.")
    number, prefix, binary = parts.groups()
    return int(float(number) * (1024 if binary else 1000) ** (" kmgt".index(prefix or " ")))
