"""Takes a workload from its start to its result, within the limits of its plan."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from leakbook.analysis.dependencies import with_dependencies
from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.conclusion import conclude
from leakbook.analysis.verdict.evidence import End
from leakbook.analysis.verdict.trend import fit
from leakbook.analysis.verdict.wording import Spelling, closed_loop_words, uncollected_words
from leakbook.errors import LimitReached, TargetError
from leakbook.model import samples as column
from leakbook.model.contracts import Description, Inspector, Progress, Workload
from leakbook.model.results import RaisedWarning, Result
from leakbook.model.run import Plan, Provenance, Run
from leakbook.model.units import size
from leakbook.process.machine import memory_room
from leakbook.process.reads import READS, with_reads
from leakbook.process.scheduling import QuietClock
from leakbook.process.supervisor import Process
from leakbook.sampling.batched import BatchedSession
from leakbook.sampling.experiments.routes import route_trial
from leakbook.sampling.experiments.sequence import Experiments
from leakbook.sampling.experiments.uncollected import Peak, uncollected_peak
from leakbook.sampling.explainer import Explainer, Request
from leakbook.sampling.planning import keeps_whole_heap
from leakbook.sampling.profile import CAPTURE, profile
from leakbook.sampling.session import USABLE_SHARE, Limits, Session
from leakbook.sampling.stopping import StoppingRule

SETUP_PATIENCE, STEP_PATIENCE = 300.0, 55.0
DEFAULT_HEADROOM = 2_000_000_000
FREE_MEMORY_SHARE = 0.8
"""Of what the machine has free: the limit during start-up, when the program's own size is not yet known."""
CENSUS_STEPS, CENSUS_SECONDS = 50, 2.4
READING_STEPS, READING_SECONDS = 20, 0.5
UNDESCRIBED = Description("", {}, (), (), ())
UNKNOWN_PROVENANCE = Provenance("", "", 0, "", {})


class Measurement:
    """One run: start-up, samples until the stopping rule is content, the experiments, and teardown.

    The experiments may wreck the program, so all that is needed of it is read before them.
    """

    def __init__(
        self,
        process: Process,
        workload: Workload,
        plan: Plan,
        progress: Progress,
        spelling: Spelling | None = None,
    ) -> None:
        self.process, self.workload, self.plan, self.progress = process, workload, plan, progress
        self.spelling = spelling or Spelling()
        self.description = UNDESCRIBED
        self.session: Session | None = None
        self.limit_reached: LimitReached | None = None

    def start(self) -> Inspector:
        process, plan = self.process, self.plan
        self.progress("starting", 0)
        free = memory_room().free
        process.activity = lambda: "start-up"
        process.patience = math.inf if plan.max_seconds else SETUP_PATIENCE
        process.memory_limit = plan.max_memory or free * FREE_MEMORY_SHARE
        inspector = self.workload.start(process)
        process.check(time.monotonic())
        process.patience = math.inf if plan.max_seconds else STEP_PATIENCE
        process.memory_limit = plan.max_memory or process.rss() + min(DEFAULT_HEADROOM, free / 2)
        process.activity = self.activity
        return inspector

    def new_session(self, workload: Workload, inspector: Inspector) -> Session:
        """With its share of the time and memory that are left."""
        process, plan = self.process, self.plan
        limits = Limits(memory=max(process.memory_limit - process.rss(), 1), deadline=process.deadline)
        if plan.max_seconds:
            limits = replace(limits, seconds=(process.deadline - time.monotonic()) * limit.SAMPLING_SHARE)
        elif not plan.steps:
            seconds = limit.DEFAULT_SECONDS * limit.SAMPLING_SHARE
            limits = replace(limits, quiet_seconds=seconds, seconds=seconds * limit.BUSY_PATIENCE)
        quiet_clock = QuietClock(lambda: [each.pid for each in process.processes()])
        kind = BatchedSession if workload.smallest_batch > 1 else Session
        self.session = kind(workload, inspector, plan, limits, self.progress, quiet_clock=quiet_clock)
        return self.session

    def activity(self) -> str:
        assert self.session
        first, last = self.session.steps + 1, self.session.steps + self.session.batch
        if first > last:
            return f"the sample after step {last:,}"
        return f"step {first:,}" if first == last else f"one of steps {first:,} to {last:,}"

    def take(self, name: str, folder: Path | None) -> Run:
        began = time.time()
        self.process.deadline = time.monotonic() + (self.plan.max_seconds or math.inf)
        run = Run(name, self.plan, Result("inconclusive", "", 0, 0.0, (0.0, 0.0)), UNKNOWN_PROVENANCE, {})
        stopping = None
        try:
            session = self.new_session(self.workload, self.start())
            stopping = StoppingRule(session, Explainer(session), hands_over=self.process.is_ours)
            run = self.judged(run, stopping, folder if self.plan.profile else None)
        except LimitReached as reached:
            self.limit_reached = reached
            return self.cut_short(run, stopping, reached)
        except TargetError as error:
            if stopping and (shown := self.leak_before_failure(stopping)):
                return replace(run, result=shown, samples=stopping.session.samples)
            error.samples = self.session.samples if self.session else {}
            raise
        if run.result.verdict == "no-leak":
            run = replace(run, result=with_closed_loops(run))
        if run.result.verdict == "no-leak" and self.needs_uncollected_run(run):
            run = replace(run, result=self.left_uncollected(run.result))
        if folder:
            run = self.repeated(run, folder, session.step_seconds)
            self.description = with_reads(self.description, self.process.scratch / READS, began)
        warnings = tuple(RaisedWarning(*each) for each in self.description.warnings)
        return replace(
            run,
            result=replace(
                with_dependencies(run.result, self.description),
                warnings=warnings,
                meter=self.description.meter if self.description.runtime else None,
            ),
        )

    def judged(self, run: Run, stopping: StoppingRule, folder: Path | None) -> Run:
        session, explainer = stopping.session, stopping.explainer
        decision = stopping.run()
        if folder:
            if not explainer.snapshots and session.room() >= 3:
                steps = min(CENSUS_STEPS, CENSUS_SECONDS / session.step_seconds, session.room() / 3)
                explainer.compare(Request(math.ceil(steps), whole=keeps_whole_heap(session)))
            is_partial = bool(explainer.snapshots and explainer.snapshots.left_out)
            run = replace(
                run, census=explainer.save(folder), census_steps=explainer.steps, is_heap_partial=is_partial
            )
        self.description = session.inspector.describe()
        routes = route_trial(self.workload, self.description.files)
        experiments = Experiments(self.process, explainer, self.new_session, self.spelling, routes)
        result, samples = experiments.conclude(decision)
        result = routes.applied(result) if routes else result
        self.limit_reached = experiments.limit_reached
        self.process.activity = lambda: "teardown"
        if not experiments.has_changed_program and not self.limit_reached:
            self.workload.stop()
        elif not experiments.has_failed:
            with suppress(TargetError, LimitReached):
                self.workload.stop()
        return replace(run, result=self.noting_limit(result, session), samples=samples)

    def noting_limit(self, result: Result, session: Session) -> Result:
        gained = max(session.gained(column.RSS), session.gained(column.LIVE))
        # Descriptors and threads have limits too.
        is_short_of_memory = gained >= session.limits.memory * USABLE_SHARE * limit.MOST
        if result.verdict == "no-leak" or session.end() is not End.MEMORY or not is_short_of_memory:
            return result
        most = self.process.memory_limit
        reason = f"{result.reason} The run was stopped short of its memory limit of {size(most)}."
        return replace(result, reason=reason, memory_limit_reached=int(most))

    def leak_before_failure(self, stopping: StoppingRule) -> Result | None:
        """A leak that is left to run on may end the program. That takes nothing from what it has shown."""
        if not stopping.session.samples or not stopping.evidence().is_enough_to_accuse:
            return None
        decision = stopping.decide(End.MEMORY)
        if not decision.evidence.attribution.memory.rising or decision.ruling.verdict == "no-leak":
            return None
        result = conclude(decision.ruling, decision.evidence, self.spelling)
        failure = f"The program then failed, after {stopping.session.steps:,} steps."
        return replace(result, try_next=f"{failure} To see how, give it more with {self.spelling.steps}.")

    def cut_short(self, run: Run, stopping: StoppingRule | None, reached: LimitReached) -> Run:
        """A program that had to be killed is never cleared, though it may already have shown a leak."""
        option = self.spelling.max_memory if reached.is_memory else self.spelling.max_seconds
        advice = f"If it only needs more, raise {option}."
        unfinished = {"verdict": "inconclusive", "basis": "limit", "reason": str(reached), "try_next": advice}
        if not stopping or not stopping.session.samples:
            return replace(run, result=replace(run.result, **unfinished))  # type: ignore[arg-type]
        decision = stopping.decide(End.MEMORY if reached.is_memory else End.BUSY)
        result = conclude(decision.ruling, replace(decision.evidence, is_clock_untested=True), self.spelling)
        was_hung = not reached.is_memory and stopping.session.activity == "measuring"
        if result.verdict != "leak" or was_hung or any(lead.hints for lead in stopping.explainer.leads):
            suspects = result.findings or result.suspects
            result = replace(result, findings=(), suspects=suspects, ruled_out=None, **unfinished)  # type: ignore[arg-type]
        elif not result.findings:
            result = replace(
                result, try_next=f"{reached} To find the holder, raise the limit or run fewer steps."
            )
        return replace(run, result=result, samples=stopping.session.samples)

    def needs_uncollected_run(self, run: Run) -> bool:
        """A runtime that counts references frees most garbage at once, so there it is only for stress."""
        counts_references = column.COLLECTED in run.samples
        is_wanted = self.plan.stress or not (counts_references or self.plan.steps)
        return self.process.is_ours and run.result.basis == "level" and is_wanted

    def left_uncollected(self, clean: Result) -> Result:
        """Our own collections must not be all that keeps the program within its memory."""
        process, was_stock = self.process, self.process.stock
        process.end_program()
        process.stock = True
        try:
            peak = uncollected_peak(self.new_session(self.workload, self.start()), process)
            self.workload.stop()
        except (LimitReached, TargetError) as error:
            if not isinstance(error, LimitReached) or not error.is_memory:
                return clean
            peak = Peak(int(process.memory_limit), is_notable=True, is_at_limit=True)
        finally:
            process.stock = was_stock
        if peak.is_at_limit:
            reason, advice = uncollected_words(clean.steps, peak.rss, self.spelling)
            clean = replace(clean, verdict="inconclusive", basis="uncollected", ruled_out=None)
            clean = replace(clean, reason=reason, try_next=advice)
        return replace(clean, peak_rss=peak.rss) if peak.is_notable or self.plan.stress else clean

    def repeated(self, run: Run, folder: Path, step_seconds: float) -> Run:
        """A saved run starts the program again, for what would have disturbed the samples.

        That is the profiler, and noting what the program reads. The verdict stands even if this fails.
        """
        self.process.end_program()
        self.process.reads = self.process.scratch / READS
        self.process.deadline = time.monotonic() + (self.plan.max_seconds or math.inf)
        try:
            session = self.new_session(self.workload, self.start())
            if self.plan.profile:
                curve = profile(session, folder / CAPTURE, run.result.steps, step_seconds)
                run = replace(run, curve=curve, curve_steps=int(curve[column.STEP][-1]) if curve else 0)
            else:
                session.run(math.ceil(min(run.result.steps, READING_STEPS, READING_SECONDS / step_seconds)))
            self.workload.stop()
        except LimitReached, TargetError:
            self.process.end_program()
        return run


def with_closed_loops(run: Run) -> Result:
    """In production the loop goes on, and so would what a test leaves waiting in it."""
    clean, counts = run.result, run.samples.get(column.ABANDONED)
    trend = counts and fit(run.samples[column.STEP], counts, clean.judged_from)
    if not (trend and trend.rising):
        return clean
    reason, advice = closed_loop_words(clean.steps, trend.slope)
    return replace(
        clean, verdict="inconclusive", basis="loop closed", ruled_out=None, reason=reason, try_next=advice
    )
