"""Records one process until its time is up, within a budget. docs/watch.md gives the format."""

from __future__ import annotations

import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import CodeType
from typing import Any

from .. import linux
from ..heap import introspect as look
from ..holders.mentions import is_own, source_of
from . import readings
from .bursts import BURST_SECONDS, Burst, is_traced_by_another
from .census import Census, Tally
from .holders import Holder, home_files, shown_path
from .readings import pause
from .references import Shapes
from .routes import Finder, Path, Running
from .written import Vocabulary, lines_with, type_name, without_prose

FORMAT = 1
SAMPLE_SECONDS, SAMPLING_SHARE = 0.5, 0.005
"""Samples lie at least this far apart, and take at most this share of the time."""
MOST_SAMPLES = 600
"""They thin out as a recording goes on, so that each threefold of its length adds about so many."""
TURN_SECONDS, TURN_SHARE = 0.002, 0.3
"""A census works for so long at a time, and takes this share of the time while it lasts."""
FIRST_GAP, LONGEST_GAP = 4.0, 30.0
"""Seconds between censuses. The gap doubles from the one to the other."""
SURE_CENSUSES = 3
TRACING_SHARE = 0.7
"""Of the program's CPU time in a burst, about so much goes to the tracer."""
ALLOWED_SECONDS, ALLOWED_SHARE = 4.5, 0.005
"""What censuses may cost the program, and what bursts may: so much at first, and this share of the time."""
LEAST_ROOM = 100_000_000
"""Bytes under the memory limit. A census may take half of that."""
MOST_HOLDERS, MOST_TRACED, MOST_LARGEST, MOST_TYPES = 32, 8, 10, 40
LARGEST_FILE = 4_000_000
NEAREST_FRAMES = 6


class Stop(Exception):
    """Its argument says why."""


class Recorder:
    """Takes samples, a census now and then, and traces the holders that grew from one census to the next."""

    def __init__(self, file: str, is_wanted: Callable[[], bool]) -> None:
        self.file, self.is_wanted = file, is_wanted
        self.began = self.turn_began = self.asked = time.monotonic()
        self.running, self.shapes = Running(), Shapes()
        self.holders: dict[tuple[Path, str], Holder] = {}
        self.modules = self.numbers = self.written = self.censuses = 0
        self.tally: Tally | None = None
        self.next_sample = self.next_census = self.spent = self.tracing = self.census_cost = 0.0
        self.suspected: set[CodeType] = set()
        self.cited: dict[str, set[int]] = {}

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    @property
    def allowance(self) -> float:
        return ALLOWED_SECONDS + ALLOWED_SHARE * self.seconds

    @property
    def is_census_due(self) -> bool:
        is_affordable = self.censuses < SURE_CENSUSES or self.spent + self.census_cost <= self.allowance
        return self.seconds >= self.next_census and is_affordable

    def write(self, kind: str, record: object) -> None:
        """The file is not kept open, so that no fork inherits it."""
        line = json.dumps({kind: record}).encode() + b"\n"
        self.written += len(line)
        descriptor = os.open(self.file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, line)
        finally:
            os.close(descriptor)
        if self.written > LARGEST_FILE and kind != "end":
            raise Stop("size")

    def run(self) -> None:
        ending = "failure"
        try:
            self.write("process", describe_process())
            while True:
                self.take_turn()
        except Stop as stop:
            ending = stop.args[0]
        except Exception as error:  # its message may quote a value
            places = [
                f"{frame.f_code.co_name}:{line}" for frame, line in traceback.walk_tb(error.__traceback__)
            ]
            self.write("failure", [type(error).__name__, *places])
        finally:
            with suppress(OSError):
                self.write("end", ending)

    def take_turn(self) -> None:
        self.wait(0)
        if self.seconds >= self.next_sample:
            self.sample(None)
            self.describe_holders()
        elif self.is_census_due:
            self.take_census()
        elif (sought := self.sought()) and self.tracing < self.allowance:
            self.trace(sought)
        else:
            self.wait(min(self.next_sample - self.seconds, SAMPLE_SECONDS / 2))

    def wait(self, seconds: float) -> None:
        pause(max(seconds, 0))
        self.turn_began = time.monotonic()
        if self.turn_began - self.asked > SAMPLE_SECONDS / 4:
            self.asked = self.turn_began
            if not self.is_wanted():
                raise Stop("time")

    def rest(self) -> None:
        """Gives the program its turn, if ours is over."""
        if time.monotonic() - self.turn_began > TURN_SECONDS:
            self.wait(TURN_SECONDS * (1 / TURN_SHARE - 1))

    def rest_in_census(self) -> None:
        """The census's own memory would spoil the meters, but not the holders' lengths."""
        if self.holders and self.seconds >= self.next_sample:
            self.sample(readings.activity())
        self.rest()

    def finder(self) -> Finder:
        return Finder(self.running, self.shapes)

    def sample(self, activity: dict[str, float] | None) -> None:
        cost, row, finder = time.thread_time(), activity or readings.read(self.running), self.finder()
        row.update(seconds=round(self.seconds, 3), work=row["work"] - self.tracing, censuses=self.censuses)
        row["spent"] = time.thread_time() + self.tracing
        for holder in self.holders.values():
            with suppress(RuntimeError):  # another thread changed it in mid-reading
                if not holder.is_dormant and (length := holder.length(finder)) is not None:
                    row[f"holder:{holder.number}"] = length
        del finder
        self.write("sample", row)
        if not self.censuses and len(sys.modules) != self.modules and self.seconds < LONGEST_GAP:
            self.modules, self.next_census = (
                len(sys.modules),
                self.seconds + 1.5 * SAMPLE_SECONDS,
            )  # it is importing
        cost = time.thread_time() - cost
        if row.get("room", LEAST_ROOM) < LEAST_ROOM:
            raise Stop("memory")
        self.next_sample = self.seconds + max(
            SAMPLE_SECONDS, cost / SAMPLING_SHARE, self.seconds / MOST_SAMPLES
        )

    def describe_holders(self) -> None:
        """Each that has grown, and again when more is known of it."""
        for holder in self.holders.values():
            if holder.stores.recent and not holder.is_located:
                holder.stores.review(holder.traceable(self.finder()))
            state = holder.stack, self.censuses
            if holder.has_grown and state != holder.described:
                cost = time.thread_time()
                with suppress(RuntimeError):
                    if record := holder.describe(self.finder(), self.rest):
                        self.write_sources(record)
                        self.write("holder", record)
                        holder.described = state
                self.spent += time.thread_time() - cost

    def write_sources(self, holder: dict[str, Any]) -> None:
        """Those that show its storing line, its callers and whatever evicts from it."""
        stack = [*filter(None, [holder["method"]]), *holder["stack"]]
        others = [place for each in (stack[NEAREST_FRAMES:], *holder["threads"]) for place in each]
        places = [*stack[:NEAREST_FRAMES], *(place for place in others if is_own(place[1]))]
        wanted: dict[str, set[int]] = {
            file: set() for file in holder["homes"][:NEAREST_FRAMES] if is_own(file) or not stack
        }
        for place in places:
            wanted.setdefault(place[1], set()).update([place[2]] if place in stack else [])
        names = [
            label[1:].rpartition(" ")[2]
            for label in holder["path"]
            if label.startswith((".", "local ", "closure "))
        ]
        for file, lines in wanted.items() if names and not stack else ():  # one of these will be inferred
            lines.update(lines_with(source_of(file), names[-1]))
        for file in holder["mentions"]:
            wanted.setdefault(file, set())
        for file, lines in wanted.items():
            if (file not in self.cited or not lines <= self.cited[file]) and self.written < LARGEST_FILE / 2:
                self.cited.setdefault(file, set()).update(lines)
                self.write("source", {"path": file, "text": without_prose(source_of(file), self.cited[file])})
                self.rest()

    def take_census(self) -> None:
        cost, census = time.thread_time(), Census(self.running, self.rest_in_census)
        self.shapes = Shapes()  # it keeps the program's classes alive
        try:
            census.run()
            earlier, self.tally = self.tally, Tally(census.totals)
            if earlier:
                self.follow(census, earlier)
            self.write("census", self.summary(census))
            census.release()
        finally:
            census.pending.clear()
        self.censuses += 1
        self.census_cost = time.thread_time() - cost
        self.spent += self.census_cost
        self.next_census = self.seconds + min(FIRST_GAP * 2 ** min(self.censuses - 1, 8), LONGEST_GAP)

    def follow(self, census: Census, earlier: Tally) -> None:
        self.holders = {key: each for key, each in self.holders.items() if not each.is_dormant}
        for gain in census.gains(earlier):
            if len(self.holders) < MOST_HOLDERS and (gain.path, gain.type_name) not in self.holders:
                self.numbers += 1
                self.holders[gain.path, gain.type_name] = Holder(self.numbers, gain)

    def summary(self, census: Census) -> dict[str, Any]:
        types = sorted(census.types.items(), key=lambda pair: -pair[1][1])[:MOST_TYPES]
        largest = []
        for path, size in census.largest(MOST_LARGEST):
            finder = self.finder()
            if (levels := finder.levels(path))[-1]:
                shape = finder.shapes.of(example := levels[-1][0])
                labels = shown_path(path, levels, finder, Vocabulary(home_files(levels, finder)))
                entries = shape.length(example) if shape.length else 1
                largest.append(
                    {"path": labels, "type": type_name(shape), "entries": entries, "bytes": round(size)}
                )
            self.rest()
        return {
            "seconds": round(self.seconds, 3),
            "is_complete": census.is_complete,
            "types": [[type_name(census.shapes[each]), *map(round, counts)] for each, counts in types],
            "largest": largest,
        }

    def sought(self) -> list[Holder]:
        """The holders that are growing now, at a line that is not known yet."""
        growing = (each for each in self.holders.values() if each.has_grown and each.idle_samples < 10)
        return [each for each in growing if not each.is_located and each.is_traceable][:MOST_TRACED]

    def trace(self, sought: list[Holder]) -> None:
        traced = {each: [] if is_traced_by_another() else each.traceable(self.finder()) for each in sought}
        for holder in traced:
            holder.is_traceable = bool(traced[holder])
            holder.stores.review(traced[holder])  # an entry may have been in flight when the last burst ended
        if not any(traced.values()) or all(each.is_located for each in traced):
            return
        burst = Burst(traced, self.suspected)
        work = time.process_time()
        try:
            burst.start()
            pause(BURST_SECONDS)
        finally:
            burst.stop()
            traced.clear()
        cost = (time.process_time() - work) * TRACING_SHARE
        self.tracing += cost
        self.wait(cost)


def describe_process() -> dict[str, Any]:
    return {
        "format": FORMAT,
        "pid": os.getpid(),
        "began": time.time(),
        "age": linux.own_age() or 0,
        "meter": readings.heap().name or "pages",
        "language": "python",
        "runtime": f"{sys.implementation.name} {sys.version.split()[0]}",
        "roots": [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)],
        "standard_library": look.STANDARD_LIBRARY,
    }
