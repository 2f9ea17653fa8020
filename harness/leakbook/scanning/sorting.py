"""Turns candidates and their loops into one finding for each cause, with its owner and its triggers."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace

from leakbook.analysis.owners import Owners
from leakbook.analysis.sites import with_site
from leakbook.analysis.verdict.attribution import is_accepted
from leakbook.analysis.verdict.causes import joined
from leakbook.model.bounds import BoundKind
from leakbook.model.results import Cleared, Finding, Result, Stack
from leakbook.model.scan import Owner, ScanFinding
from leakbook.scanning.candidates import Candidate
from leakbook.scanning.confirming import Loop
from leakbook.scanning.shares import file_of

SMALLEST_INFERRED_SHARE = 0.1
"""Of a loop's growth. A smaller finding that was neither seen nor proved fails no suite."""
NOT_REPEATED = (
    "It grows from pass to pass, but not when one test runs again and again, as with a fixture of a wider "
    "scope. Put that fixture's work in a scenario, and check it."
)
UNNAMED = "screening saw no holder: the command below looks for one"
NO_TIME = "The time ran out before it could be looped. Raise --max-seconds."


@dataclass
class Sorting:
    """What only tests keep is reported as screening saw it. All that would fail a scan needs a loop."""

    owners: Owners
    failing: Collection[Owner]
    accept: Sequence[str]
    cheapest: Callable[[Iterable[str]], str]
    findings: list[ScanFinding] = field(default_factory=list)
    suspects: list[ScanFinding] = field(default_factory=list)
    accepted: list[ScanFinding] = field(default_factory=list)
    bounded: dict[str | None, Cleared] = field(default_factory=dict)
    candidates: Sequence[Candidate] = ()
    excused: list[str] = field(default_factory=list)
    """The fingerprints that a loop is to look beneath."""

    def to_confirm(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        self.candidates, open_, harmless = candidates, [], []
        for each in candidates:
            if each.bound:
                how = "its own" if each.bound.kind is BoundKind.ENFORCED else "its code's"
                detail = f"{how} limit is {each.bound.entries:,} entries"
                self.bounded[each.finding.holder] = Cleared("bounded cache", detail, each.finding.holder)
            elif each.has_holder and is_accepted(each.finding, self.accept):
                self.add(self.accepted, self.as_screened(each))
            elif self.is_harmless(each):
                harmless.append(each)
            elif each.repeating:
                open_.append(each)
            else:
                self.add(self.suspects, replace(self.as_screened(each), doubt=NOT_REPEATED))
        doubted = {each.finding.fingerprint for each in open_}
        self.excused = [
            each.finding.fingerprint for each in harmless if each.finding.fingerprint not in doubted
        ]
        looped = {test for each in open_ for test in each.repeating}
        for finding in self.by_cause([c for c in harmless if c.has_holder or not c.repeating <= looped]):
            self.add(self.findings, finding)
        return open_

    def is_harmless(self, candidate: Candidate) -> bool:
        """What a test allocates, the project may be keeping. Only a holder's own store rules that out."""
        owner = self.owners.of(candidate.finding, candidate.stack)
        is_sure = (
            candidate.has_holder
            or owner is Owner.FRAMEWORK
            or self.owners.is_defined_by_test(candidate.stack)
        )
        return is_sure and owner not in self.failing

    def as_screened(self, candidate: Candidate) -> ScanFinding:
        test = candidate.traced or self.cheapest(candidate.feeders)
        owner = self.owners.of(candidate.finding, candidate.stack)
        finding = candidate.finding_for(test)
        if not candidate.has_holder:
            source = candidate.stack[0].file if candidate.stack else file_of(test)
            finding = replace(finding, holder=f"{finding.kept} from {source}", remedy=UNNAMED)
        return self.owned(finding, owner, test)

    def owned(self, finding: Finding, owner: Owner, test: str) -> ScanFinding:
        return ScanFinding(
            **vars(finding),
            owner=owner,
            test=test,
            is_shared=owner in self.failing and self.owners.is_runtimes(finding),
        )

    def by_cause(self, candidates: Sequence[Candidate]) -> Iterator[ScanFinding]:
        """One piece of test code may fill several holders, as a client does that connects to signals."""
        causes: dict[str, list[ScanFinding]] = {}
        for each in candidates:
            caller, finding = self.owners.first_test_frame(each.stack), self.as_screened(each)
            line = caller and (
                caller.file if finding.owner is Owner.FRAMEWORK else f"{caller.file} {caller.function}"
            )
            causes.setdefault(line or each.name, []).append(finding)
        for first, *others in causes.values():
            parts = [plain(each) for each in others if each.fingerprint != first.fingerprint]
            triggers = tuple(sorted({test for each in (first, *others) for test in each.triggers}))
            whole = replace(joined([plain(first), *parts]), triggers=triggers, share=1.0)
            yield self.owned(whole, first.owner, first.test)

    def add(self, findings: list[ScanFinding], new: ScanFinding) -> None:
        for index, old in enumerate(findings):
            if old.causes & new.causes:
                # What fails a scan is not to be hidden behind what does not.
                first = new if new.owner in self.failing and old.owner not in self.failing else old
                findings[index] = replace(first, triggers=tuple(sorted({*old.triggers, *new.triggers})))
                return
        findings.append(new)

    def read(self, candidate: Candidate, loop: Loop | None) -> None:
        if not loop or not loop.result:
            doubt = f"Its test could not be looped alone. {loop.error}" if loop else NO_TIME
            return self.add(self.suspects, replace(self.as_screened(candidate), doubt=doubt))
        result = loop.result
        self.bounded |= {each.holder: each for each in result.bounded if each.holder}
        for each in result.accepted:
            if is_accepted(each, self.accept):
                self.add(self.accepted, self.as_looped(each, loop.test))
        if result.verdict == "leak":
            unplaced = self.as_screened(candidate)
            unplaced = replace(unplaced, test=loop.test, bytes_per_step=result.bytes_per_step, share=1.0)
            for finding in [self.as_looped(each, loop.test) for each in weighty(result.findings)] or [
                unplaced
            ]:
                self.add(self.findings, finding)
        elif result.verdict == "inconclusive" and (candidate.has_holder or is_growing(result)):
            doubt = f"{result.reason} {result.try_next or ''}".strip()
            suspects = [self.as_looped(each, loop.test) for each in weighty(result.suspects)]
            for finding in suspects or [replace(self.as_screened(candidate), test=loop.test)]:
                self.add(self.suspects, replace(finding, doubt=doubt))

    def as_looped(self, finding: Finding, test: str) -> ScanFinding:
        fed = [each for each in self.candidates if test in each.feeders]
        same = [each for each in fed if each.finding.fingerprint in finding.fingerprints]
        same = [each for each in same if each.finding.stored_at == finding.stored_at] or same
        places = {frame.place for frame in finding.allocated_at}
        lines = [each for each in fed if places.issuperset(each.name.split()) and not each.is_guess]
        triggers = {test, *(other for each in same or lines for other in each.feeders)}
        stack = next((each.stack for each in same if each.stack), known_stack(finding))
        stack = stack or next((each.stack for each in fed if each.stack), ())
        finding, owner = replace(finding, triggers=tuple(sorted(triggers))), self.owners.of(finding, stack)
        if owner is Owner.TESTS and "stored_at" in finding.inferred:  # cite the lines that make it the tests'
            finding = with_site(finding, stack, inferred=True)
        return self.owned(finding, owner, test)


def plain(finding: ScanFinding) -> Finding:
    return Finding(**{each.name: getattr(finding, each.name) for each in fields(Finding)})


def known_stack(finding: Finding) -> Stack:
    if finding.stored_at and "stored_at" not in finding.inferred:
        return (finding.stored_at, *finding.callers)
    return finding.allocated_at


def weighty(findings: Sequence[Finding]) -> list[Finding]:
    kept = [each for each in findings if each.evidence != "inferred" or each.share >= SMALLEST_INFERRED_SHARE]
    return kept or list(findings[:1])


def is_growing(result: Result) -> bool:
    """Noise about a line that does not rise, in a test that had no growing holder, is no suspicion."""
    is_cut_short = result.basis in ("limit", "too few steps")
    return (
        result.bytes_per_step > 0
        or bool(result.suspects)
        or any(result.resources_per_step.values())
        or is_cut_short
    )
