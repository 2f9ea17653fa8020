"""Takes two snapshots around some traced steps, then follows what grew to the line that stores it."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from leakbook.analysis.heap.mechanisms import REMEDIES
from leakbook.analysis.leads import Lead
from leakbook.analysis.sites import fingerprint, with_site
from leakbook.model.contracts import Sighting, Watch
from leakbook.model.results import Finding, Stack
from leakbook.model.run import TypeCount
from leakbook.sampling.session import Session
from leakbook.sampling.stopping import Explanation, Request

if TYPE_CHECKING:
    from leakbook.model.graph import HeapGraph

MOST_FOLLOWED = 48
FOLLOW_SECONDS = 1.5
ALWAYS_TRACED, FIRST_TRACE_SECONDS = 500, 1.5
MOST_NATIVE_STACKS = 2


class Explainer:
    def __init__(self, session: Session) -> None:
        self.session, self.inspector = session, session.inspector
        self.heaps: tuple[HeapGraph, HeapGraph] | None = None
        self.steps = 0
        """Between those two snapshots."""

    def compare(self, request: Request) -> bool:
        """Whether any bulk was left out."""
        session = self.session
        session.disturbed, session.activity = True, "tracing"
        before, after, left_out = self.inspector.compare(lambda: self.trace(request), whole=request.whole)
        self.heaps = before, after
        return left_out

    def trace(self, request: Request) -> None:
        """A traced step may take a hundred times as long, so the first trace stops early if they are slow."""
        session, began, first = self.session, self.session.seconds, self.session.steps
        session.run(request.steps if self.heaps else min(request.steps, ALWAYS_TRACED))
        done = session.steps - first  # a load tool's batch may be larger than was asked
        affordable = int(done * FIRST_TRACE_SECONDS / (session.seconds - began))
        if (more := min(request.steps, affordable) - done) > 0:
            session.run(more)
        self.steps = session.steps - first

    def explain(self, request: Request) -> Explanation:
        import numpy  # noqa: F401  (both threads need it, and one import must not overtake the other)

        session, began = self.session, self.session.seconds
        with ThreadPoolExecutor(1) as meanwhile:  # SciPy takes as long to load as the snapshots do
            meanwhile.submit(import_module, "leakbook.analysis.heap.findings")
            left_out = self.compare(request)
        from leakbook.analysis.heap.findings import find_leads

        assert self.heaps
        leads = find_leads(*self.heaps, self.steps)
        if left_out:  # what seems to have no holder may be held by what was skipped
            leads = [lead for lead in leads if lead.finding.is_held]
        watches = [lead.watch for lead in leads if lead.watch][:MOST_FOLLOWED]
        sightings, opened = self.follow(watches + [Watch("fds", ())] * request.descriptors, request.steps)
        leads = [self.located(lead, sightings.get(lead.finding.fingerprint, Sighting())) for lead in leads]
        objects = len(self.heaps[1])
        cost = (session.seconds - began) / objects
        return Explanation(
            with_descriptors(leads, opened), self.steps, session.sampled_steps, cost, objects, left_out
        )

    def follow(self, watches: list[Watch], most: int) -> tuple[dict[str, Sighting], list[tuple[Stack, int]]]:
        session, first = self.session, self.session.steps
        session.activity, until = "finding the storing lines", session.seconds + FOLLOW_SECONDS

        def advance() -> bool:
            done = session.steps - first
            going = done < most and (done < 2 or session.seconds < until)
            if going:
                session.run(min(max(1, done // 2), most - done))
            return going

        return self.inspector.follow(watches, advance)

    def located(self, lead: Lead, sighting: Sighting) -> Lead:
        finding = lead.finding
        if sighting.stack:
            finding = with_site(finding, sighting.stack, inferred=False)
        elif lead.link and (line := self.inspector.find_assignment(*lead.link)):
            others = tuple(frame for frame in finding.allocated_at if frame.function != line.function)
            finding = with_site(finding, (line, *others), inferred=True)
        entries = sighting.entries if sighting.entries is not None else lead.entries
        bounds = {"bound": sighting.bound, "bound_declared": sighting.bound_declared}
        return replace(lead, finding=finding, entries=entries, **bounds)  # type: ignore[arg-type]

    def with_native_stacks(self, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
        session = self.session
        session.activity = "tracing native code"
        raw = [each for each in findings if each.mechanism == "native memory"][:MOST_NATIVE_STACKS]
        steps = int(min(self.steps, session.room() / 3))

        def deepened(finding: Finding) -> Finding:
            stack = self.inspector.native_stack(finding.allocated_at, lambda: session.run(steps))
            return replace(finding, allocated_at=stack)

        return tuple(deepened(each) if each in raw and steps > 0 else each for each in findings)

    def save(self, folder: Path) -> tuple[TypeCount, ...]:
        """Writes the snapshots, and gives their census."""
        from leakbook.analysis.heap.census import census

        if not self.heaps:
            return ()
        for heap, name in zip(self.heaps, ("before.npz", "after.npz"), strict=True):
            heap.save(folder / name)
        return census(*self.heaps)


def with_descriptors(leads: list[Lead], opened: list[tuple[Stack, int]]) -> list[Lead]:
    """Descriptors belong to the finding that keeps their objects. The rest are findings of their own."""
    leads, total = list(leads), sum(count for _, count in opened)
    about = {"mechanism": "descriptor", "remedy": REMEDIES["descriptor"]}
    for stack, count in opened:
        bare = Finding(None, (), "", kept="descriptor", bytes_per_step=0, objects_per_step={}, **about)  # type: ignore[arg-type]
        finding = with_site(bare, stack, inferred=False)
        site = finding.stored_at
        keeper = next(
            (each for each in leads if each.finding.holder and site in each.finding.allocated_at[:4]), None
        )
        if keeper:
            leads[leads.index(keeper)] = replace(keeper, finding=replace(keeper.finding, **about))  # type: ignore[arg-type]
        elif site:
            named = fingerprint("descriptor", site.file, site.function)
            finding = replace(finding, fingerprint=named, entries_per_step=count / total, allocated_at=stack)
            leads.append(Lead(finding, resource="fds"))
    return leads
