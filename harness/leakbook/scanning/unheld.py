"""The growth that no followed holder accounts for: native memory, resources, chains and fixtures."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import PurePath

from leakbook.analysis.mechanisms import with_mechanism
from leakbook.analysis.sites import fingerprint, with_callers, written_frames
from leakbook.errors import LimitReached, TargetError
from leakbook.model import samples as column
from leakbook.model.contracts import Survivor
from leakbook.model.results import RESOURCE_NOUNS, Finding, Stack
from leakbook.scanning.candidates import Candidate, merged
from leakbook.scanning.repeating import is_rising, repeated
from leakbook.scanning.shares import file_of, function_of
from leakbook.scanning.worker import Worker, WorkerLost

FURTHER_RUNS = 4
"""For a meter that no trace explains. Noise seldom rises this often in a row, after it has risen twice."""
SMALLEST_SITE_SHARE = 0.1
"""Of what a run leaves. A smaller line is most likely a part of the same objects."""
SITE_FRAMES = 2
"""A constructor's line is the same for every leak of that class, and its caller's seldom is."""
PASSES = 3
UNCOUNTED = "uncounted"


def unexplained(name: str, kept: str, stack: Stack = ()) -> Finding:
    finding = Finding(None, (), fingerprint(name), "", "", kept, 1, {}, allocated_at=stack)
    return with_callers(with_mechanism(finding, "unexplained"), written_frames(stack))


def meter_candidate(test: str, meter: str, gain: float = 0, name: str = "") -> Candidate:
    """With no line to go by, the tests of one file that raise one meter alike are taken for one cause."""
    name = name or f"{meter} by {int(gain).bit_length()} bits in {file_of(test)}"
    finding = unexplained(name, RESOURCE_NOUNS.get(meter, "memory"))
    feeders = {test: 0 if meter in RESOURCE_NOUNS else gain}
    return Candidate(name, finding, feeders, repeating=frozenset(feeders))


def site_of(stack: Stack, test: str) -> str:
    """Its innermost lines outside the test's file, or else the test's own."""
    written = written_frames(stack)
    others = [each for each in written if not PurePath(file_of(test)).match(each.file)]
    return " ".join(each.place for each in others[:SITE_FRAMES] or written[:1])


def largest_sites(survivors: Sequence[Survivor], test: str) -> Iterator[tuple[str, Stack, int, int]]:
    """Each site that allocated a fair share of them, with a stack, its bytes and its blocks."""
    stacks, sizes, blocks = dict[str, Stack](), Counter[str](), Counter[str]()
    for each in sorted(survivors, key=lambda each: -each.size):
        if site := site_of(each.stack, test):
            stacks.setdefault(site, each.stack)
            sizes[site] += each.size
            blocks[site] += each.blocks
    least = SMALLEST_SITE_SHARE * sizes.total()
    return ((site, stacks[site], size, blocks[site]) for site, size in sizes.items() if size >= least)


def site_candidate(
    site: str, stack: Stack, feeders: dict[str, float], *, is_guess: bool = False
) -> Candidate:
    finding = unexplained(site, "memory", stack)
    return Candidate(site, finding, feeders, stack, repeating=frozenset(feeders), is_guess=is_guess)


class UnheldGrowth:
    """Runs the tests that raised a meter, and cuts the followed holders after each.

    Three passes over each class or file are traced, while its fixtures stay up. In the first, the interpreter
    instruments its code. What the second allocates and the third leaves alive is growth, and its lines say
    which tests share a cause.
    Resources, and pages that no allocator accounts for, are read again instead.
    """

    def __init__(
        self,
        worker: Worker,
        rising: Mapping[str, Mapping[str, float]],
        feeders: Mapping[str, Mapping[str, float]],
    ) -> None:
        self.worker, self.rising = worker, rising
        self.holders = {test: [name for name in feeders if test in feeders[name]] for test in rising}
        self.repeated: dict[str, bool] = {}

    def candidates(self) -> list[Candidate]:
        try:
            by_line = list(filter(self.goes_on, merged(self.by_line())))
            return [
                *by_line,
                *self.by_meter({test for each in by_line if not each.is_guess for test in each.feeders}),
            ]
        except WorkerLost, TargetError, LimitReached:  # a cut may have done it
            self.worker.tick()
            return [
                meter_candidate(test, *each) for test in self.rising for each in self.rising[test].items()
            ]

    def is_traceable(self, test: str) -> bool:
        return self.worker.can_trace and not self.worker.is_slow(test)

    def run_and_cut(self, test: str, label: str | None = None) -> None:
        inspector = self.worker.inspector
        inspector.mark(self.holders[test], [])
        self.worker.run(test, label=label, is_traced=True)
        for name in self.holders[test]:
            inspector.cut(name)

    def by_meter(self, traced: Collection[str]) -> Iterator[Candidate]:
        """A trace misses malloc and mmap where they are called through a pointer, as by ctypes."""
        named: set[str] = set()
        for test, gains in self.rising.items():
            unseen = (
                column.OUTSIDE,
                column.MAPPED,
                column.MALLOC if self.is_traceable(test) else column.LIVE,
            )
            meters = gains.keys() & {*RESOURCE_NOUNS, *(() if test in traced else unseen)}
            for meter, gain in self.still_rising(test, meters).items() if meters else ():
                candidate = meter_candidate(test, meter, gain)
                is_settled = candidate.name in named or meter in RESOURCE_NOUNS or self.worker.is_slow(test)
                if is_settled or self.keeps_rising(test, meter):
                    named.add(candidate.name)
                    yield candidate

    def still_rising(self, test: str, meters: set[str]) -> dict[str, float]:
        self.worker.inspector.settle()
        self.run_and_cut(test)
        readings = {name: value for name, value in self.worker.read().items() if name in meters}
        for _ in range(FURTHER_RUNS):
            self.run_and_cut(test)
            gains, readings = self.worker.rising(readings)
            if not gains:
                break
        return gains

    def by_line(self) -> Iterator[Candidate]:
        traced = {column.LIVE, column.MALLOC, column.MAPPED}
        tests = (
            test for test, gains in self.rising.items() if traced & gains.keys() and self.is_traceable(test)
        )
        for _, neighbours in groupby(tests, lambda test: function_of(test).rpartition("::")[0]):
            yield from self.sites_of(list(neighbours))

    def sites_of(self, tests: Sequence[str]) -> Iterator[Candidate]:
        self.worker.inspector.settle()
        by_label = defaultdict(list)
        for each in self.worker.inspector.labelled_survivors(lambda: self.run_passes(tests)):
            by_label[each.label].append(each)
        for index, test in enumerate(tests):
            for site, stack, size, _ in largest_sites(by_label[str(index)], test):
                yield site_candidate(site, stack, {test: size})
        # Another thread's stack does not say which test it worked for, or in which pass.
        if threaded := self.worker.threaded.intersection(tests):
            for site, stack, size, blocks in largest_sites(by_label[None], tests[0]):
                if blocks >= PASSES:
                    yield site_candidate(
                        site, stack, dict.fromkeys(threaded, size / PASSES), is_guess=len(threaded) > 1
                    )

    def goes_on(self, candidate: Candidate) -> bool:
        """The test that left most is repeated for a moment, which spares a full loop of a mere cache."""
        test = max(candidate.feeders, key=candidate.feeders.__getitem__)
        if test not in self.repeated:
            self.repeated[test] = self.keeps_rising(test, column.LIVE, column.MAPPED)
        return self.repeated[test] or candidate.is_guess

    def keeps_rising(self, test: str, *meters: str) -> bool:
        def run() -> float:
            self.run_and_cut(test)
            readings = self.worker.read()
            return sum(readings[meter] for meter in meters)

        self.worker.inspector.settle()
        return is_rising(repeated(run))

    def run_passes(self, tests: Sequence[str]) -> None:
        for number in range(PASSES):
            for index, test in enumerate(tests):
                self.run_and_cut(test, str(index) if number == 1 else UNCOUNTED)
                self.worker.collect()  # or the next test's objects would reuse this one's blocks unseen
