"""A finding on a page: its retaining path, the source around each line, and its stack."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from leakbook.model.results import Finding, Frame
from leakbook.render import inline
from leakbook.render.blocks import NOTHING, Block, Folded, Group, Heading, Paragraph, Table
from leakbook.render.inline import code
from leakbook.render.text import (
    LONGEST_LINE,
    MOST_PARTS,
    cited_allocations,
    cited_lines,
    evidence_words,
    growth,
    named_triggers,
    short_name,
)

MOST_FRAMES = 40
CAPTIONS = {"allocated": "Allocated at", "your line": "Your line is"}


@dataclass(frozen=True)
class RetainingPath(Block):
    hops: Sequence[str]

    def html(self) -> Markup:
        hops = Markup().join(Markup("<li><code>{}</code></li>").format(hop) for hop in self.hops)
        return Markup('<ol class="path" aria-label="Retaining path">{}</ol>').format(hops)

    def markdown(self) -> str:
        return inline.markdown(" → ".join(map(code, self.hops)))


@dataclass(frozen=True)
class SourceListing(Block):
    role: str
    frame: Frame
    inferred: bool = False

    @property
    def caption(self) -> str:
        function = f", in {code(self.frame.function)}" if self.frame.function else ""
        caveat = " (inferred from the source)" if self.inferred else ""
        return f"{self.role} {code(self.frame.place)}{function}{caveat}"

    def html(self) -> Markup:
        frame = self.frame
        lines = textwrap.dedent("\n".join(frame.context)).split("\n") if frame.context else []
        width = len(str(frame.context_line + len(lines)))
        listing = Markup().join(
            Markup("<{0}><i>{1}  </i>{2}</{0}>").format(
                "mark" if number == frame.line else "span", f"{number:>{width}}", text[:LONGEST_LINE]
            )
            for number, text in enumerate(lines, frame.context_line)
        )
        listing = listing and Markup("<pre><code>{}</code></pre>").format(listing)
        return Markup('<div class="source">{}{}</div>').format(inline.html(self.caption), listing)

    def markdown(self) -> str:
        source = f": {code(self.frame.source[:LONGEST_LINE])}" if self.frame.source else ""
        return "- " + inline.markdown(self.caption + source)


def title_of(finding: Finding) -> str:
    """The user's line, and then a short name."""
    name = code(short_name(finding)) if finding.holder else f"{code(finding.kept)} that nothing holds"
    if finding.own_line:
        return f"{code(finding.own_line.place)}: {name}"
    site = None if finding.holder else site_of(finding)
    return name + (f", from {code(site.place)}" if site else "")


def site_of(finding: Finding) -> Frame | None:
    """The line to change, or the nearest one to it."""
    return finding.stored_at or next(iter(reversed(cited_allocations(finding))), None)


def sources(finding: Finding) -> Iterator[SourceListing]:
    for role, frame, is_inferred in cited_lines(finding):
        yield SourceListing(CAPTIONS.get(role, role.capitalize()), frame, is_inferred)


def finding_blocks(number: int, finding: Finding, *, brief: bool = False) -> Block:
    others = (
        f" It is also held by {inline.listed(map(code, finding.also_held_by))}."
        if finding.also_held_by
        else ""
    )
    names = [code(each.name) for each in finding.parts[:MOST_PARTS]]
    names += [f"{more:,} more"] if (more := len(finding.parts) - MOST_PARTS) > 0 else []
    parts = f"The same cause fills {inline.listed(names)}." if names else ""
    fed = f"It is fed by {inline.listed(named_triggers(finding, code))}." if finding.triggers else ""
    cost = growth(finding).replace(f" {finding.kept} ", f" {code(finding.kept)} ", 1)
    columns = ["Line", "Function", "Source"]
    stack = [
        [code(each.place), code(each.function), code(each.source[:LONGEST_LINE])]
        for each in finding.allocated_at
    ]
    return Group(
        Heading(f"{number}. {title_of(finding)}"),
        Paragraph(f"{cost}. Mechanism: {finding.mechanism}. Evidence, {evidence_words(finding, code)}."),
        *sources(finding),
        *([RetainingPath((*finding.path, finding.kept))] if finding.path else []),
        Paragraph(" ".join(filter(None, [others.strip(), parts, fed]))),
        NOTHING if brief else Folded("Allocation stack, innermost first", Table(columns, stack, MOST_FRAMES)),
    )
