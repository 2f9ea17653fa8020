"""The numbers that only a watch's verdict depends on. docs/watch.md lists the same ones."""

BUSY_SHARE = 0.01
"""Of a core. A process that uses less is idle: an event loop that only ticks uses a few thousandths."""
LULL_SHARE = 0.1
"""Of its usual activity. A stretch with less, in which nothing grew, is a lull between bursts of traffic."""
DISTURBED_SHARE = 0.05
"""A stretch of which the recorder took more does not count toward slowing."""
FEWEST_SAMPLES, FEWEST_SECONDS = 8, 5.0
"""Of traffic, to judge a holder by."""
CLEAN_SECONDS = 10.0
"""Of traffic, for a clean verdict. Half of it must lie between two censuses."""
SETTLED_LEAK_SECONDS, SETTLED_CLEAN_SECONDS = 30.0, 90.0
"""A watch ends by itself after so much: past the usual warm-up, and past a job that runs once a minute."""
MANY_RESOURCES = 50
"""A pool may add a few dozen threads or connections as traffic needs them."""
SLOWING_RATIO = 0.85
"""The later half's rate against the earlier's. Traffic is too uneven to show a slighter fall."""
SIZE_ERROR = 0.5
"""How far the bytes of an entry, estimated from a sample, may be from the truth."""
FEWEST_COLLECTIONS = 3
"""Full ones. With fewer, what rises may be garbage that awaits the next."""
UNHELD_SECONDS, UNHELD_BYTES, UNHELD_PAGE_BYTES = 20.0, 16_000_000, 100_000_000
"""Growth with no holder must outlast a native cache. Pages rise further than the heap before they settle."""
CREEP_RATE, CREEP_OBJECTS = 2000, 500
"""Bytes a second between collections, and a steady gain of objects. The recorder itself adds less."""
NOISY_SHARE = 0.25
"""A heap that may have grown by this share of itself, unseen, is not cleared."""
COARSE_MULTIPLE = 2
"""A clean verdict takes so many times as long where part of the heap shows only by the page."""
