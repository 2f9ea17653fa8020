"""Screens one worker's share of a suite. It accuses nothing: it finds what is worth looping."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, groupby

from leakbook.analysis.leads import Lead
from leakbook.errors import LimitReached, TargetError
from leakbook.model import samples as column
from leakbook.model.contracts import Description
from leakbook.model.scan import SetAside
from leakbook.sampling.measurement import UNDESCRIBED
from leakbook.scanning.candidates import Candidate
from leakbook.scanning.held import HeldGrowth
from leakbook.scanning.shares import Shares, file_of
from leakbook.scanning.unheld import UnheldGrowth, meter_candidate
from leakbook.scanning.worker import Worker, WorkerLost

RISING_RUNS = 2
"""After a run that settles what the test before it left. A leak then has the three entries of a lead."""
MOST_FOLLOWED = 200
"""Holders. Each one's length is read after every test."""
MOST_LATE_LOSSES = 5
"""Each process that is lost after the first pass costs that pass again."""


class Screening:
    """Three passes in one process, which is started again if a test ends it.

    1. Each test runs once, which fills what is filled only once.
    2. Between two snapshots, each runs back to back for as long as a meter rises. The snapshots give holders.
    3. Each runs once more, and the holders' lengths say which tests feed them.

    What still rises once those holders are cut is left to `UnheldGrowth`.
    """

    def __init__(
        self, start: Callable[[], Worker], shares: Shares, jobs: int, report: Callable[[str], None]
    ) -> None:
        self.start, self.shares, self.jobs, self.report = start, shares, jobs, report
        self.tests: list[str] = []
        self.untried: deque[str] = deque()
        self.seconds: dict[str, float] = {}
        self.candidates: list[Candidate] = []
        self.description: Description = UNDESCRIBED
        self.is_warm = False

    def run(self) -> None:
        late_losses = 0
        while late_losses < MOST_LATE_LOSSES:
            self.worker, self.is_warm = self.start(), False
            try:
                return self.screen()
            except WorkerLost as lost:
                late_losses += self.is_warm
                self.set_aside(lost.test, lost.why)
                if lost.is_out_of_memory:
                    self.candidates.append(meter_candidate(lost.test, column.LIVE, name=lost.test))
            finally:
                self.seconds |= self.worker.seconds

    def set_aside(self, test: str, why: SetAside) -> None:
        self.shares.set_aside[test] = why
        with suppress(ValueError):
            self.tests.remove(test)

    def screen(self) -> None:
        self.warm_up()
        if not self.tests:
            return
        self.is_warm, worker = True, self.worker
        self.description = worker.inspector.describe()
        worker.inspector.settle()
        worker.inspector.start_comparison(whole=True, traced=False)
        rising = self.find_rising()
        leads = self.find_leads()
        feeders = self.find_feeders(leads) if leads else {}
        fed = [lead for lead in leads if feeders.get(lead.name)]
        self.report("finding the storing lines")
        located = HeldGrowth(worker, feeders, set(rising)).candidates(fed)
        self.report("looking for native growth")
        self.candidates += [*located, *UnheldGrowth(worker, rising, feeders).candidates()]
        self.shares.screened.update(self.tests)
        with suppress(TargetError, LimitReached):  # the cuts may have broken it
            worker.channel.call("finish")

    def warm_up(self) -> None:
        """A new process goes on from where the last was lost, and only then repeats what that one ran."""
        self.report("pass 1 of 3")
        earlier, groups = list(self.tests), self.shares.take(self.worker.listing, self.jobs)
        for group in chain([[]], groups):
            self.untried += group
            while self.untried:
                if (test := self.untried.popleft()) in self.worker.index and self.passes_first(test):
                    self.tests.append(test)
        for test in earlier:
            if test not in self.worker.index or not self.worker.passes(test):
                self.set_aside(test, SetAside.UNREPEATABLE)
        self.worker.end_pass()

    def passes_first(self, test: str) -> bool:
        run = self.worker.run(test)
        if run.outcome != "passed":
            self.set_aside(test, SetAside.SKIPPED if run.outcome == "skipped" else SetAside.FAILED)
            self.shares.first_failure = self.shares.first_failure or run.failure
        return run.outcome == "passed"

    def settling_between_files(self) -> Iterator[str]:
        """The tests. Otherwise each collection would read all that the pass has left."""
        for _, tests in groupby(list(self.tests), file_of):
            self.worker.inspector.settle()
            yield from tests

    def find_rising(self) -> dict[str, dict[str, float]]:
        self.report("pass 2 of 3")
        rising = {test: gains for test in self.settling_between_files() if (gains := self.gains_of(test))}
        self.worker.end_pass()
        return rising

    def passes_again(self, test: str) -> bool:
        if not (passed := self.worker.passes(test)):
            self.set_aside(test, SetAside.UNREPEATABLE)
        return passed

    def gains_of(self, test: str) -> dict[str, float]:
        """Of the meters that rose in each run."""
        if not self.passes_again(test):
            return {}
        readings = self.worker.read()
        for _ in range(RISING_RUNS):
            if not self.passes_again(test):
                return {}
            gains, readings = self.worker.rising(readings)
            if not gains:
                break
        return gains

    def find_leads(self) -> list[Lead]:
        """Those with a length. The others show as growth outside every holder."""
        from leakbook.analysis.heap.findings import find_leads

        self.report("comparing snapshots")
        pair = self.worker.inspector.stop_comparison()
        leads = (each for lead in find_leads(pair.before, pair.after, 1) for each in lead.with_inner())
        followed = list({each.name: each for each in leads if each.is_traceable}.values())[:MOST_FOLLOWED]
        self.worker.inspector.watch([lead.watch for lead in followed if lead.watch])
        lengths = self.worker.inspector.lengths()
        return [lead for lead in followed if lead.column in lengths]

    def find_feeders(self, leads: list[Lead]) -> dict[str, dict[str, float]]:
        """Of each holder that the pass leaves longer."""
        self.report("pass 3 of 3")
        inspector, feeders = self.worker.inspector, {lead.name: dict[str, float]() for lead in leads}
        first = before = self.worker.collected_lengths()
        for test in self.settling_between_files():
            self.worker.run(test)
            # A weak table lists garbage too.
            now = before if inspector.lengths() == before else self.worker.collected_lengths()
            for lead in leads if now != before else ():
                if (gain := now[lead.column] - before[lead.column]) > 0:
                    feeders[lead.name][test] = gain
            before = now
        self.worker.end_pass()
        last = self.worker.collected_lengths()
        return {lead.name: feeders[lead.name] for lead in leads if last[lead.column] > first[lead.column]}
