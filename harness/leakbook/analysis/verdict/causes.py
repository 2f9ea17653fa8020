"""Joins the findings that have one cause, and reads what cutting each of them proved."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from leakbook.analysis.sites import written_frames
from leakbook.analysis.verdict import thresholds as limit
from leakbook.model.results import Finding, Frame, Result, Stack

HELPER_FRAMES = 3
"""Further out, a function may call into a leak that has nothing to do with its own."""


@dataclass(frozen=True)
class CutOutcome:
    """One finding's holders lost what some steps had added. Bytes are per step."""

    fingerprint: str
    stopped: float
    """The growth that this freed, beyond the cuts before it."""
    emptied: frozenset[str] = frozenset()
    """The holders, not cut yet, that lost their new entries too."""


def joined(findings: Sequence[Finding]) -> Finding:
    """The first speaks for all."""
    first, *others = findings
    objects: Counter[str] = Counter()
    for each in findings:
        objects.update(each.objects_per_step)
    parts = [part for each in others for part in (replace(each, parts=()), *each.parts)]
    return replace(
        first,
        bytes_per_step=sum(each.bytes_per_step for each in findings),
        bytes_per_second=first.bytes_per_second and sum(each.bytes_per_second or 0 for each in findings),
        share=sum(each.share for each in findings),
        objects_per_step=dict(objects),
        parts=(*first.parts, *parts),
    )


def by_store(findings: Sequence[Finding], stacks: Mapping[str, Stack]) -> tuple[Finding, ...]:
    """Joins the holders that one store was seen to fill. `stacks` has each store's, by fingerprint."""

    def is_one_store(one: Finding, other: Finding) -> bool:
        ours, theirs = (written_frames(stacks.get(each.fingerprint, ())) for each in (one, other))
        if not ours or not theirs or one.called_from != other.called_from:
            return False
        is_one_call = is_called_by(ours, theirs[0]) or is_called_by(theirs, ours[0])
        return ours[0] == theirs[0] or (is_fed_alike(one, other) and is_one_call)

    groups: list[list[Finding]] = []
    for finding in findings:
        if group := next((each for each in groups if any(is_one_store(finding, one) for one in each)), None):
            group.append(finding)
        else:
            groups.append([finding])
    return largest_first(list(map(joined, groups)))


def is_called_by(stack: Stack, frame: Frame) -> bool:
    """It is that function, or a helper of it, such as one that keeps an index beside the holder."""
    return any((each.file, each.function) == (frame.file, frame.function) for each in stack[:HELPER_FRAMES])


def largest_first(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: -finding.bytes_per_step))


def is_fed_alike(one: Finding, other: Finding) -> bool:
    """Both lie in code that the user cannot edit, behind the same line of theirs."""
    are_foreign = all(each.stored_at and each.stored_at.origin != "own" for each in (one, other))
    return are_foreign and one.called_from == other.called_from


class Proofs:
    """Reads the outcomes in the order of the cuts, which is largest first.

    A cut that frees about what its finding claims proves it. One that frees much less is waiting: something
    else holds the same objects. A later cut that frees more than its own claim is that something, and proves
    both. Whatever else a cut frees is taken from the findings that have no holder, and then from the growth
    that was unexplained.
    """

    def __init__(self, result: Result, outcomes: Sequence[CutOutcome]) -> None:
        self.result, self.unexplained = result, result.unexplained_bytes_per_step
        self.findings = {each.fingerprint: each for each in result.findings}
        self.waiting: dict[str, float] = {}
        """What the cut of each did stop."""
        for outcome in outcomes:
            if outcome.fingerprint in self.findings:
                self.read(outcome)

    @property
    def shortfall(self) -> float:
        """The bytes per step that something else still holds."""
        return sum(self.findings[name].bytes_per_step - stopped for name, stopped in self.waiting.items())

    def read(self, outcome: CutOutcome) -> None:
        name, stopped = outcome.fingerprint, outcome.stopped
        self.join(name, [key for key, each in self.findings.items() if each.fingerprints <= outcome.emptied])
        claimed = self.findings[name].bytes_per_step
        if self.waiting and stopped - claimed >= limit.MOST * self.shortfall:
            names, stopped = [*self.waiting, name], stopped + sum(self.waiting.values())
            self.waiting = {}
            self.prove_together(names, stopped)
        elif stopped >= limit.MOST * claimed:
            self.prove(name, stopped)
        else:
            self.waiting[name] = stopped

    def join(self, name: str, others: Sequence[str]) -> None:
        self.findings[name] = joined([self.findings[name], *(self.findings.pop(each) for each in others)])

    def prove(self, name: str, stopped: float) -> None:
        for key, other in list(self.findings.items()):
            surplus = stopped - self.findings[name].bytes_per_step
            is_loose = not other.is_held and other.evidence != "proved" and other.bytes_per_step > 0
            if is_loose and surplus >= limit.MOST * other.bytes_per_step:
                del self.findings[key]
                self.add_bytes(name, other.bytes_per_step)
        if (found := min(stopped - self.findings[name].bytes_per_step, self.unexplained)) > 0:
            self.unexplained -= found
            self.add_bytes(name, found)
        finding = self.findings[name]
        saves = min(stopped, finding.bytes_per_step)
        self.findings[name] = replace(finding, evidence="proved", saves_bytes_per_step=saves)

    def add_bytes(self, name: str, more: float) -> None:
        finding = self.findings[name]
        factor = 1 + more / finding.bytes_per_step if finding.bytes_per_step else 1
        self.findings[name] = replace(
            finding,
            bytes_per_step=finding.bytes_per_step + more,
            bytes_per_second=finding.bytes_per_second and finding.bytes_per_second * factor,
            share=min(finding.share + more / max(self.result.bytes_per_step, abs(more), 1e-9), 1),
        )

    def prove_together(self, names: list[str], stopped: float) -> None:
        """Those that take a change each share the bytes evenly."""
        first = self.findings[names[0]]
        alike = [name for name in names[1:] if is_fed_alike(first, self.findings[name])]
        self.join(names[0], alike)
        if len(names := [name for name in names if name not in alike]) == 1:
            return self.prove(names[0], stopped)
        together = {name: self.findings[name] for name in names}
        total = sum(each.bytes_per_step for each in together.values())
        for name, finding in together.items():
            self.add_bytes(name, total / len(names) - finding.bytes_per_step)
            self.findings[name] = replace(
                self.findings[name],
                bytes_per_step=total / len(names),
                evidence="proved",
                saves_bytes_per_step=min(stopped, total),
                held_with=tuple(each.name for key, each in together.items() if key != name),
            )
        return None

    def applied(self) -> Result:
        findings = largest_first(list(self.findings.values()))
        return replace(self.result, findings=findings, unexplained_bytes_per_step=self.unexplained)
