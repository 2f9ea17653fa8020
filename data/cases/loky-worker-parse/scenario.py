"""Hand one batch of XML messages to a long-lived pool worker."""

import itertools

from loky import get_reusable_executor

batches = itertools.count()


def setup():
    def count_events(batch):
        from lxml import etree

        names = "".join(f"<via-{batch:09d}-{each}/>" for each in range(20))
        return len(etree.fromstring(f"<events>{names}</events>"))

    return get_reusable_executor(max_workers=1, timeout=600), count_events


def step(state):
    pool, job = state
    assert pool.submit(job, next(batches)).result() == 20


def teardown(state):
    state[0].shutdown()
