"""Every number that a verdict depends on, with its reason. docs/verdict.md lists the same ones."""

# Fitting a trend

WARM_UP_SHARE = 0.4
"""Of the steps. Under a half, so that a table that doubles must grow at least once in the rest."""
BLOCKS = 8
"""Enough floors to fit a line through, and few enough that each block holds a sawtooth's low point."""
FEWEST_POINTS = 4
"""With fewer, a line has next to no residual to judge it by."""
CONFIDENCE = 0.999
"""Of the slope's interval. A run looks at its samples dozens of times."""
FEWEST_CLIMBS = 3
"""Blocks that end higher, with none lower. One or two may be one-offs."""
SLOWING_RATIO = 0.8
"""The later rate against the earlier. A table's resizing moves a steady rate by less."""
SLIGHT_SLOWING = 0.02
"""A rate that falls this much in a straight line is also slowing, as when keys begin to repeat."""
STOPPED_SHORTFALL, NOISE_MULTIPLE = 0.04, 3
"""A series that ends this share below its own line, beyond three times its usual dip, has just stopped."""
DOUBLINGS = 4
"""How many stretches, each two or four times the last, must gain in proportion to make a staircase."""
PROPORTION = (0.58, 1.6)
"""The powers of that factor between which a stretch's gain is in proportion. Tables resize out of step."""
STAIR_DIP = 4096
"""A staircase never falls by more than a page."""
STAIR_SHARE, LONGEST_FLAT = 0.1, 1.1
"""A stair is a tenth of all growth so far. The last flat may be a tenth longer than the others."""

# Reading the meters

STILL_BYTES = 64
"""Floors that stay this close hide no leaked object, however rare, so no snapshot is needed."""
CREEP_BYTES = 4096
"""A gain of a page keeps a run going, whatever its rate."""
PAGE_CREEP_BYTES = 128_000
"""The same for a meter that counts pages, if it rises steadily."""
PAGE_NOISE_BYTES = 1 << 20
"""Resident memory wanders by this much as pages are touched and returned. Any more has to be explained."""
FINAL_PAGE_NOISE = 2
"""Once no more steps can be had, a jump that is no steady rise may be this many times that noise."""
TOLERANCE, FINAL_TOLERANCE = 4.0, 16.0
"""Bytes a step that noise may hide, and the same once no more steps can be had. An object takes 24."""
ONE_OFF_BYTES = 2048
"""A short run may gain this much once, as the interpreter specialises its code."""
NEGLIGIBLE_RATE = 2.0
"""Bytes a step. At the end of a run, slower creep with no holder is the allocator's rounding."""
SMALLEST_UNEXPLAINED_RATE = 6.0
"""Bytes a step. The least that can leak every step is a pointer, of 8."""
STRAIGHT, EXACT = 1 / 3, 0.9
"""The interval's low end against the slope: for growth to be no drift, and for a smaller rate to count."""

# Following a holder

FEWEST_ENTRIES = 3
"""Less may be a one-off, or the object in hand."""
PASSING_SHARE = 0.05
"""Of the judged rise. While holders that have stopped gave more, a leak's run goes on, for its true rate."""
OUTLIVED = 3
"""A pool may recycle its workers. A new one's holder counts once the run is this many times as long."""
SURE_ENTRIES = 8
"""A holder or resource must gain this many to be a leak. A pool may add a few as they are needed."""
MANY_ENTRIES = 100
"""From this many on, a rate is exact enough to show whether it falls."""
EXPECTED_ENTRIES = 6
"""A holder has stopped only once its first rate would have given it this many more."""
FADED_RATIO = 1 / 3
"""A holder that now gains less than this share of its first rate was filling."""
SPENT_RATE = 1 / 10_000
"""Entries a step. One that was filling has stopped at half the rate of the rarest leak that is looked for."""
HISTORY_RATIO = 3
"""A steady leak holds what its rate gives over the whole run, to within this factor."""
OVER_BOUND = 1.25
"""A container this far past its bound has none. Eviction may come after the store, or in batches."""
PAST_THE_BOUND = 1.6
"""A cache that can be filled is run this many times as long, to see that it does stop."""
SAWTOOTH_SHARE = 0.1
"""A bounded container whose floors differ by this share of its bound is still moving."""

# Sharing growth out among holders

ESTIMATE_ERROR = 0.15
"""How far a holder's bytes may be from the truth. A table's own size is estimated."""
SMALLEST_SHARE, SMALLEST_UNHELD_SHARE = 0.01, 0.05
"""Of the growth. An unconfirmed finding below this is noise. With no holder, it may be another's error."""
SUPPORT = 0.3
"""The share of its bytes that must be left unexplained, for an unconfirmed finding to count."""
SOLE_SUPPORT = 0.8
"""The share of all growth that must be left, for one or two blocks to be taken for it."""
MOST = 0.5
"""What "most of" means: of the growth, of the steps, of the gain."""
CHAIN_EXCESS = 4
"""A chain counts unless it claims this many times the growth that there is."""

# Enough evidence for a clean verdict

FEWEST_CLEAN_STEPS = 20
"""Fewer never clear a program."""
CLEAN_STEPS = 20_000
"""The judged part then holds two turns of a leak that comes once in 5,000 steps."""
COARSE_STEPS = 100_000
"""Where malloc shows only by the page: the smallest block, leaked in each, then outweighs that noise."""
CLEAN_SECONDS, BACKGROUND_SECONDS = 6.5, 10.0
"""Past a leak that starts at 5 s; and longer where the program has threads, tasks or timers of its own."""
JUDGED_SHARE = 0.55
"""Of those steps and seconds, the share that must come after the warm-up and the last snapshot."""
LATEST_START = 0.7
"""A cache that filled later than this share of the run has left too little to judge by."""
SURVEY_STEPS, SURVEY_SECONDS = 20_000, 4.0
"""Between two snapshots that look for a rare leak beneath noise: four turns at 5,000 steps or 1 s."""

# Enough evidence for a leak

LEAK_STEPS, LEAK_SECONDS = 3000, 9.0
"""Past most warm-ups and small caches that declare nothing."""
CHEAP_STEPS, CHEAP_SECONDS = 500_000, 2.5
"""Few such caches are larger."""
LARGE_BYTES = 200_000_000
"""Nor do they often hold more."""
SLOW_SECONDS = 30.0
"""However slow the steps are."""
UNHELD_BYTES, UNHELD_STEPS = 4_000_000, 100_000
"""With no holder to read, growth must also outlast a native cache. A database's page cache has 2 MB."""

# Time

DEFAULT_SECONDS = 60.0
"""What a run is planned for. Of any --max-seconds beyond it, EXTRA_SHARE is added to each time above."""
EXTRA_SHARE = 0.5
SAMPLING_SHARE = 0.65
"""Of the time limit. The rest is for snapshots and experiments."""
BUSY_PATIENCE = 3.0
"""By default, a run on a busy machine may take this many times as long."""
BUSY_SHARE = 0.6
"""A program that got less than this share of its time was cut short by other work."""

# Experiments

FALLEN_SHARE = 0.2
"""A holder that loses this share of its entries when the clock moves has an expiry."""
EMPTIED_SHARE = 0.9
"""The expiry is how far the clock had moved when this share of that fall was over."""
CLOCK_RATE_SHARE = 0.4
"""Growth follows the clock if a pause in the steps still sees this share of it."""

# Whole commands, which have only RSS to go by

JUDGED_FROM, JUDGED_UNTIL = 0.45, 0.9
"""Shares of a run. Before, it warms up; after, it shuts down."""
SHORTEST_COMMAND_SECONDS = 0.6
"""A shorter run gives too few samples."""
LEVEL_BYTES, LEVEL_SHARE = 500_000, 0.01
"""RSS that gains less than either is level."""
RISING_BYTES, RISING_SHARE = 2_000_000, 0.04
"""RSS must gain more than both to be a leak."""
START_UP_SECONDS = 6.0
"""A program whose loading cannot be seen may spend this long on it."""
