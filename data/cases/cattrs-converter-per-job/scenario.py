"""Make a converter for one job, and load one record with it."""

import attrs
import cattrs


@attrs.define
class Job:
    name: str
    retries: int


def step():
    cattrs.GenConverter().structure({"name": "nightly", "retries": 3}, Job)
