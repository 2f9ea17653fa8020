"""Ranks commits by what their diffs do to a finding. A ranking is a hypothesis: it measures nothing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from leakbook.environments.git import Repository
from leakbook.history.commits import Hunk, changed_files, read_hunks
from leakbook.model.history import Revision, Suspect, Tier
from leakbook.model.results import Finding, Frame

Evidence = tuple[float, str]

ADDED_STORE, REMOVED_RELEASE, ADDED_CALL, REMOVED_NEARBY_RELEASE = 10.0, 11.0, 7.0, 5.0
CHANGED_LINE, TOUCHED_HOLDER, MATCHED_TERM, MATCHED_PATH, TOUCHED_FILE, MESSAGE = 3.0, 2.0, 3.0, 2.0, 1.0, 0.4
"""Weights, in the order of how directly a change can cause the leak. Only their order and ratios matter."""
PRIMARY_SHARE = 0.8
"""Of the top score. An added store and a removed release are then both primary."""
RELEASE = re.compile(
    r"\b(del|delete|maxsize|maxlen|[Ww]eak\w+|Py_X?DECREF|Py_CLEAR|once)\b"
    r"|(?<![a-zA-Z])(pop|remove|discard|clear|off|un(subscribe|register|listen|bind)|cancel|close|stop|free"
    r"|release|dispose|detach|disconnect|evict|splice|shift|clean_?up|forget)\w*\("
)
COMMENT_OR_DEFINITION = re.compile(r"(^|\s)(#\s|//).*|\b(def|function) \w+")
KEYWORDS = re.compile(r"\b(leak|memory|cach|listen|subscri|buffer|registr|retain)\w*", re.IGNORECASE)
NOT_THE_PROGRAM = re.compile(
    r"(^|/)(tests?|docs?|__tests__)/|(^|/)test_|[._](test|spec)\.|\.(md|rst|txt|lock)$|(^|/)(CHANGE|NEWS|HISTORY)"
)


@dataclass(frozen=True)
class Place:
    """A line of the finding, in the repository."""

    file: str
    line: int


def locate(repository: Repository, commit: str, frame: Frame | None) -> Place | None:
    """By its text, since the finding may come from an installed copy or from another commit."""
    if not frame or not frame.source:
        return None
    places = [
        Place(file, number)
        for file in repository.files(commit)
        if f"/{file}".endswith(f"/{frame.file}") or frame.file.endswith(f"/{file}")
        for number, text in enumerate(repository.git("cat-file", "blob", f"{commit}:{file}").split("\n"), 1)
        if text.strip() == frame.source
    ]
    return min(places, key=lambda place: abs(place.line - frame.line), default=None)


def holder_name(finding: Finding | None) -> str | None:
    """`_listeners`, of `shop.bus._listeners['abort']`"""
    names = re.findall(r"[A-Za-z_]\w+", re.sub(r"\[.*?\]", "", finding.holder or "")) if finding else []
    return names[-1] if names else None


def mentions(lines: Sequence[str], name: str | None) -> list[str]:
    return [line for line in lines if name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", line)]


def releases(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if RELEASE.search(COMMENT_OR_DEFINITION.sub("", line))]


def rank(
    repository: Repository,
    good: str,
    revisions: Sequence[Revision],
    finding: Finding | None = None,
    paths: Sequence[str] = (),
    terms: Sequence[str] = (),
) -> tuple[Suspect, ...]:
    """The likeliest first, and of equals the latest."""
    bad, evidence = revisions[-1].id, defaultdict(list)
    selection, holder = [bad, f"^{good}"], holder_name(finding)
    lines = (
        {"storing": (finding.stored_at, ADDED_STORE), "calling": (finding.called_from, ADDED_CALL)}
        if finding
        else {}
    )
    cited = set()
    for role, (frame, weight) in lines.items():
        if place := locate(repository, bad, frame):
            cited.add(place.file)
            for commit, each in line_history(repository, selection, place, role, weight):
                evidence[commit].append(each)
    for frame in finding.allocated_at[:2] if finding else ():
        if place := locate(repository, bad, frame):
            cited.add(place.file)

    wanted = "|".join(
        re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", each) for each in filter(None, [holder, *terms])
    )
    matching = read_hunks(repository, "-i", f"-G{wanted}", *selection, "--") if wanted else {}
    nearby = read_hunks(repository, "--full-history", *selection, "--", *cited) if cited else {}
    files = changed_files(repository, selection)
    for revision in revisions:
        commit = revision.id
        evidence[commit] += diff_evidence(matching.get(commit, []), nearby.get(commit, []), holder, terms)
        evidence[commit] += path_evidence(files.get(commit, []), cited, paths)
        said = [term for term in terms if term.lower() in revision.subject.lower()]
        said += [word[0] for word in KEYWORDS.finditer(revision.subject)]
        if said:
            evidence[commit].append((MESSAGE, f"its message says {said[0]!r}, which is weak evidence"))
    return tiered(revisions, evidence, MATCHED_PATH if finding is None else CHANGED_LINE)


def line_history(
    repository: Repository, selection: list[str], place: Place, role: str, weight: float
) -> Iterator[tuple[str, Evidence]]:
    """git follows the line through edits and moved files, back to the commit that wrote it."""
    history = read_hunks(repository, f"-L{place.line},{place.line}:{place.file}", *selection)
    for commit, hunks in history.items():
        removed = [line.strip() for hunk in hunks for line in hunk.removed]
        added = [line.strip() for hunk in hunks for line in hunk.added]
        if set(added) <= set(removed):  # only indented
            continue
        if len(added) > len(removed):
            yield commit, (weight, f"added the {role} line, now {place.file}:{place.line}")
        else:
            yield commit, (CHANGED_LINE, f"changed the {role} line, now {place.file}:{place.line}")


def diff_evidence(
    matching: list[Hunk], nearby: list[Hunk], holder: str | None, terms: Sequence[str]
) -> Iterator[Evidence]:
    def sides(hunks: list[Hunk]) -> tuple[list[str], list[str]]:
        code = [hunk for hunk in hunks if not NOT_THE_PROGRAM.search(hunk.file)]
        removed = [line for hunk in code for line in hunk.removed]
        added = [line for hunk in code for line in hunk.added]
        return removed, added

    removed, added = sides(matching)
    lost, (lost_nearby, gained_nearby) = releases(mentions(removed, holder)), map(releases, sides(nearby))
    if len(lost) > len(releases(mentions(added, holder))):
        yield REMOVED_RELEASE, f"removed a release of the holder: {lost[0].strip()[:80]}"
    elif len(lost_nearby) > len(gained_nearby):
        yield REMOVED_NEARBY_RELEASE, f"removed a release: {lost_nearby[0].strip()[:80]}"
    if mentions(removed + added, holder):
        yield TOUCHED_HOLDER, f"touched the holder {holder}"
    text = "\n".join(removed + added).lower()
    yield from ((MATCHED_TERM, f"its diff has {term!r}") for term in terms if term.lower() in text)


def path_evidence(files: list[str], cited: set[str], paths: Sequence[str]) -> Iterator[Evidence]:
    patterns = [pattern for path in paths for pattern in (path, f"{path.rstrip('/')}/*")]
    if named := [
        file for file in files if any(fnmatchcase(file, each.removeprefix("./")) for each in patterns)
    ]:
        yield MATCHED_PATH, f"touched {named[0]}"
    elif touched := [file for file in files if file in cited]:
        yield TOUCHED_FILE, f"touched {touched[0]}"


def tiered(
    revisions: Sequence[Revision], evidence: dict[str, list[Evidence]], least: float
) -> tuple[Suspect, ...]:
    scores = {commit: sum(weight for weight, _ in each) for commit, each in evidence.items()}
    primary = max(least, PRIMARY_SHARE * max(scores.values()))

    def suspect(revision: Revision) -> Suspect:
        score = scores[revision.id]
        tier: Tier = "primary" if score >= primary else "related" if score >= TOUCHED_FILE else "set aside"
        reasons = [reason for _, reason in sorted(evidence[revision.id], reverse=True)]
        if tier == "set aside":
            reasons.append("a merge" if revision.parents[1:] else "touches none of the code in question")
        return Suspect(revision, tier, score, tuple(reasons))

    return tuple(sorted(map(suspect, reversed(revisions)), key=lambda each: -each.score))
