"""The regression test, and how it fared on each variant."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from leakbook.phases.regression import RegressionTest
from leakbook.render.attachments import Attachment
from leakbook.render.blocks import Block, Code, Folded, Paragraph, Table, View, frame
from leakbook.render.inline import code, listed

if TYPE_CHECKING:
    import pandas as pd

LANGUAGES = {"py": "python", "ts": "typescript"}


@dataclass(frozen=True, repr=False)
class RegressionView(View):
    test: RegressionTest

    @property
    def name(self) -> str:
        return self.test.name

    @property
    def source(self) -> str:
        return self.test.source

    def summary(self) -> str:
        results = (
            f"{'passes' if all(tests.values()) else 'fails'} on {code(variant)}"
            for variant, tests in self.test.passed.items()
        )
        return f"The regression test {listed(results)}."

    def blocks(self) -> Iterable[Block]:
        columns = list(self.test.passed.values())
        rows = [
            [code(name), *("passed" if each[name] else "FAILED" for each in columns)] for name in columns[0]
        ]
        runner, language = self.test.runner, LANGUAGES.get(self.name.rpartition(".")[2], "javascript")
        needs = f"It needs {runner}, and the {code('leakbook')} command from any environment."
        return [
            Paragraph(f"{self.summary()} {runner} ran it once for each column."),
            Table(["Test", *map(code, self.test.passed)], rows),
            Attachment(self.name, self.source, f"is ready to copy into your test suite. {needs}"),
            Folded("Its source", Code(self.source, language)),
        ]

    def to_frame(self) -> pd.DataFrame:
        return frame(self.test.passed)
