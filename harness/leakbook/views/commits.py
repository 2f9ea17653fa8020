"""Suspects, bisection and revert: which commit did it?"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from leakbook.case.subject import Subject
from leakbook.history.bisection import NothingToFollow, find_culprit
from leakbook.history.span import NoSpan, find_span
from leakbook.history.suspects import rank
from leakbook.model.history import Bisection, Suspect
from leakbook.render import history as text
from leakbook.render.blocks import NOTHING, Answer, Block, Code, Folded, Group, Paragraph, Table, View, frame
from leakbook.render.comparison import Rows
from leakbook.render.inline import code

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.render.charts import Chart

MOST_ROWS = 200


def table(rows: Rows) -> Table:
    return Table([each.capitalize() for each in rows[0]], rows[1:], MOST_ROWS)


@dataclass(frozen=True, repr=False)
class Commits(View):
    bisection: Bisection | None
    obstacle: str = ""
    """Why there is no bisection."""
    ranking: Sequence[Suspect] = ()

    def blocks(self) -> Iterable[Block]:
        if not (bisection := self.bisection):
            return [Answer("not searched", "waiting", self.obstacle)]
        sentence = text.conclusion(bisection, code)
        remarks = map(Paragraph, text.remarks(bisection, code))
        if bisection.first_bad:
            return [Answer("found", "bad", sentence), *remarks]
        rows = [
            [bisection.noun, "subject"],
            *([code(each.short), each.subject] for each in bisection.candidates),
        ]
        advice = "Make the skipped ones run, with `build` or `with` in the bad variant, or read their diffs."
        return [Answer("narrowed", "unsure", sentence, advice), table(rows), *remarks]

    def to_frame(self) -> pd.DataFrame:
        """The trials."""
        return frame(self.bisection.to_dict()["trials"] if self.bisection else [])

    def plot(self) -> Chart | Block:
        from leakbook.render.timeline import timeline

        return timeline(self.bisection) if self.bisection else NOTHING

    def suspects(self) -> Block:
        ranked = [each for each in self.ranking if each.tier != "set aside"]
        aside = self.ranking[len(ranked) :]
        return Group(
            Paragraph(text.HYPOTHESIS if self.ranking else ""),
            table(text.suspect_rows(ranked, code)),
            Folded(f"{len(aside):,} set aside", table(text.suspect_rows(aside, code))),
        )

    def trials(self) -> Block:
        return table(text.trial_rows(self.bisection, code)) if self.bisection else NOTHING

    def reverts(self) -> Block:
        reverts = self.bisection.reverts if self.bisection else ()
        rows = [[text.SCOPES[each.scope].capitalize(), each.outcome, each.detail] for each in reverts]
        patches = [
            Folded(f"The patch that undoes {text.SCOPES[each.scope]}", Code(each.patch, "diff"))
            for each in reverts
            if each.patch
        ]
        return Group(Table(["Undone", "The leak", "Evidence"], rows), *patches)


def investigate(
    subject: Subject, paths: Sequence[str], terms: Sequence[str], where: dict[str, Any]
) -> Commits:
    """A case with no range or no leak yet still gets its page, which says what it lacks."""
    try:
        span = find_span(subject, **where)
    except NoSpan as lack:
        return Commits(None, str(lack))
    try:
        bisection = find_culprit(subject, span, paths=paths, terms=terms)
    except NothingToFollow as lack:
        if not span.repository or not (paths or terms):
            return Commits(None, str(lack))
        return Commits(
            None, str(lack), rank(span.repository, span.good.id, span.revisions, None, paths, terms)
        )
    return Commits(bisection, ranking=bisection.suspects)
