"""Lets a server's requests through one at a time, and reads what grows before and after each."""

import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import leakbook.probe
from leakbook.analysis.leads import Lead
from leakbook.analysis.routes.feeders import ENOUGH_VISITS, Tally, Window
from leakbook.analysis.routes.table import SOLE_SHARE, WHOLE_HEAP, Traced, with_routes
from leakbook.analysis.routes.templates import RouteNames
from leakbook.analysis.verdict.attribution import Status, bytes_of
from leakbook.analysis.verdict.evidence import Evidence
from leakbook.analysis.verdict.rule import judge
from leakbook.environments.cache import cache_root
from leakbook.errors import TargetError
from leakbook.model import samples as column
from leakbook.model.contracts import Workload
from leakbook.model.results import Result
from leakbook.model.routes import RequestLine
from leakbook.sampling.session import Session
from leakbook.workloads.routes.relayed import Relayed
from leakbook.workloads.server import Server

LONGEST_SECONDS = 25.0
"""For all of it. Enough for five visits to each of a hundred routes."""
FRUITLESS_SHARE = 0.5
"""Of that time. After it, a series that no route is seen to feed is given up."""
AFTERMATHS = (0.0, 0.1)
"""The seconds after an answer that still count as its request. The second is for work that is put off."""
PAUSE_MULTIPLE = 4
"""A pause lasts up to so many times a request. Its length is random, so late work falls in it too."""
LAST_PAUSE_SECONDS = 0.3
"""For what the last requests keep only for a moment."""
BATCH_SHARE = 0.5
"""Of the time that is left. A batch that outlasts it counts for nothing."""
INSTALLED = {"site-packages", "dist-packages", "node_modules"}
LONGEST_SOURCE = 2_000_000


def own_files(files: Sequence[Path]) -> Iterator[Path]:
    ours = (Path(leakbook.probe.__file__).parent, cache_root() / "memray")
    for file in files:
        is_machinery = "/lib/python3" in str(file) or any(map(file.is_relative_to, ours))
        if not is_machinery and INSTALLED.isdisjoint(file.parts):
            yield file


def route_names(templates: Sequence[str], files: Sequence[Path], folder: Path) -> RouteNames:
    own, sources = list(own_files(files)), []
    for file in own:
        with suppress(OSError):
            if file.stat().st_size < LONGEST_SOURCE:
                sources.append(file.read_text("utf-8", "replace"))
    inside = (file.relative_to(folder).as_posix() for file in own if file.is_relative_to(folder))
    return RouteNames(templates, sources, inside)


class Reader:
    """Takes the windows of one batch, as the turnstile's observer."""

    def __init__(self, trial: RouteTrial, session: Session, meters: Sequence[str], aftermath: float) -> None:
        self.server, self.names, self.series = trial.server, trial.names, set(trial.series.values())
        self.inspector, self.meters, self.aftermath = session.inspector, meters, aftermath
        self.needs_samples = any(not each.startswith(column.HOLDER) for each in self.series)
        self.chance = random.Random(0)
        self.durations: dict[str | None, float] = {}
        self.windows: list[Window] = []
        self.last = self.sample()
        self.deadline = self.began = 0.0
        self.is_cut_short = False

    def sample(self) -> dict[str, float]:
        readings = self.inspector.sample()
        return readings | {WHOLE_HEAP: sum(readings[each] for each in self.meters)}

    def close_window(self, route: str | None) -> None:
        """A length is cheap to read. One that changed is read again after a collection, without garbage."""
        self.server.come_to_rest()
        now = self.sample() if self.needs_samples else self.inspector.lengths()
        if not self.needs_samples and any(now.get(each) != self.last.get(each) for each in self.series):
            now = self.sample()
        changes = {each: now[each] - self.last[each] for each in self.series & now.keys() & self.last.keys()}
        self.windows.append(Window(route, changes))
        self.last = now

    def before(self, request: RequestLine) -> bool:
        if time.monotonic() > self.deadline:
            self.is_cut_short = True
            return False
        usual = max(self.durations.get(self.names.name(request), 0), self.durations.get(None, 0))
        self.server.sleep(self.chance.uniform(0, PAUSE_MULTIPLE * usual))
        self.close_window(None)
        self.began = time.monotonic()
        return True

    def after(self, request: RequestLine | None) -> None:
        route = request and self.names.name(request)
        self.server.sleep(self.aftermath)
        self.close_window(route)
        if route:
            self.durations[route] = self.durations[None] = time.monotonic() - self.began


class RouteTrial:
    """Says which routes the run covered and, if it is `run`, which of them feed each lead."""

    def __init__(self, server: Server, load: Relayed, files: Sequence[Path]) -> None:
        self.server, self.load = server, load
        self.names = route_names(load.templates, files, server.host.environment.cwd)
        self.answers: Counter[tuple[str, int]] = Counter()
        self.count_answers()
        self.routes = {name for name, _ in self.answers}
        self.series: dict[str, str] = {}
        self.traced: dict[str, Traced] = {}
        self.visits: Counter[str | None] = Counter()

    def count_answers(self) -> None:
        for (request, status), count in self.load.relay.take_answers().items():
            self.answers[self.names.name(request), status] += count

    def run(self, session: Session, evidence: Evidence) -> None:
        """A client that fails, as by a timeout of its own, leaves the findings as they are."""
        seen = evidence.attribution
        leads = [each for each in seen.leads(Status.GROWING, Status.INFERRED) if each.name not in self.traced]
        self.series = series_of([each for each in leads if not each.finding.bytes_per_second], evidence)
        if not self.series or len(self.routes) + len(self.load.left_out) < 2:
            return
        session.activity = "telling the routes apart"
        covered = {lead.name: lead.watched_share for lead in leads}
        for aftermath in AFTERMATHS:
            windows: list[Window] = []
            with suppress(TargetError):
                reader = Reader(self, session, (column.LIVE, *seen.counted_pages), aftermath)
                self.take_windows(session, reader, windows)
            self.visits.update(each.route for each in windows)
            tallies = self.tallies(windows)
            self.traced |= {
                name: Traced(each.feeders(), covered.get(name, 1)) for name, each in tallies.items()
            }
            self.series = {name: self.series[name] for name, each in tallies.items() if each.is_late}
            if not self.series:
                return

    def tallies(self, windows: Sequence[Window]) -> dict[str, Tally]:
        return {name: Tally(windows, each, is_noisy=each == WHOLE_HEAP) for name, each in self.series.items()}

    def take_windows(self, session: Session, reader: Reader, windows: list[Window]) -> None:
        """Whole batches only. In a part of one, a route may have added what a later request would remove."""
        began, seconds = time.monotonic(), min(LONGEST_SECONDS, session.seconds_left / 3)
        reader.deadline, first, most = began + seconds, session.steps, session.room() / 3
        steps = session.workload.smallest_batch
        while steps >= session.workload.smallest_batch and session.steps + steps - first <= most:
            with self.load.relay.one_at_a_time(reader):
                session.run(steps)
            if reader.is_cut_short:
                return
            windows[:] = reader.windows
            done, spent = session.steps - first, time.monotonic() - began
            if self.is_enough(windows, is_overdue=spent > FRUITLESS_SHARE * seconds):
                break
            steps = int(min(done, BATCH_SHARE * (seconds - spent) * done / spent, most - done))
        self.server.sleep(LAST_PAUSE_SECONDS)
        reader.close_window(None)
        windows[:] = reader.windows

    def is_enough(self, windows: Sequence[Window], *, is_overdue: bool) -> bool:
        visits = Counter(each.route for each in windows)
        has_covered = is_overdue or all(visits[each] >= ENOUGH_VISITS for each in self.routes)
        return all(
            each.is_late or (has_covered and each.is_settled) or (is_overdue and each.total <= 0)
            for each in self.tallies(windows).values()
        )

    def applied(self, result: Result) -> Result:
        self.count_answers()
        return with_routes(result, self.answers, self.load.left_out, self.traced, self.visits)


def route_trial(workload: Workload, files: Sequence[Path]) -> RouteTrial | None:
    if isinstance(workload, Server) and isinstance(workload.load, Relayed):
        return RouteTrial(workload, workload.load, files)
    return None


def series_of(leads: Sequence[Lead], evidence: Evidence) -> dict[str, str]:
    """By the name of a lead, the series that follows it and nothing else."""
    seen = evidence.attribution
    resources = Counter(lead.resource for lead in seen.given_leads)
    followed = [
        lead
        for lead in leads
        if (resources[lead.resource] == 1 if lead.resource else lead.entries is not None)
    ]
    series = {lead.name: lead.column for lead in followed}
    is_mostly_unfollowed = bytes_of(followed) <= (1 - SOLE_SHARE) * seen.memory.slope
    # A cache that fills would be counted with the leak, and its route blamed.
    if seen.memory.rising and is_mostly_unfollowed and not seen.excused and judge(evidence).verdict == "leak":
        series[WHOLE_HEAP] = WHOLE_HEAP
    return series
