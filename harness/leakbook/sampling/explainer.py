"""Takes two snapshots around some steps, then follows what grew to the line that stores it."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from leakbook.analysis.leads import Lead
from leakbook.analysis.mechanisms import with_mechanism
from leakbook.analysis.sites import fingerprint, with_callers, with_site, with_store, written_frames
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import bytes_of, is_gone
from leakbook.model import samples as column
from leakbook.model.bounds import Bound, BoundKind
from leakbook.model.contracts import HolderReport, SnapshotPair, StoreTrace
from leakbook.model.results import Finding, Stack
from leakbook.model.run import TypeCount
from leakbook.sampling.session import Session

MOST_FOLLOWED = 48
ENOUGH_STORES = 12
"""Of one holder. The commonest stack among them is its storing line."""
STORE_SECONDS, PATIENT_STORE_SECONDS = 1.5, 10.0
"""For tracing stores: as a rule, and for a leak whose store is rare."""
ALWAYS_TRACED, FIRST_TRACE_SECONDS = 500, 1.5
"""A traced step may take a hundred times as long, so past these steps the first trace is bounded in time."""
LATER_TRACE_SECONDS, LATER_TRACE_SLOWDOWN, LONGEST_TRACE_SECONDS = 5.0, 2, 30.0
"""A later trace is for a rare leak, so it gets these seconds beyond twice its steps' usual time."""
SURVEY_SHARE = 0.5
"""Of the time that is left. The rest is for following what the survey finds."""
FIXED_SURVEY_SECONDS = OVERTIME_SECONDS = 15.0
"""The longest survey where no time limit applies, or where sampling has reached its own."""
REHEARSED_SHARE, REHEARSAL_SECONDS = 0.25, 0.2
"""Of the traced steps, and at most, to see which packages they use. A miss costs a second pair."""
MOST_NATIVE_STACKS = 2
UNHELD_OBJECTS = ("lost reference", "hidden cycle")


@dataclass(frozen=True)
class Request:
    """What an explanation is to cover."""

    steps: int
    whole: bool
    descriptors: bool = False
    is_traced: bool = True
    seconds: float = 0.0
    """The least that it is to last."""


@dataclass(frozen=True)
class Explanation:
    """One pair of snapshots, as far as it bears on taking another."""

    steps: int
    at: int
    is_survey: bool = False
    left_out: bool = False
    seconds: float = 0.0
    """What it cost, without its steps."""
    may_hide_holder: bool = False
    """Something grew whose holder may be among what was left out."""


class Explainer:
    """Keeps a run's leads.

    `explain` traces a short stretch, which gives allocation stacks and finds memory that nothing holds.
    `survey` compares snapshots that lie far apart, with no tracing, which finds what is rare or follows the
    clock. Each new lead is then watched: its stores for a few steps, and its length from then on.
    """

    def __init__(self, session: Session, amend: Callable[[Lead], Lead] = lambda lead: lead) -> None:
        self.session, self.inspector, self.amend = session, session.inspector, amend
        self.leads: list[Lead] = []
        self.history: list[Explanation] = []
        self.snapshots: SnapshotPair | None = None
        self.steps = 0
        """Between those two snapshots."""
        self.seconds = 0.0
        self.awaited: set[str] = set()
        self.skips_packages = True

    def forget(self) -> None:
        self.leads, self.history = [], []

    def compare(self, request: Request) -> SnapshotPair:
        session, traced = self.session, request.is_traced
        session.disturbed, session.activity = True, "tracing" if traced else "looking for a rare leak"
        if traced and not request.whole and self.skips_packages and self.inspector.start_rehearsal():
            session.run(
                math.ceil(min(request.steps * REHEARSED_SHARE, REHEARSAL_SECONDS / session.step_seconds))
            )
        self.inspector.start_comparison(whole=request.whole, traced=traced)
        first, began = session.steps, session.seconds
        (self.run_traced if traced else self.run_untraced)(request)
        self.steps, self.seconds = max(session.steps - first, 1), session.seconds - began
        self.snapshots = self.inspector.stop_comparison()
        return self.snapshots

    def run_traced(self, request: Request) -> None:
        session, began, first = self.session, self.session.seconds, self.session.steps
        later_seconds = LATER_TRACE_SECONDS + LATER_TRACE_SLOWDOWN * request.steps * session.step_seconds
        seconds = min(later_seconds, LONGEST_TRACE_SECONDS) if self.snapshots else FIRST_TRACE_SECONDS
        session.run(min(request.steps, ALWAYS_TRACED))
        while session.seconds - began < seconds:
            done = session.steps - first  # a load tool's batch may be larger than was asked
            affordable = int(done * seconds / (session.seconds - began))
            if (more := min(request.steps, affordable, 2 * done) - done) <= 0:
                break
            session.run(more)

    def run_untraced(self, request: Request) -> None:
        """Sampling goes on meanwhile, unless the number of sampled steps is fixed."""
        session, first, began = self.session, self.session.steps, self.session.seconds
        left = min(session.limits.seconds - began, session.seconds_left)
        longest = SURVEY_SHARE * left if left < math.inf else FIXED_SURVEY_SECONDS
        steps = min(request.steps, session.room() / 3)
        while session.steps - first < steps or session.seconds - began < request.seconds:
            if session.plan.steps or session.end():
                session.run(session.batch_size())
            else:
                session.advance(request.steps)
            if session.seconds - began > (min(longest, OVERTIME_SECONDS) if session.end() else longest):
                break
        session.disturbed = True

    def survey(self, request: Request) -> None:
        """A chain has no length to follow, so a second survey must show it again."""
        chains = {lead.name: lead for lead in self.explain(request) if is_open_chain(lead)}
        if chains:
            again = {
                lead.name for lead in self.explain(request) if has_lengthened(chains.get(lead.name), lead)
            }
            self.leads = [replace(lead, is_repeated=lead.name in again) for lead in self.leads]

    def explain(self, request: Request) -> list[Lead]:
        """Gives the leads of this comparison, and adds them to those that are known."""
        import numpy  # noqa: F401  (both threads need it, and one import must not overtake the other)

        session, began, traced = self.session, self.session.seconds, request.is_traced
        with ThreadPoolExecutor(1) as meanwhile:  # SciPy takes as long to load as the snapshots do
            meanwhile.submit(import_module, "leakbook.analysis.heap.findings")
            pair = self.compare(request)
        from leakbook.analysis.heap.findings import find_leads

        leads = find_leads(pair.before, pair.after, self.steps)
        cost = session.seconds - began - self.seconds
        growth = bytes_of(leads)
        may_hide = pair.left_out and any(may_be_held(lead, growth) for lead in leads)
        if may_hide and pair.left_out_packages:
            self.skips_packages = False
            return self.explain(request)
        if pair.left_out:  # what seems to have no holder may be held by what was skipped
            leads = [lead for lead in leads if lead.finding.is_held]
        kept = [lead for lead in self.leads if self.is_kept(lead, leads, traced=traced)]
        new = self.watched([lead for lead in leads if lead.name not in {each.name for each in kept}], request)
        self.leads = sorted([*kept, *new], key=lambda lead: -lead.finding.bytes_per_step)
        self.history.append(
            Explanation(self.steps, session.sampled_steps, not traced, pair.left_out, cost, may_hide)
        )
        return new

    def is_kept(self, lead: Lead, newer: Sequence[Lead], *, traced: bool) -> bool:
        """One whose length is being followed stays, unless the new comparison knows more of it."""
        same = next((each for each in newer if each.name == lead.name), None)
        lengths = [each for each in self.session.samples.get(column.HOLDER + lead.name, ()) if each >= 0]
        if lead.resource or not lengths:
            return not traced and not (same and (lead.is_chain or lead.entries is not None))
        if same is None:
            return True
        if is_gone(self.session.samples[column.HOLDER + lead.name]):
            return False
        is_still_growing = lengths[-1] > lengths[len(lengths) // 2]
        return is_still_growing and len(same.inner) <= len(lead.inner)

    def watched(self, leads: list[Lead], request: Request) -> list[Lead]:
        everyone = [each for lead in leads for each in lead.with_inner()]
        followed = [lead for lead in everyone if lead.watch][:MOST_FOLLOWED]
        self.inspector.watch([lead.watch for lead in followed if lead.watch])
        steps = min(request.steps, math.ceil(STORE_SECONDS / self.session.step_seconds) + 1)
        trace = self.trace_stores(
            followed, steps, STORE_SECONDS, ENOUGH_STORES, descriptors=request.descriptors
        )
        stamp = {"found_at": self.session.steps, "seconds": self.seconds}

        def introduced(lead: Lead) -> Lead:
            lead = self.located(replace(lead, inner=tuple(map(introduced, lead.inner)), **stamp), trace)  # type: ignore[arg-type]
            return self.amend(self.with_collector_state(with_sockets(lead) if request.descriptors else lead))

        return with_descriptors(list(map(introduced, leads)), trace.opened)

    def trace_stores(
        self, leads: Sequence[Lead], most: float, seconds: float, enough: int, *, descriptors: bool = False
    ) -> StoreTrace:
        session, first = self.session, self.session.steps
        session.disturbed, session.activity = True, "finding the storing lines"
        until = session.seconds + seconds
        watches = [lead.watch for lead in leads if lead.watch and lead.is_traceable]
        self.inspector.start_store_trace(watches, descriptors=descriptors)
        while (stores := self.inspector.fewest_stores()) is not None and stores < enough:
            done = session.steps - first
            if done >= most or (done >= 2 and session.seconds > until):
                break
            session.run(int(min(max(1, done // 4), most - done)) or 1)
        return self.inspector.stop_store_trace()

    def wait_for_stores(self, leads: Sequence[Lead]) -> bool:
        """For a rare store, whose line may also show a bound. False if there is none to wait for."""
        session = self.session
        rare = [lead for lead in leads if lead.is_traceable and not lead.stack]
        rare = [
            lead for lead in rare if lead.name not in self.awaited and 0 < lead.finding.entries_per_step < 1
        ]
        if not rare:
            return False
        self.awaited |= {lead.name for lead in rare}
        steps = limit.EXPECTED_ENTRIES / min(lead.finding.entries_per_step for lead in rare)
        seconds = min(PATIENT_STORE_SECONDS, session.seconds_left / 3)
        trace = self.trace_stores(rare, min(steps, session.room() / 3), seconds, enough=1)

        def updated(lead: Lead) -> Lead:
            lead = replace(lead, inner=tuple(map(updated, lead.inner)))
            return self.located(lead, trace) if lead.name in trace.holders else lead

        self.leads = list(map(updated, self.leads))
        return True

    def located(self, lead: Lead, trace: StoreTrace) -> Lead:
        finding, report = lead.finding, trace.holders.get(lead.name, HolderReport())
        if report.cached_method or report.stack:
            finding = with_store(finding, report)
        elif lead.link and (line := self.inspector.find_assignment(*lead.link)):
            others = tuple(frame for frame in finding.allocated_at if frame.function != line.function)
            finding = with_site(finding, (line, *others), inferred=True)
        # The store may have been put off, as to a library's callback or thread.
        if (
            not finding.own_line
            and (made := with_callers(finding, written_frames(finding.allocated_at))).callers
        ):
            finding = replace(made, inferred=tuple(dict.fromkeys((*finding.inferred, "called_from"))))
        if report.is_cache and finding.mechanism == "registry":
            finding = with_mechanism(finding, "cache")
        lead = replace(lead, finding=finding, stack=report.stack, bound=report.bound, hints=report.hints)
        if report.entries is None or not lead.watch or not report.containers:
            return lead
        share = report.containers / len(lead.watch.addresses)
        # Most steps put a new object in it, yet it got no longer: it was made at its full length.
        has_slots = report.is_same_length and report.containers == 1 and lead.count >= lead.steps * limit.MOST
        if has_slots and not lead.bound and report.entries > self.session.steps:
            lead = replace(lead, bound=Bound(BoundKind.FIXED_SLOTS, report.entries))
        return replace(lead, entries=report.entries, watched_share=share)

    def with_collector_state(self, lead: Lead) -> Lead:
        """With the collector off, objects that nothing holds are plain garbage."""
        if lead.only_hidden or lead.finding.mechanism not in UNHELD_OBJECTS:
            return lead
        if not self.session.samples.get(column.COLLECTOR_OFF, [0])[-1]:
            return lead
        return replace(lead, finding=with_mechanism(lead.finding, "collector off"))

    def with_deeper_stacks(self, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
        """Native frames for native memory, and a stack for the largest finding that has none."""
        session = self.session
        session.activity = "tracing native code"
        raw = [each for each in findings if each.mechanism == "native memory"][:MOST_NATIVE_STACKS]
        traced = [each.steps for each in self.history if not each.is_survey]
        steps = int(min(min(traced, default=0), session.room() / 3))

        unplaced = [each for each in findings if not (each.allocated_at or each.stored_at or each in raw)]

        def deepened(finding: Finding) -> Finding:
            if finding in raw:
                stack = self.inspector.native_stack(finding.allocated_at, lambda: session.run(steps))
                return replace(finding, allocated_at=stack)
            stack = self.inspector.foreign_stack(lambda: session.run(min(steps, ALWAYS_TRACED)))
            finding = with_callers(replace(finding, allocated_at=stack), stack)
            return with_site(finding, stack, inferred=True) if finding.holder else finding

        return tuple(
            deepened(each) if each in (*raw, *unplaced[:1]) and steps > 0 else each for each in findings
        )

    def lead_outside_heap(self, bytes_per_step: float) -> Lead | None:
        """For pages that grow where no snapshot looks: the native code that the steps call."""
        session = self.session
        steps = math.ceil(min(ALWAYS_TRACED, STORE_SECONDS / session.step_seconds, session.room() / 3))
        if steps < 1 or not (stack := self.inspector.addon_stack(lambda: session.run(steps))):
            return None
        named = fingerprint("native memory", stack[0].file)
        finding = Finding(None, (), named, "", "", "native memory", bytes_per_step, {}, allocated_at=stack)
        return Lead(with_callers(with_mechanism(finding, "native memory"), stack), count=steps, steps=steps)

    def save(self, folder: Path) -> tuple[TypeCount, ...]:
        """Writes the snapshots, and gives their census."""
        from leakbook.analysis.heap.census import census

        if not self.snapshots:
            return ()
        self.snapshots.before.save(folder / "before.npz")
        self.snapshots.after.save(folder / "after.npz")
        return census(self.snapshots.before, self.snapshots.after)


def may_be_held(lead: Lead, growth: float) -> bool:
    """It has no holder in sight, and would be a finding if what was skipped held it."""
    is_notable = lead.finding.bytes_per_step >= limit.SMALLEST_SHARE * growth
    is_no_one_off = (
        lead.count >= limit.FEWEST_ENTRIES or lead.finding.bytes_per_step * lead.steps >= limit.CREEP_BYTES
    )
    return not lead.finding.is_held and ((is_notable and is_no_one_off) or lead.count >= limit.MANY_ENTRIES)


def is_open_chain(lead: Lead) -> bool:
    return lead.is_chain and lead.finding.is_held and not lead.bound and lead.entries is None


def has_lengthened(earlier: Lead | None, later: Lead) -> bool:
    """Objects that a frame has in hand may look new in each comparison, but get no more numerous."""
    if not earlier or earlier.finding.kept != later.finding.kept:
        return False
    return later.population - earlier.population >= limit.FEWEST_ENTRIES


def with_sockets(lead: Lead) -> Lead:
    """While descriptors pile up, the sockets say more of a holder than whatever else it keeps."""
    if not lead.sockets or lead.resource:
        return lead
    (name, rate), finding = lead.sockets, with_mechanism(lead.finding, "handle")
    return replace(
        lead, finding=replace(finding, kept=name, objects_per_step={name: rate} | finding.objects_per_step)
    )


def with_descriptors(leads: list[Lead], opened: list[tuple[Stack, int]]) -> list[Lead]:
    """Descriptors belong to the finding that keeps their objects. The rest are findings of their own."""
    leads, total = list(leads), sum(count for _, count in opened)
    bare = with_mechanism(Finding(None, (), "", "", "", "descriptor", 0, {}), "descriptor")
    for stack, count in opened:
        finding = with_site(bare, stack, inferred=False)
        site = finding.stored_at
        keeper = next(
            (each for each in leads if each.finding.holder and site in each.finding.allocated_at[:4]), None
        )
        if keeper:
            leads[leads.index(keeper)] = replace(keeper, finding=with_mechanism(keeper.finding, "descriptor"))
        elif site:
            named = fingerprint("descriptor", site.file, site.function)
            finding = replace(finding, fingerprint=named, entries_per_step=count / total, allocated_at=stack)
            leads.append(Lead(finding, resource="fds"))
    return leads
