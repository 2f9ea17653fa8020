"""Count one request from a new visitor against an in-memory rate limit."""

import itertools
import time

from limits import parse, storage, strategies

visitors = itertools.count()
RULE = parse("5/second")


def setup():
    return strategies.MovingWindowRateLimiter(storage.MemoryStorage())


def step(limiter):
    assert limiter.hit(RULE, f"visitor-{next(visitors)}")
    time.sleep(0.001)
