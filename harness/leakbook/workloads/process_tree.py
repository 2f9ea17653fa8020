"""A program's processes and worker threads, inspected as one."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from leakbook.model import samples as column
from leakbook.model.contracts import (
    Channel,
    Description,
    HolderReport,
    Host,
    Inspector,
    ProbeLost,
    SnapshotPair,
    StoreTrace,
    Survivor,
    Watch,
)
from leakbook.model.results import RESOURCES, Frame, Stack
from leakbook.model.samples import Table
from leakbook.process.machine import private_resident

IDLE_SHARE = 0.02
"""Of the most that any process gained. A traced snapshot of one that gained less would be wasted."""
LASTING_SECONDS, LASTING_SHARE = 1.0, 0.1
"""A process that has lived this long, or for this share of the run, is no errand of one step."""
CONNECTING_SECONDS = 0.4
"""How long the children that exist after the first step are given to connect."""
MOST_PROBED = 32
"""Each costs a collection at every sample. Further children are followed by their memory."""
SAMPLE_PATIENCE, SNAPSHOT_PATIENCE = 5.0, 120.0
"""A child that takes longer is blocked where its probe gets no turn, and is followed by its memory."""
RELATIVE = (*column.MEMORY_METERS, column.MAPPINGS, *RESOURCES)
"""Of a child, these count from when it was first read, so that its coming and going is no growth."""


@dataclass(eq=False)
class Member:
    channel: Channel
    inspector: Inspector
    is_child: bool
    """The run goes on without it."""
    first: dict[str, float] = field(default_factory=dict)
    last: dict[str, float] = field(default_factory=dict)

    def gained(self, *meters: str) -> float:
        return max(self.last.get(meter, 0) - self.first.get(meter, 0) for meter in meters)

    def sample(self) -> dict[str, float]:
        self.last = self.inspector.sample()
        self.first = self.first or self.last
        gains = {name: self.gained(name) for name in RELATIVE if self.is_child and name in self.last}
        return self.last | gains


class ProcessTree:
    """An `Inspector` over every process and worker thread of a program.

    Their readings add up, and their heaps hang from one root. The workload adds its main processes. Any other
    is taken on once it has lasted: through its probe if one answers, and otherwise by its resident memory.
    `scope` lists the processes that belong to the program.
    """

    def __init__(self, host: Host, scope: Callable[[], list[psutil.Process]]) -> None:
        self.host, self.scope = host, scope
        self.members: list[Member] = []
        self.compared: list[Member] = []
        self.waiting: list[Channel] = []
        self.first_seen: dict[Channel | psutil.Process, float] = {}
        self.first_resident: dict[psutil.Process, int] = {}
        self.began = time.monotonic()

    def add(self, channel: Channel, *, is_child: bool = False) -> None:
        self.members.append(Member(channel, self.host.inspect(channel), is_child))

    def ask[Answer](
        self,
        members: Iterable[Member],
        question: Callable[[Member], Answer],
        patience: float = SNAPSHOT_PATIENCE,
    ) -> dict[Member, Answer]:
        """A child that does not answer is let go."""
        answers = {}
        for member in [each for each in members if each in self.members]:
            member.channel.patience = patience if member.is_child else math.inf
            try:
                answers[member] = question(member)
            except ProbeLost:
                member.channel.close()
                self.members.remove(member)
        return answers

    def has_lasted(self, newcomer: Channel | psutil.Process) -> bool:
        now = time.monotonic()
        age = now - self.first_seen.setdefault(newcomer, now)
        return age > min(LASTING_SECONDS, LASTING_SHARE * (now - self.began))

    def adopt(self, running: Sequence[psutil.Process], *, at_once: bool = False) -> None:
        pids, channels, self.waiting = {each.pid for each in running}, self.waiting + self.host.arrivals(), []
        for channel in channels:
            if channel.pid not in pids or sum(each.is_child for each in self.members) >= MOST_PROBED:
                channel.close()
            elif channel.is_responsive() and (at_once or self.has_lasted(channel)):
                self.add(channel, is_child=True)
                self.ask(self.members[-1:], lambda member: member.inspector.settle())
            elif not channel.is_closed:
                self.waiting.append(channel)
        present = {*self.waiting, *running}
        self.first_seen = {each: since for each, since in self.first_seen.items() if each in present}

    def unprobed(self, running: Sequence[psutil.Process]) -> list[psutil.Process]:
        probed = {member.channel.pid for member in self.members}
        return [process for process in running if process.pid not in probed]

    def resident_gain(self, processes: Sequence[psutil.Process]) -> int:
        resident = {}
        for process in filter(self.has_lasted, processes):
            with suppress(psutil.Error):
                resident[process] = private_resident(process)
        self.first_resident = {each: self.first_resident.get(each, now) for each, now in resident.items()}
        return sum(resident.values()) - sum(self.first_resident.values())

    def sample(self) -> dict[str, float]:
        processes = self.scope()
        running = [process for process in processes if not is_zombie(process)]
        self.adopt(running)
        total = summed(self.ask(self.members, Member.sample, SAMPLE_PATIENCE).values())
        children = len(running) - sum(not member.is_child for member in self.members)
        unprobed = self.resident_gain(self.unprobed(running))
        others = max(children, len(self.waiting), sum(member.is_child for member in self.members))
        return total | {
            column.CHILDREN: unprobed,
            column.RSS: total[column.RSS] + unprobed,
            column.BACKGROUND: total[column.BACKGROUND] + others,
            "processes": max(children, 0),
            "zombies": len(processes) - len(running),
            "segments": self.host.count_segments({process.pid for process in processes}),
        }

    def read_briefly(self) -> dict[str, float]:
        return summed(self.ask(self.members, lambda member: member.inspector.read_briefly()).values())

    def lengths(self) -> dict[str, float]:
        return summed(self.ask(self.members, lambda member: member.inspector.lengths()).values())

    def settle(self) -> None:
        """A short run may be over before a worker has lasted, so those of the first step count at once."""
        self.ask(self.members, lambda member: member.inspector.settle())
        deadline = time.monotonic() + CONNECTING_SECONDS

        def all_connected(pause: float) -> bool:
            self.adopt(running := [each for each in self.scope() if not is_zombie(each)], at_once=True)
            if (self.waiting or self.unprobed(running)) and time.monotonic() < deadline:
                time.sleep(pause)
                return False
            return True

        self.host.wait(all_connected)
        self.began = time.monotonic()

    def freeze(self) -> None:
        self.ask(self.members, lambda member: member.inspector.freeze())

    def unsettle(self) -> None:
        self.ask(self.members, lambda member: member.inspector.unsettle())

    def growing(self) -> list[Member]:
        """The one that grew most comes first."""
        gains = {member: max(member.gained(column.LIVE, column.OUTSIDE), 0) for member in self.members}
        enough = IDLE_SHARE * max(gains.values())
        chosen = [each for each in self.members if gains[each] >= enough or each.gained(*RESOURCES) > 0]
        return sorted(chosen, key=lambda member: -gains[member])

    def start_rehearsal(self) -> bool:
        return any(self.ask(self.growing(), lambda member: member.inspector.start_rehearsal()).values())

    def start_comparison(self, *, whole: bool, traced: bool) -> None:
        self.compared = self.growing() if traced else list(self.members)
        self.ask(self.compared, lambda member: member.inspector.start_comparison(whole=whole, traced=traced))

    def stop_comparison(self) -> SnapshotPair:
        from leakbook.workloads.merging import merged

        pairs = self.ask(self.compared, lambda member: member.inspector.stop_comparison())
        if not pairs:  # the only one that grew has ended
            self.start_comparison(whole=False, traced=False)
            return self.stop_comparison()
        self.compared = list(pairs)
        befores, afters = [each.before for each in pairs.values()], [each.after for each in pairs.values()]
        return SnapshotPair(
            merged(befores),
            merged(afters),
            any(each.left_out for each in pairs.values()),
            any(each.left_out_packages for each in pairs.values()),
        )

    def watch(self, watches: Sequence[Watch]) -> None:
        from leakbook.workloads.merging import share_of

        shares = {
            member: [share_of(each, index) for each in watches] for index, member in enumerate(self.compared)
        }
        self.ask(self.compared, lambda member: member.inspector.watch(shares[member]))

    def start_store_trace(self, watches: Sequence[Watch], *, descriptors: bool) -> None:
        self.ask(
            self.compared, lambda member: member.inspector.start_store_trace(watches, descriptors=descriptors)
        )

    def fewest_stores(self) -> int | None:
        counts = self.ask(self.compared, lambda member: member.inspector.fewest_stores()).values()
        return min((count for count in counts if count is not None), default=None)

    def stop_store_trace(self) -> StoreTrace:
        holders: dict[str, HolderReport] = {}
        opened: Counter[Stack] = Counter()
        for trace in self.ask(self.compared, lambda member: member.inspector.stop_store_trace()).values():
            holders |= {name: joined(each, holders.get(name)) for name, each in trace.holders.items()}
            opened.update(dict(trace.opened))
        return StoreTrace(holders, opened.most_common())

    def move_clock(self, seconds: float, *, spares_later_timers: bool = False) -> None:
        self.ask(
            self.members,
            lambda member: member.inspector.move_clock(seconds, spares_later_timers=spares_later_timers),
        )

    def trim(self, names: Sequence[str]) -> None:
        self.ask(self.members, lambda member: member.inspector.trim(names))

    def mark(self, names: Sequence[str], labels: Sequence[str]) -> None:
        self.ask(self.members, lambda member: member.inspector.mark(names, labels))

    def gains(self) -> dict[str, float]:
        return summed(self.ask(self.members, lambda member: member.inspector.gains()).values())

    def cut(self, name: str) -> None:
        self.ask(self.members, lambda member: member.inspector.cut(name))

    def pretend_full(self, name: str, entries: int) -> None:
        self.ask(self.members, lambda member: member.inspector.pretend_full(name, entries))

    def stop_pretending(self) -> int:
        return sum(self.ask(self.members, lambda member: member.inspector.stop_pretending()).values())

    def native_stack(self, near: Stack, advance: Callable[[], None]) -> Stack:
        return self.stack_in_largest(lambda inspector: inspector.native_stack(near, advance)) or near

    def foreign_stack(self, advance: Callable[[], None]) -> Stack:
        return self.stack_in_largest(lambda inspector: inspector.foreign_stack(advance))

    def addon_stack(self, advance: Callable[[], None]) -> Stack:
        return self.stack_in_largest(lambda inspector: inspector.addon_stack(advance))

    def stack_in_largest(self, trace: Callable[[Inspector], Stack]) -> Stack:
        """In the process that grew most."""
        stacks = self.ask(self.growing()[:1], lambda member: trace(member.inspector))
        return next(iter(stacks.values()), ())

    def labelled_survivors(self, advance: Callable[[], None]) -> list[Survivor]:
        return self.members[0].inspector.labelled_survivors(advance)

    def find_assignment(self, name: str, near: Stack) -> Frame | None:
        lines = self.ask(self.compared, lambda member: member.inspector.find_assignment(name, near))
        return next(filter(None, lines.values()), None)

    def start_profile(self, capture: Path) -> None:
        self.profiled = self.growing()[:1]
        self.ask(self.profiled, lambda member: member.inspector.start_profile(capture))

    def mark_profile(self) -> None:
        self.ask(self.profiled, lambda member: member.inspector.mark_profile())

    def stop_profile(self) -> Table:
        return next(
            iter(self.ask(self.profiled, lambda member: member.inspector.stop_profile()).values()), {}
        )

    def describe(self) -> Description:
        return Description.of_all(
            list(self.ask(self.members, lambda member: member.inspector.describe()).values())
        )


def summed(readings: Iterable[dict[str, float]]) -> dict[str, float]:
    total: Counter[str] = Counter()
    for each in readings:
        total.update(each)
    return dict(total)


def is_zombie(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() == psutil.STATUS_ZOMBIE
    return False


def joined(one: HolderReport, other: HolderReport | None) -> HolderReport:
    """One holder, in two processes. They run the same code, so a bound that is read in one holds in both."""
    if other is None:
        return one
    containers, bounded = one.containers + other.containers, one if one.bound else other
    bound = bounded.bound
    return HolderReport(
        stack=one.stack or other.stack,
        entries=None if one.entries is None else one.entries + (other.entries or 0),
        containers=containers,
        is_same_length=one.is_same_length and other.is_same_length,
        bound=bound and replace(bound, entries=bound.entries * containers // bounded.containers),
        hints=one.hints or other.hints,
        is_cache=one.is_cache or other.is_cache,
        cached_method=one.cached_method or other.cached_method,
    )
