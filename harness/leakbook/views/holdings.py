"""Answers about a saved heap, as tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from leakbook.model.holdings import Holding, TypeRow
from leakbook.model.units import size
from leakbook.render.blocks import Block, Table, View, frame
from leakbook.render.inline import code
from leakbook.render.text import object_counts

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Counts(View):
    rows: list[TypeRow]

    def blocks(self) -> Iterator[Block]:
        several = self.rows and len(self.rows[0].counts) > 1
        cells = [
            [
                code(row.name),
                *([f"{row.counts[0]:,}"] if several else []),
                f"{row.counts[-1]:,}",
                size(row.bytes[-1]),
            ]
            for row in self.rows
        ]
        yield Table(["type", *(["first", "last"] if several else ["objects"]), "size"], cells)

    def to_frame(self) -> pd.DataFrame:
        rows = [
            (row.name, row.counts[-1], row.counts[-1] - row.counts[0], row.bytes[-1]) for row in self.rows
        ]
        return frame(rows, ["type", "objects", "change", "bytes"])


@dataclass(frozen=True, repr=False)
class Holdings(View):
    holdings: list[Holding]
    measure: str
    """What the bytes are."""

    def blocks(self) -> Iterator[Block]:
        cells = [[code(each.route), object_counts(each.objects), size(each.bytes)] for each in self.holdings]
        yield Table(["path", "objects", self.measure], cells)

    def to_frame(self) -> pd.DataFrame:
        return frame(list(map(asdict, self.holdings)), ["holder", "path", "kept", "objects", "bytes"])
