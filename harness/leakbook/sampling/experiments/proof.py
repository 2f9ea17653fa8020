"""Takes from each suspected holder what some steps have added, and sees how much of the growth that frees."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from leakbook.analysis.leads import Lead
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import Attribution, Status
from leakbook.analysis.verdict.causes import CutOutcome, Proofs
from leakbook.model import samples as column
from leakbook.model.contracts import Host, Inspector, Workload
from leakbook.model.results import Finding, Result
from leakbook.sampling.explainer import Explainer, Request
from leakbook.sampling.session import Session

WANTED_BYTES, NOISE_MULTIPLE = 50_000, 8
"""The steps are to add this much, and this many times the meter's noise."""
USUAL_SECONDS, LONGEST_SECONDS = 1.0, 12.0
"""For those steps: to add that much, and for a rare leak to come at all."""
CUTTING_SECONDS = 3.0
"""Each cut costs a collection. Past this, the smaller findings are cut only to find a second holder."""
MOST_CUTS = 12
DEAR_SAMPLE_SECONDS = 0.1
"""Past this, what has leaked so far is set aside. Only what comes after the mark is cut."""
NOISE_READINGS = 4
"""Where the program has threads or tasks of its own, the meter is read up to so often."""
SETTLING_SECONDS = 0.02
EMPTIED_SHARE = 0.2
"""A holder that keeps no more than this share of its gain was emptied by another's cut."""
TRIAL_SHARE, MOST_TRIAL_STEPS = 0.5, 200
"""The program must get through so many further steps, against those that were cut."""


def targets(lead: Lead) -> list[str]:
    """What the probe cuts: the tasks or timers of that label, and the container."""
    labels = [lead.finding.name] if lead.resource in ("tasks", "timers") else []
    return labels + ([lead.name] if lead.watch and (labels or not lead.resource) else [])


def mark(inspector: Inspector, leads: Sequence[Lead]) -> None:
    names = [lead.name for lead in leads if lead.name in targets(lead)]
    inspector.mark(names, [each for lead in leads for each in targets(lead) if each != lead.name])


def cut(inspector: Inspector, workload: Workload, leads: Sequence[Lead]) -> None:
    for lead in leads:
        for target in targets(lead):
            inspector.cut(target)
    if labels := [targets(lead)[0] for lead in leads if lead.resource]:  # a task ends once it gets a turn
        workload.idle(SETTLING_SECONDS)
        gains = inspector.gains()
        if workload.smallest_batch == 1 and any(
            gains.get(each, 0) >= limit.FEWEST_ENTRIES for each in labels
        ):
            workload.advance(1, 1)  # its scheduler runs only within a step


@dataclass(frozen=True)
class Cutting:
    """A started workload, whose suspected holders keep nothing of a batch."""

    workload: Workload
    inspector: Inspector
    leads: Sequence[Lead]

    @property
    def smallest_batch(self) -> int:
        return self.workload.smallest_batch

    def start(self, host: Host) -> Inspector:
        return self.inspector

    def advance(self, steps: int, concurrency: int) -> None:
        mark(self.inspector, self.leads)
        self.workload.advance(steps, concurrency)
        cut(self.inspector, self.workload, self.leads)
        mark(self.inspector, [])

    def idle(self, seconds: float) -> None:
        self.workload.idle(seconds)

    def stop(self) -> None:
        self.workload.stop()


class Proof:
    """Marks the holders, runs some steps, and then cuts one finding after another, reading the meter between.

    No step runs between two readings, so a cache that is filling cannot blur them. What a cut frees is set
    against the entries that it took, so a rare leak needs only a few.
    """

    def __init__(
        self, session: Session, seen: Attribution, new_session: Callable[[Workload, Inspector], Session]
    ) -> None:
        self.session, self.inspector, self.seen = session, session.inspector, seen
        self.new_session = new_session
        self.leads = {
            lead.name: lead for lead in seen.leads(Status.GROWING, Status.INFERRED) if targets(lead)
        }
        self.noise = self.most_noise = self.wanted_bytes = 0.0

    def run(self, result: Result) -> Result:
        """Raises if the program breaks."""
        proofs = self.cut_each(result)
        is_unproved = any(each.evidence != "proved" for each in proofs.findings.values())
        if is_unproved and self.most_noise > limit.MOST * self.wanted_bytes > 0:  # it showed only at the cuts
            proofs = self.cut_each(result)
        is_held_elsewhere = proofs.shortfall >= limit.MOST * sum(
            each.bytes_per_step for each in result.findings
        )
        if proofs.waiting and is_held_elsewhere and (other := self.next_holder(proofs)):
            result = replace(result, findings=(*result.findings, replace(other.finding, bytes_per_step=0)))
            if not targets(other):
                return held_with(proofs.applied(), list(proofs.waiting), other.finding)
            self.leads[other.name] = other
            proofs = self.cut_each(result)
            if other.finding.name not in {
                name for each in proofs.findings.values() for name in each.held_with
            }:
                proofs.findings.pop(other.name, None)
        return proofs.applied()

    def leads_of(self, finding: Finding) -> list[Lead]:
        return [self.leads[name] for name in sorted(finding.fingerprints) if name in self.leads]

    def cut_each(self, result: Result) -> Proofs:
        session = self.session
        session.activity = "proving the findings"
        findings = [each for each in result.findings if self.leads_of(each)][:MOST_CUTS]
        if findings and session.sample_seconds > DEAR_SAMPLE_SECONDS and column.COLLECTED in session.samples:
            self.inspector.freeze()
        if findings and self.seen.last(column.BACKGROUND):
            self.read()
        mark(self.inspector, leads := [lead for each in findings for lead in self.leads_of(each)])
        if not findings or not self.inspector.gains():
            return Proofs(result, [])
        steps = self.run_steps(leads, findings[0])
        level, outcomes, began = self.read(), list[CutOutcome](), session.seconds
        gains = first_gains = self.inspector.gains()
        for finding in findings:
            if session.seconds - began > CUTTING_SECONDS and not Proofs(result, outcomes).waiting:
                break
            own = [lead for lead in self.leads_of(finding) if gains.get(targets(lead)[0], 0) > 0]
            if not own:
                continue
            cut(self.inspector, session.workload, own)
            before, level, earlier, gains = level, self.read(), gains, self.inspector.gains()
            emptied = {
                lead.name
                for lead in leads
                if gains.get(name := targets(lead)[0], 0)
                <= EMPTIED_SHARE * first_gains.get(name, 0)
                < earlier.get(name, 0)
            }
            if outcome := self.outcome(finding, own, earlier, steps, before - level, emptied):
                outcomes.append(outcome)
        mark(self.inspector, [])
        session.run(
            math.ceil(min(TRIAL_SHARE * steps, MOST_TRIAL_STEPS, USUAL_SECONDS / session.step_seconds))
        )
        return Proofs(result, outcomes)

    def run_steps(self, leads: Sequence[Lead], largest: Finding) -> int:
        """Until every holder has gained, and the largest clearly."""
        session, first, began = self.session, self.session.steps, self.session.seconds
        longest, most = min(LONGEST_SECONDS, session.seconds_left / 3), max(session.room() / 3, 1)
        self.wanted_bytes = max(WANTED_BYTES, NOISE_MULTIPLE * self.most_noise)
        wanted = min(self.wanted_bytes / max(largest.bytes_per_step, 1), USUAL_SECONDS / session.step_seconds)
        # A link does not say how often it changed, so it takes steps enough for its rate to hold.
        links = [
            lead.steps * limit.SURE_ENTRIES / max(lead.count, 1) for lead in leads if not is_counted(lead)
        ]
        wanted = max(wanted, limit.SURE_ENTRIES, *links)
        while (done := session.steps - first) < most and session.seconds - began < longest:
            gains = self.inspector.gains() if done >= wanted else {"": 0}
            is_late = session.seconds - began > USUAL_SECONDS
            lost = {each for lead in leads if is_late and is_overdue(lead, done) for each in targets(lead)}
            if all(gain > 0 or name in lost for name, gain in gains.items()):
                break
            batch = min(
                wanted - done if done < wanted else done / 2, USUAL_SECONDS / 2 / session.step_seconds
            )
            session.run(math.ceil(min(batch, most - done)))
        return max(session.steps - first, 1)

    def read(self) -> float:
        """The floor of the meter. It also learns the meter's noise."""
        session, levels = self.session, list[float]()
        for index in range(NOISE_READINGS if self.seen.last(column.BACKGROUND) else 1):
            if index and len(levels) > 1 and max(levels) - min(levels) <= limit.CREEP_BYTES:
                break
            readings = session.read()
            levels.append(sum(readings[name] for name in (column.LIVE, *self.seen.counted_pages)))
        self.noise = max(levels) - min(levels)
        self.most_noise = max(self.most_noise, self.noise)
        return min(levels)

    def outcome(
        self,
        finding: Finding,
        own: Sequence[Lead],
        gains: dict[str, float],
        steps: int,
        freed: float,
        emptied: set[str],
    ) -> CutOutcome | None:
        """None if the cut did not take, or noise could account for what it freed."""
        worth = {lead.name: steps_worth(lead, gains[targets(lead)[0]], steps) for lead in own}
        expected = sum(lead.finding.bytes_per_step * worth[lead.name] for lead in own)
        reusable = sum(lead.finding.bytes_per_step * worth[lead.name] * lead.table_share for lead in own)
        if not emptied >= worth.keys() or self.noise > limit.MOST * max(expected, freed):
            return None
        rate = sum(lead.finding.bytes_per_step for lead in own)
        span = expected / rate if rate else steps
        return CutOutcome(
            finding.fingerprint, (max(freed, 0) + reusable) / span, frozenset(emptied - worth.keys())
        )

    def next_holder(self, proofs: Proofs) -> Lead | None:
        """What keeps the objects once the known holders do not."""
        waiting = [lead for name in proofs.waiting for lead in self.leads_of(proofs.findings[name])]
        session = self.new_session(Cutting(self.session.workload, self.inspector, waiting), self.inspector)
        session.advance(1)
        steps = min(max(lead.steps for lead in waiting), session.seconds_left / self.session.step_seconds / 4)
        leads = Explainer(session).explain(Request(math.ceil(steps), whole=True))
        known = {name for each in proofs.result.findings for name in each.fingerprints}
        kept = {lead.finding.kept for lead in waiting}
        return next(
            (
                lead
                for lead in leads
                if lead.name not in known
                and not kept.isdisjoint(lead.finding.objects_per_step)
                and lead.finding.bytes_per_step >= limit.MOST * proofs.shortfall
            ),
            None,
        )


def is_counted(lead: Lead) -> bool:
    return (lead.entries is not None or bool(lead.resource)) and lead.finding.entries_per_step > 0


def is_overdue(lead: Lead, steps: int) -> bool:
    """If the probe has seen no gain by now, it cannot see this holder's."""
    return not lead.finding.bytes_per_second and steps * lead.finding.entries_per_step >= limit.MANY_ENTRIES


def steps_worth(lead: Lead, gained: float, steps: int) -> float:
    """How many steps, on average, give a holder that gain."""
    return gained / lead.finding.entries_per_step if is_counted(lead) else steps


def held_with(result: Result, names: Sequence[str], other: Finding) -> Result:
    """The other holder cannot be cut, so nothing is proved. It follows those whose objects it keeps."""
    first = [each for each in result.findings if each.fingerprint in names]
    other = replace(other, bytes_per_step=0, held_with=tuple(each.name for each in first))
    findings = [replace(each, held_with=(other.name,)) if each in first else each for each in result.findings]
    return replace(result, findings=(*findings, other))
