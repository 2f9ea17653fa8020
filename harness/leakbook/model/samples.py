"""The columns of a run's samples. Each row is read after a batch of steps and a collection."""

Table = dict[str, list[float]]
"""Columns by name, as `pandas.DataFrame` takes them."""

STEP, SECONDS = "step", "seconds"
QUIET_SECONDS, QUIET_STEP_SECONDS = "quiet seconds", "quiet step seconds"
"""The time spent on steps and samples, and on steps alone, less what was lost to other work."""

LIVE = "live"
"""Bytes in use, by the allocator's own exact count."""
MALLOC = "malloc"
"""The part of them that is no small object of the runtime's. Only a scan reads it."""
RSS = "rss"
MAPPED, OUTSIDE = "mapped", "outside"
"""Accessible address space, and resident pages, that the allocator does not account for."""
CHILDREN = "children"
"""Resident pages gained by the processes that no probe is in."""
PAGE_METERS = (MAPPED, OUTSIDE, CHILDREN)
MEMORY_METERS = (LIVE, RSS, *PAGE_METERS)
UNTOUCHED = "untouched"
"""Bytes that the allocator has given out and nothing has written to. Writing to them raises OUTSIDE."""
COARSE_METER = "coarse meter"
"""Above 0 where no meter reads malloc, so that native memory shows only by the page."""
LATE_METER = "late meter"
"""Above 0 where the meter does not see older objects go, so that replacing them looks like growth."""
MAPPINGS = "mappings"
COLLECTED = "collected"
COLLECTOR_OFF = "collector off"
BACKGROUND = "background"
"""How many threads, tasks, timers and children the program has besides its steps."""
ABANDONED = "abandoned"
"""The tasks or timers so far that were still waiting when a test's event loop was closed."""

GAUGE = "gauge:"
HOLDER = "holder:"
