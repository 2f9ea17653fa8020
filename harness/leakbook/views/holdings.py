"""Answers about a saved heap, on a page or in a terminal."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Literal

from leakbook.model.holdings import Holding, TypeRow
from leakbook.model.units import signed, size
from leakbook.render.blocks import Block, Group, Heading, Paragraph, Table, View, frame
from leakbook.render.inline import code

if TYPE_CHECKING:
    import pandas as pd

MOST_TYPES, MOST_HOLDINGS, MOST_KINDS = 25, 25, 4


@dataclass(frozen=True, repr=False)
class Counts(View):
    rows: list[TypeRow]

    def blocks(self) -> Iterator[Block]:
        if self.rows and len(self.rows[0].counts) > 1:
            columns = ["Type", "Objects", "Change", "Size"]
            cells = [
                [
                    code(row.name),
                    " → ".join(f"{count:,}" for count in row.counts),
                    signed(row.counts[-1] - row.counts[0]),
                    size(row.bytes[-1]),
                ]
                for row in self.rows
            ]
        else:
            columns = ["Type", "Objects", "Size"]
            cells = [[code(row.name), f"{row.counts[-1]:,}", size(row.bytes[-1])] for row in self.rows]
        yield Table(columns, cells, MOST_TYPES)

    def to_frame(self) -> pd.DataFrame:
        rows = [
            (row.name, row.counts[-1], row.counts[-1] - row.counts[0], row.bytes[-1]) for row in self.rows
        ]
        return frame(rows, ["type", "objects", "change", "bytes"])


@dataclass(frozen=True, repr=False)
class Holdings(View):
    holdings: list[Holding]
    measure: Literal["gained", "retains", "own size"]
    """What the bytes are."""

    def blocks(self) -> Iterator[Block]:
        for number, each in enumerate(self.holdings[:MOST_HOLDINGS], 1):
            objects = [f"{code(name)} ×{count:,}" for name, count in each.objects.items()][:MOST_KINDS]
            amount = (
                f"+{size(each.bytes)}" if self.measure == "gained" else f"{size(each.bytes)} ({self.measure})"
            )
            yield Heading(f"{number}. {code(each.holder or each.route)}  {amount}", 4)
            yield Table((), [["held by", code(each.route)], ["objects", ", ".join(objects) or "no new ones"]])
        if (more := len(self.holdings) - MOST_HOLDINGS) > 0:
            yield Paragraph(f"And {more:,} more.")

    def to_frame(self) -> pd.DataFrame:
        return frame(list(map(asdict, self.holdings)), ["holder", "path", "kept", "objects", "bytes"])


def heap_overview(counts: Counts, holdings: Holdings, several: bool) -> Block:
    """What `leakbook heap` prints."""
    caveat = "Snapshots show growth, not whether it goes on. `leakbook check` gives a verdict."
    return Group(
        Heading("What changed, by type" if several else "Census, by type"),
        counts if counts.rows else Paragraph("Nothing."),
        Heading("Holders that grew" if several else "Biggest retainers"),
        holdings if holdings.holdings else Paragraph("None."),
        Paragraph(caveat if several else ""),
    )
