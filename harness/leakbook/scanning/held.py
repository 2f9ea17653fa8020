"""The growth of the followed holders: a candidate for each line that stores into one."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched, pairwise

from leakbook.analysis.leads import Lead
from leakbook.analysis.sites import with_store, written_frames
from leakbook.model.contracts import HolderReport
from leakbook.model.results import Finding, Stack
from leakbook.scanning.candidates import Candidate
from leakbook.scanning.repeating import is_rising, repeated
from leakbook.scanning.shares import file_of, function_of
from leakbook.scanning.worker import Worker

TRACED_AT_ONCE = 16
"""As many as the probe's store tracer takes."""
SET_UPS = 2
"""One more entry may be for a module that the probe has imported meanwhile."""
MOST_TRACED_FEEDERS = 6
"""Of one holder. A registry of the runtime's may be filled by a test, and also by the project."""


def for_one_entry(finding: Finding) -> Finding:
    entries = max(finding.entries_per_step, 1)
    objects = {name: count / entries for name, count in finding.objects_per_step.items()}
    size = finding.bytes_per_step / entries
    return replace(finding, bytes_per_step=size, objects_per_step=objects, share=1.0)


def place_of(report: HolderReport) -> str:
    frames = (report.cached_method,) if report.cached_method else written_frames(report.stack)
    return frames[0].place if frames else ""


class HeldGrowth:
    def __init__(
        self, worker: Worker, feeders: Mapping[str, Mapping[str, float]], rising: Collection[str]
    ) -> None:
        self.worker, self.feeders, self.rising = worker, feeders, rising
        self.stores: dict[str, Counter[Stack]] = {}

    def candidates(self, leads: Sequence[Lead]) -> list[Candidate]:
        by_test: dict[str, list[Lead]] = {}
        for lead in leads:
            for test in self.examples(lead):
                by_test.setdefault(test, []).append(lead)
        reports = {test: self.trace(test, fed) for test, fed in by_test.items()}
        return [each for lead in leads for each in self.by_line(lead, reports)]

    def examples(self, lead: Lead) -> list[str]:
        """The cheapest feeder, then that of each other file, then that of each other function."""
        seconds = self.worker.seconds
        tests = sorted(self.feeders[lead.name], key=lambda test: (test not in self.rising, seconds[test]))
        groups: dict[str, str] = {}
        for group_of in (file_of, function_of):
            for test in tests:
                groups.setdefault(group_of(test), test)
        return list(dict.fromkeys(groups.values()))[:MOST_TRACED_FEEDERS]

    def trace(self, test: str, leads: Sequence[Lead]) -> dict[str, HolderReport]:
        worker, reports = self.worker, dict[str, HolderReport]()
        for batch in batched(leads, TRACED_AT_ONCE, strict=False):
            worker.end_pass()  # the store may be a fixture's
            worker.inspector.start_store_trace(
                [each.watch for each in batch if each.watch], descriptors=False
            )
            if not worker.is_slow(test):
                worker.run(test, is_traced=True)
            reports |= worker.inspector.stop_store_trace().holders
        return {name: self.of_this_run(name, report) for name, report in reports.items()}

    def of_this_run(self, name: str, report: HolderReport) -> HolderReport:
        """The probe goes on counting a holder's stores from one trace to the next."""
        earlier, self.stores[name] = self.stores.get(name, Counter()), Counter(dict(report.stores))
        new = (self.stores[name] - earlier).most_common()
        return replace(report, stack=new[0][0] if new else (), stores=tuple(new)) if report.stores else report

    def by_line(self, lead: Lead, reports: Mapping[str, Mapping[str, HolderReport]]) -> Iterator[Candidate]:
        """The feeders that were not traced, or showed no line, go with the first line."""
        traced = {test: reports[test].get(lead.name, HolderReport()) for test in self.examples(lead)}
        places = {test: place for test, report in traced.items() if (place := place_of(report))}
        bound = next((each.bound for each in traced.values() if each.bound), None)
        first = next(iter(places.values()), "")
        for place in dict.fromkeys([first, *places.values()]):
            feeders = {
                t: gain for t, gain in self.feeders[lead.name].items() if places.get(t, first) == place
            }
            test = next(each for each in traced if places.get(each, "") == place)
            report, lengths = traced[test], self.lengths_in_a_loop(test, lead)
            is_fixtures = len(set(lengths)) == 1 and not bound and self.grows_with_each_set_up(test, lead)
            if is_rising(lengths) or bound or is_fixtures:
                yield Candidate(
                    name=f"{lead.name} {place}",
                    finding=with_store(for_one_entry(lead.finding), report),
                    feeders=feeders,
                    stack=(*filter(None, [report.cached_method]), *report.stack),
                    has_holder=True,
                    bound=bound,
                    repeating=frozenset(
                        {test, *filter(self.rising.__contains__, feeders)} if is_rising(lengths) else ()
                    ),
                    traced=test,
                )

    def grows_with_each_set_up(self, test: str, lead: Lead) -> bool:
        lengths = [self.worker.collected_lengths()[lead.column]]
        for _ in range(SET_UPS):
            self.worker.end_pass()
            self.worker.run(test)
            lengths.append(self.worker.collected_lengths()[lead.column])
        return all(later > earlier for earlier, later in pairwise(lengths))

    def lengths_in_a_loop(self, test: str, lead: Lead) -> list[float]:
        def read() -> float:
            self.worker.run(test)
            return self.worker.collected_lengths()[lead.column]

        return repeated(read)
