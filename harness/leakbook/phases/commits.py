"""Suspects, bisection and revert, as far as the case allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from leakbook.case.subject import Subject
from leakbook.history.bisection import NothingToFollow, find_culprit
from leakbook.history.span import NoSpan, find_span
from leakbook.history.suspects import rank
from leakbook.model.history import Bisection, Suspect


@dataclass(frozen=True)
class CommitSearch:
    bisection: Bisection | None
    ranking: Sequence[Suspect] = ()
    obstacle: str = ""
    """Why there is no bisection."""


def search_commits(
    subject: Subject, paths: Sequence[str], terms: Sequence[str], where: dict[str, Any]
) -> CommitSearch:
    """A case with no range or no leak yet still gets its page, which says what it lacks."""
    try:
        span = find_span(subject, **where)
    except NoSpan as lack:
        return CommitSearch(None, obstacle=str(lack))
    try:
        bisection = find_culprit(subject, span, paths=paths, terms=terms)
    except NothingToFollow as lack:
        if not span.repository or not (paths or terms):
            return CommitSearch(None, obstacle=str(lack))
        ranking = rank(span.repository, span.good.id, span.revisions, None, paths, terms)
        return CommitSearch(None, ranking, str(lack))
    return CommitSearch(bisection, bisection.suspects)
