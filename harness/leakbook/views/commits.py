"""Suspects, bisection and revert, on a page or in a terminal: which commit did it?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from leakbook.model.history import Bisection, Revision, Suspect
from leakbook.model.units import size
from leakbook.phases.commits import CommitSearch
from leakbook.render.blocks import NOTHING, Answer, Block, Code, Folded, Group, Paragraph, Table, View, frame
from leakbook.render.inline import code, counted, marked
from leakbook.render.series import per

if TYPE_CHECKING:
    import pandas as pd

    from leakbook.render.charts import Chart

HYPOTHESIS = "The ranking is a hypothesis, read from the diffs. Only a trial proves anything."
MOST_ROWS, MOST_SUSPECTS_IN_OVERVIEW, MOST_TAGS = 200, 8, 3
SCOPES = {"commit": "the whole commit", "hunks": "its guilty hunks"}
OUTCOMES = {
    "gone": "removes the leak",
    "shrinks": "shrinks the leak",
    "stays": "leaves the leak",
    "conflicts": "conflicts",
    "undecided": "gives no verdict",
}


@dataclass(frozen=True, repr=False)
class CommitsView(View):
    search: CommitSearch

    @property
    def bisection(self) -> Bisection | None:
        return self.search.bisection

    def blocks(self) -> Iterable[Block]:
        if not (bisection := self.bisection):
            return [Answer("not searched", "waiting", self.search.obstacle)]
        sentence, runs = conclusion(bisection), tuple(run for each in bisection.trials for run in each.runs)
        if bisection.first_bad:
            answer, heading = Answer("found", "bad", sentence, runs=runs), f"First bad {bisection.noun}"
        else:
            advice = marked(
                "Make the skipped ones run, with `build` or `with` in the bad variant, or read their diffs."
            )
            answer, heading = Answer("narrowed", "unsure", sentence, advice, runs), "Candidate"
        rows = [[code(each.id), each.subject] for each in bisection.candidates]
        table = Table([heading, "" if bisection.package else "Subject"], rows, MOST_ROWS)
        return [answer, table, *map(Paragraph, remarks(bisection))]

    def overview(self) -> Block:
        """What `leakbook bisect` prints."""
        return Group(self, self.trials(), self.reverts(), self.suspects(MOST_SUSPECTS_IN_OVERVIEW))

    def to_frame(self) -> pd.DataFrame:
        """The trials."""
        return frame([each.to_dict() for each in self.bisection.trials] if self.bisection else [])

    def plot(self) -> Chart | Block:
        from leakbook.render.timeline import timeline

        return timeline(self.bisection) if self.bisection else NOTHING

    def suspects(self, most: int = MOST_ROWS) -> Block:
        return ranking(self.search.ranking, most)

    def trials(self) -> Block:
        if not self.bisection:
            return NOTHING
        rows = [
            [
                code(each.revision.short),
                each.purpose,
                each.call,
                f"{each.steps:,}" if each.steps else "",
                each.reason,
            ]
            for each in self.bisection.trials
        ]
        return Table([self.bisection.noun.capitalize(), "Purpose", "Call", "Steps", "Why"], rows, MOST_ROWS)

    def reverts(self) -> Block:
        reverts = self.bisection.reverts if self.bisection else ()
        rows = [[SCOPES[each.scope].capitalize(), each.outcome, each.detail] for each in reverts]
        patches = [
            Folded(f"The patch that undoes {SCOPES[each.scope]}", Code(each.patch, "diff"))
            for each in reverts
            if each.patch
        ]
        return Group(Table(["Undone", "The leak", "Evidence"], rows), *patches)


def conclusion(bisection: Bisection) -> str:
    first, noun = bisection.first_bad, bisection.noun
    leak = f"The leak in {code(bisection.finding.name)}" if bisection.finding else "The unexplained growth"
    effort = f"{counted(bisection.searched, 'trial')} among {counted(len(bisection.revisions), noun)}"
    if not first:
        ends = " to ".join(code(bisection.candidates[index].short) for index in (0, -1))
        return (
            f"{leak} came with one of {len(bisection.candidates):,} {noun}s, {ends}. "
            f"Those that could tell them apart do not run or decide ({effort})."
        )
    if bisection.package:
        return f"{leak} came with {code(f'{bisection.package} {first.id}')}, found in {effort}."
    sentences = [f"{leak} came with {code(first.short)} ({code(first.subject)}), found in {effort}."]
    if first.tags:
        sentences.append(f"The first tag to contain it is {code(first.tags[0])}.")
    sentences += [f"Reverting {SCOPES[each.scope]} {OUTCOMES[each.outcome]}." for each in bisection.reverts]
    return " ".join(sentences)


def remarks(bisection: Bisection) -> Iterator[str]:
    for name in bisection.former_names:
        yield f"Earlier in the range, the same leak is held by {code(name)}."
    for finding, revision in bisection.other_leaks:
        where = (
            f"the good end, {code(revision.short)}" if revision == bisection.good else code(revision.short)
        )
        rate = f"{size(finding.bytes_per_step)} {per()}"
        yield f"Not followed: {code(finding.name)}, another leak of {rate} at {where}."
        if finding.name in bisection.look_alikes and revision != bisection.good:
            option = code(f"--bad {revision.short}")
            yield f"It may be the same leak under other names. To find where it began, search with {option}."


def ranking(suspects: Sequence[Suspect], most: int) -> Block:
    if not suspects:
        return NOTHING
    ranked = [each for each in suspects if each.tier != "set aside"]
    aside = suspects[len(ranked) :]
    return Group(
        Paragraph(f"{HYPOTHESIS} Of {counted(len(suspects), 'commit')}, it sets {len(aside):,} aside."),
        suspect_table(ranked, most),
        Folded(f"{len(aside):,} set aside", suspect_table(aside, most)),
    )


def suspect_table(suspects: Sequence[Suspect], most: int) -> Table:
    def row(suspect: Suspect) -> list[str]:
        commit = suspect.revision
        return [
            code(commit.short),
            suspect.tier,
            code(commit.date),
            commit.subject,
            "; ".join(suspect.reasons),
            tags(commit),
        ]

    return Table(["Commit", "Rank", "Date", "Subject", "Why", "In tags"], list(map(row, suspects)), most)


def tags(revision: Revision) -> str:
    shown, more = ", ".join(map(code, revision.tags[:MOST_TAGS])), len(revision.tags) - MOST_TAGS
    return f"{shown} and {more} more" if more > 0 else shown
