"""A flame graph as one page that needs no network. memray draws Python's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import jinja2

from leakbook.model.units import size

NARROWEST = 0.001
"""Of the whole: about a pixel."""
DEEPEST = 120
"""Calls. Recursion may go on for thousands, and a browser nests elements only so far."""


@dataclass
class Box:
    function: str
    place: str = ""
    origin: str = "runtime"
    bytes: int = 0
    share: float = 1.0
    """Of its caller's bytes."""
    inside: dict[tuple[str, str, str], Box] = field(default_factory=dict)

    def widest(self, least: float) -> list[Box]:
        boxes = sorted(self.inside.values(), key=lambda each: -each.bytes)
        return [replace(each, share=each.bytes / self.bytes) for each in boxes if each.bytes >= least]


def flame_graph(stacks: Iterable[tuple[Sequence[tuple[str, str, str]], int]]) -> str:
    """Of stacks of function, place and origin, the outermost first, each with its bytes."""
    whole = Box("all")
    for stack, count in stacks:
        box = whole
        box.bytes += count
        for call in stack[:DEEPEST]:
            box = box.inside.setdefault(call, Box(*call))
            box.bytes += count
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("flame_graph.html.j2")
    return template.render(whole=whole, least=NARROWEST * whole.bytes, size=size)
