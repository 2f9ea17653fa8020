"""Shares a suite out among workers, and keeps the account of what was screened."""

import threading
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from leakbook.model.scan import Coverage, SetAside
from leakbook.scanning.worker import Listing

SHARES_PER_JOB, FEWEST_TO_SPLIT = 2, 8
"""A file stays whole, for its fixtures and its order, unless it is so large a part of the suite."""


def function_of(test: str) -> str:
    """Without its parameters, which may differ from one process to the next."""
    return test.partition("[")[0]


def file_of(test: str) -> str:
    return test.partition("::")[0]


def groups_of(tests: Sequence[str], jobs: int) -> dict[str, list[str]]:
    """What one worker takes at a time: a file, or a class or function of a large one."""
    sizes, groups = Counter(map(file_of, tests)), dict[str, list[str]]()
    largest = max(FEWEST_TO_SPLIT, len(tests) / jobs / SHARES_PER_JOB)
    for test in tests:
        depth = 2 if sizes[file_of(test)] > largest else 1
        groups.setdefault("::".join(function_of(test).split("::")[:depth]), []).append(test)
    return groups


class Shares:
    """Each worker collects the suite for itself, and takes the next group that no other has."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.listing = Listing([], [], [], [])
        self.taken: set[str] = set()
        self.only: Collection[str] | None = None
        self.set_aside: dict[str, SetAside] = {}
        self.screened: set[str] = set()
        self.first_failure = ""

    def take(self, listing: Listing, jobs: int) -> Iterator[list[str]]:
        self.listing = listing
        excluded = set(listing.excluded)
        self.set_aside |= dict.fromkeys(excluded, SetAside.EXCLUDED)
        wanted = [t for t in listing.tests if t not in excluded and (self.only is None or t in self.only)]
        for name, tests in groups_of(wanted, jobs).items():
            with self.lock:
                is_free = name not in self.taken
                self.taken.add(name)
            if is_free:
                yield tests

    def offer_failures_again(self) -> bool:
        """They may have failed only beside another worker, over a port, a file or a database."""
        failures = (SetAside.FAILED, SetAside.UNREPEATABLE)
        self.only = {test for test, why in self.set_aside.items() if why in failures}
        self.taken.clear()
        return bool(self.only)

    def coverage(self) -> Coverage:
        set_aside = {test: why for test, why in self.set_aside.items() if test not in self.screened}
        missing = len(self.listing.tests) - len(self.screened) - len(set_aside)
        others = [test for test in self.listing.tests if test not in self.screened and test not in set_aside]
        set_aside |= dict.fromkeys(others if missing > 0 else (), SetAside.UNREACHED)
        by_reason = {why: tuple(sorted(t for t in set_aside if set_aside[t] is why)) for why in SetAside}
        return Coverage(
            collected=len(self.listing.tests),
            screened=len(self.screened),
            set_aside={why: tests for why, tests in by_reason.items() if tests},
            broken=tuple(self.listing.broken),
        )
