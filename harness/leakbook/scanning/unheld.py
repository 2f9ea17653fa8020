"""The growth that no followed holder accounts for: native memory, resources, chains and fixtures."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from leakbook.analysis.heap.mechanisms import with_mechanism
from leakbook.analysis.sites import fingerprint, with_callers, written_frames
from leakbook.errors import LimitReached, TargetError
from leakbook.model import samples as column
from leakbook.model.contracts import Survivor
from leakbook.model.results import RESOURCE_NOUNS, Finding, Stack
from leakbook.scanning.candidates import Candidate, merged
from leakbook.scanning.repeating import is_rising, repeated
from leakbook.scanning.shares import file_of
from leakbook.scanning.worker import Worker, WorkerLost

FURTHER_RUNS = 4
"""For a meter that no trace explains. Noise seldom rises this often in a row, after it has risen twice."""
SMALLEST_SITE_SHARE = 0.1
"""Of what a run leaves. A smaller line is most likely a part of the same objects."""
FEWEST_TRACED_RUNS, TRACED_SECONDS = 40, 0.5
"""Later passes go on for so many runs, if time allows, to push out what a small cache keeps."""
UNCOUNTED = "uncounted"


def unexplained(name: str, kept: str, stack: Stack = ()) -> Finding:
    finding = Finding(None, (), fingerprint(name), "", "", kept, 1, {}, allocated_at=stack)
    return with_callers(with_mechanism(finding, "unexplained"), written_frames(stack))


def meter_candidate(test: str, meter: str, gain: float = 0, name: str = "") -> Candidate:
    """With no line to go by, the tests of one file that raise one meter are taken for one cause."""
    name = name or f"{meter} in {file_of(test)}"
    finding = unexplained(name, RESOURCE_NOUNS.get(meter, "memory"))
    feeders = {test: 0 if meter in RESOURCE_NOUNS else gain}
    return Candidate(name, finding, feeders, repeating=frozenset(feeders))


def largest_sites(survivors: Sequence[Survivor]) -> Iterator[tuple[Stack, int, int]]:
    """The stack, the bytes and the blocks of each written line that allocated a fair share of them."""
    stacks, sizes, blocks = dict[str, Stack](), Counter[str](), Counter[str]()
    for each in sorted(survivors, key=lambda each: -each.size):
        if written := written_frames(each.stack):
            stacks.setdefault(place := written[0].place, each.stack)
            sizes[place] += each.size
            blocks[place] += each.blocks
    least = SMALLEST_SITE_SHARE * sizes.total()
    return ((stacks[place], size, blocks[place]) for place, size in sizes.items() if size >= least)


class UnheldGrowth:
    """Runs the tests that raised a meter, and cuts the followed holders after each.

    Three passes or more are traced. In the first, the interpreter instruments its code. What the second
    allocates and the rest leave alive is growth, and its lines say which tests share a cause.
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
        self.threaded: set[str] = set()
        self.repeated: dict[str, bool] = {}
        self.passes = 0

    def candidates(self) -> list[Candidate]:
        try:
            by_line = list(filter(self.goes_on, merged(self.by_line())))
            return [*by_line, *self.by_meter({test for each in by_line for test in each.feeders})]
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
        if self.worker.run(test, label=label, is_traced=True).used_threads:
            self.threaded.add(test)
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
        tests = [
            test
            for test, gains in self.rising.items()
            if {column.LIVE, column.MALLOC, column.MAPPED} & gains.keys()
        ]
        if not (tests := list(filter(self.is_traceable, tests))):
            return
        self.worker.inspector.settle()
        by_label = defaultdict(list)
        for each in self.worker.inspector.labelled_survivors(lambda: self.run_passes(tests)):
            by_label[each.label].append(each)
        for index, test in enumerate(tests):
            for stack, size, _ in largest_sites(by_label[str(index)]):
                yield self.site_candidate(stack, {test: size})
        # Another thread's stack does not say which test it worked for, or in which pass.
        for stack, size, blocks in largest_sites(by_label[None]) if self.threaded else ():
            if blocks >= self.passes:
                feeders = dict.fromkeys(self.threaded, size / self.passes / len(self.threaded))
                yield self.site_candidate(stack, feeders, is_guess=True)

    def goes_on(self, candidate: Candidate) -> bool:
        """The test that left most is repeated for a moment, which spares a full loop of a mere cache."""
        test = max(candidate.feeders, key=candidate.feeders.__getitem__)
        if test not in self.repeated:
            self.repeated[test] = self.keeps_rising(test, column.LIVE, column.MAPPED)
        return self.repeated[test] or candidate.is_guess

    def keeps_rising(self, test: str, *meters: str) -> bool:
        def run() -> dict[str, float]:
            self.run_and_cut(test)
            readings = self.worker.read()
            return {test: sum(readings[meter] for meter in meters)}

        self.worker.inspector.settle()
        return is_rising(repeated(run)[test])

    def run_passes(self, tests: Sequence[str]) -> None:
        seconds = sum(self.worker.seconds[test] for test in tests)
        self.passes = 2 + max(1, int(min(FEWEST_TRACED_RUNS / len(tests), TRACED_SECONDS / seconds)))
        for number in range(self.passes):
            for index, test in enumerate(tests):
                self.run_and_cut(test, str(index) if number == 1 else UNCOUNTED)
                self.worker.collect()  # or the next test's objects would reuse this one's blocks unseen

    def site_candidate(self, stack: Stack, feeders: dict[str, float], *, is_guess: bool = False) -> Candidate:
        name = written_frames(stack)[0].place
        finding = unexplained(name, "memory", stack)
        return Candidate(name, finding, feeders, stack, repeating=frozenset(feeders), is_guess=is_guess)
