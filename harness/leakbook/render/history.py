"""A bisection and its suspects, as sentences and tables."""

from __future__ import annotations

from collections.abc import Sequence

from leakbook.model.history import Bisection, Revision, Suspect
from leakbook.model.units import size
from leakbook.render.comparison import Name, Rows, aligned
from leakbook.render.inline import counted

HYPOTHESIS = "The ranking is a hypothesis, read from the diffs. Only a trial proves anything."
MOST_SUSPECTS, MOST_CANDIDATES, MOST_TAGS = 8, 30, 3
SCOPES = {"commit": "the whole commit", "hunks": "its guilty hunks"}
OUTCOMES = {
    "gone": "removes the leak",
    "shrinks": "shrinks the leak",
    "stays": "leaves the leak",
    "conflicts": "conflicts",
    "undecided": "gives no verdict",
}


def conclusion(bisection: Bisection, name: Name = str) -> str:
    first, noun = bisection.first_bad, bisection.noun
    leak = f"The leak in {name(bisection.finding.name)}" if bisection.finding else "The unexplained growth"
    effort = f"{counted(bisection.searched, 'trial')} among {counted(len(bisection.revisions), noun)}"
    if not first:
        ends = " to ".join(name(bisection.candidates[index].short) for index in (0, -1))
        return (
            f"{leak} came with one of {len(bisection.candidates):,} {noun}s, {ends}. "
            f"Those that could tell them apart do not run or decide ({effort})."
        )
    if bisection.package:
        return f"{leak} came with {name(f'{bisection.package} {first.id}')}, found in {effort}."
    sentences = [f"{leak} came with {name(first.short)} ({name(first.subject)}), found in {effort}."]
    sentences += [f"The first tag to contain it is {name(first.tags[0])}."] if first.tags else []
    sentences += [f"Reverting {SCOPES[each.scope]} {OUTCOMES[each.outcome]}." for each in bisection.reverts]
    return " ".join(sentences)


def remarks(bisection: Bisection, name: Name = str) -> list[str]:
    renames = [
        f"Earlier in the range, the same leak is held by {name(each)}." for each in bisection.former_names
    ]
    return renames + [
        f"Not followed: {name(finding.name)}, another leak of {size(finding.bytes_per_step)} per step "
        f"at {'the good end, ' * (revision == bisection.good)}{name(revision.short)}."
        for finding, revision in bisection.other_leaks
    ]


def tags(revision: Revision, name: Name, most: int = MOST_TAGS) -> str:
    more = len(revision.tags) - most
    return ", ".join(map(name, revision.tags[:most])) + f" and {more} more" * (more > 0)


def trial_rows(bisection: Bisection, name: Name = str) -> Rows:
    rows = [
        [
            name(each.revision.short),
            each.purpose,
            each.call,
            f"{each.steps:,}" if each.steps else "",
            each.reason,
        ]
        for each in bisection.trials
    ]
    return [[bisection.noun, "purpose", "call", "steps", "why"], *rows]


def suspect_rows(suspects: Sequence[Suspect], name: Name = str) -> Rows:
    rows = [["commit", "rank", "date", "subject", "why", "in tags"]]
    for each in suspects:
        commit = each.revision
        rows.append(
            [
                name(commit.short),
                each.tier,
                name(commit.date),
                commit.subject,
                "; ".join(each.reasons),
                tags(commit, name),
            ]
        )
    return rows


def describe_suspects(suspects: Sequence[Suspect], most: int = MOST_SUSPECTS) -> str:
    shown = [each for each in suspects if each.score][:most]
    lines = [f"Suspects. {HYPOTHESIS}"]
    for commit, tier, date, subject, why, contained in suspect_rows(shown)[1:]:
        lines += [
            f"{tier:<9}  {commit}  {date}  {subject}",
            f"{'':<11}{why}" + f" (in {contained})" * bool(contained),
        ]
    if rest := suspects[len(shown) :]:
        aside = sum(each.tier == "set aside" for each in rest)
        counts = {"that rank lower": len(rest) - aside, "set aside": aside}
        lines.append(f"Not shown: {' and '.join(f'{n:,} {what}' for what, n in counts.items() if n)}.")
    return "\n".join(lines)


def describe(bisection: Bisection) -> str:
    first = bisection.first_bad
    listed = [f"{each.id}  {each.subject}".rstrip() for each in bisection.candidates[:MOST_CANDIDATES]]
    paragraphs = [
        f"FIRST BAD  {listed[0]}" if first else "\n".join(["CANDIDATES", *listed]),
        "\n".join([conclusion(bisection), *remarks(bisection)]),
        aligned(trial_rows(bisection)),
        "\n".join(
            f"Revert of {SCOPES[each.scope]}: {each.outcome}. {each.detail}" for each in bisection.reverts
        ),
        describe_suspects(bisection.suspects) if bisection.suspects else "",
    ]
    return "\n\n".join(filter(None, paragraphs))
