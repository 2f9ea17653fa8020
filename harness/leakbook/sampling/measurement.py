"""Takes a started workload through its course, within the limits of its plan."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from pathlib import Path

import psutil

from leakbook.analysis.verdict.rule import Ruling, conclude, judge
from leakbook.errors import LimitReached, TargetError
from leakbook.model.contracts import Description, Progress, Workload
from leakbook.model.results import RaisedWarning, Result
from leakbook.model.run import Plan, Provenance, Run, Table
from leakbook.model.units import size
from leakbook.process.supervisor import Process
from leakbook.sampling.batched import BatchedSession
from leakbook.sampling.explainer import Explainer
from leakbook.sampling.session import Limits, Session
from leakbook.sampling.stopping import Course, Request

DEFAULT_SECONDS, FEWEST_SECONDS = 45.0, 30.0
SAMPLING_SHARE = 0.7
"""Of a time limit. The rest is for the explanation."""
SETUP_PATIENCE, STEP_PATIENCE = 300.0, 55.0
DEFAULT_HEADROOM = 2_000_000_000
PROFILE_SECONDS, LONGEST_PROFILE_SECONDS, PROFILE_STEPS = 0.6, 10.0, 50
CAPTURE = "capture.bin"
UNDESCRIBED = Description("", {}, (), (), ())
UNKNOWN_PROVENANCE = Provenance("", "", 0, "", {})


class Measurement:
    def __init__(self, process: Process, workload: Workload, plan: Plan, progress: Progress) -> None:
        self.process, self.workload, self.plan, self.progress = process, workload, plan, progress
        self.description = UNDESCRIBED
        self.session: Session | None = None
        self.limit_reached: LimitReached | None = None

    def start(self) -> Session:
        process, plan, began = self.process, self.plan, time.monotonic()
        self.progress("starting", 0)
        headroom = min(DEFAULT_HEADROOM, psutil.virtual_memory().available / 2)
        process.deadline = began + (plan.max_seconds or math.inf)
        process.patience = math.inf if plan.max_seconds else SETUP_PATIENCE
        process.memory_limit = plan.max_memory or psutil.virtual_memory().available * 0.8
        inspector = self.workload.start(process)
        process.check(time.monotonic())

        spent = time.monotonic() - began
        process.patience = math.inf if plan.max_seconds else STEP_PATIENCE
        process.memory_limit = plan.max_memory or process.rss() + headroom
        seconds = math.inf if plan.steps else max(DEFAULT_SECONDS - spent, FEWEST_SECONDS)
        seconds = (plan.max_seconds - spent) * SAMPLING_SHARE if plan.max_seconds else seconds
        limits = Limits(seconds, max(process.memory_limit - process.rss(), 1), process.deadline)
        kind = BatchedSession if self.workload.smallest_batch > 1 else Session
        self.session = kind(self.workload, inspector, plan, limits, self.progress)
        process.activity = self.activity
        return self.session

    def activity(self) -> str:
        assert self.session
        first, last = self.session.steps + 1, self.session.steps + self.session.batch
        if first > last:
            return f"the sample after step {last:,}"
        return f"step {first:,}" if first == last else f"one of steps {first:,} to {last:,}"

    def take(self, name: str, folder: Path | None) -> Run:
        run = Run(name, self.plan, Result("inconclusive", "", 0, 0.0, (0.0, 0.0)), UNKNOWN_PROVENANCE, {})
        course = None
        try:
            session = self.start()
            explainer = Explainer(session)
            course = Course(session, explainer.explain)
            result = conclude(*course.run())
            run = replace(run, result=self.noting_limit(result), samples=session.samples)
            run = replace(
                run, result=replace(run.result, findings=explainer.with_native_stacks(result.findings))
            )
            if self.plan.profile and folder:
                run = self.profiled(run, explainer, folder)
            self.description = session.inspector.describe()
            self.process.activity = lambda: "teardown"
            self.workload.stop()
        except LimitReached as limit:
            self.limit_reached = limit
            return self.cut_short(run, course, limit)
        except TargetError as error:
            error.samples = self.session.samples if self.session else {}
            raise
        warnings = tuple(RaisedWarning(*each) for each in self.description.warnings)
        return replace(run, result=replace(run.result, warnings=warnings))

    def noting_limit(self, result: Result) -> Result:
        assert self.session
        gained = max(self.session.gained("rss"), self.session.gained("live"))
        if result.verdict == "no-leak" or gained < self.session.limits.memory / 2:
            return result
        limit = f", when the run was stopped short of its memory limit of {size(self.process.memory_limit)}."
        return replace(result, reason=result.reason.removesuffix(".") + limit)

    def cut_short(self, run: Run, course: Course | None, limit: LimitReached) -> Run:
        """A program that had to be killed is never cleared, though it may already have shown a leak."""
        unfinished = Ruling("inconclusive", str(limit), f"If it only needs more, raise {limit.option}.")
        if run.result.verdict == "leak":
            return run
        if not course or not course.session.samples:
            return replace(run, result=replace(run.result, reason=str(limit), try_next=unfinished.try_next))
        reading = course.reading()
        ruling = judge(reading, "final")
        shown = ruling.verdict == "leak" and (
            limit.option == "--max-memory" or course.session.activity != "measuring"
        )
        shown = shown and bool(course.explanations or limit.option == "--max-memory")
        if shown and not course.explanations:
            advice = f"{limit} To find the holder, raise {limit.option} or run fewer steps."
            ruling = replace(ruling, try_next=advice)
        return replace(
            run, result=conclude(reading, ruling if shown else unfinished), samples=course.session.samples
        )

    def profiled(self, run: Run, explainer: Explainer, folder: Path) -> Run:
        session = explainer.session
        if not explainer.heaps and session.room() >= 3:
            steps = min(PROFILE_STEPS, PROFILE_SECONDS * 4 / session.step_seconds, session.room() / 3)
            explainer.compare(Request(math.ceil(steps), whole=True, descriptors=False))
        first = session.steps
        curve = self.profile(session, folder / CAPTURE)
        census = explainer.save(folder)
        return replace(
            run, curve=curve, curve_steps=session.steps - first, census=census, census_steps=explainer.steps
        )

    def profile(self, session: Session, capture: Path) -> Table:
        """The profiler's own bookkeeping grows, so it runs after the verdict's samples."""
        session.activity = "profiling"
        session.inspector.start_profile(capture)
        first, began, most = session.steps, session.seconds, session.room() / 2
        fewest = max(self.plan.min_steps, PROFILE_STEPS)
        longest = min(LONGEST_PROFILE_SECONDS, (self.process.deadline - time.monotonic()) / 3)
        while (done := session.steps - first) + 1 <= most and (seconds := session.seconds - began) < longest:
            if done >= fewest and seconds >= PROFILE_SECONDS:
                break
            batch = min(0.02 / session.step_seconds, max(most / 20, 1), most - done)
            session.run(max(self.plan.concurrency, int(batch)))
        return session.inspector.stop_profile()
