"""Check whether a file name belongs to the current job."""

import fnmatch
import itertools

jobs = itertools.count(1_000_000)


def step():
    job = next(jobs)
    assert fnmatch.fnmatchcase(f"{job}.log", f"{job}.*")
