"""Was there enough of it? The steps and seconds that each verdict needs."""

from dataclasses import dataclass
from enum import Enum, auto

from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import Attribution
from leakbook.model import samples as column
from leakbook.model.run import Plan


class End(Enum):
    """Why no more steps are to be had."""

    STEPS = auto()
    """As many have run as were asked for."""
    TIME = auto()
    MEMORY = auto()
    """Or a limit on descriptors, threads, processes or mappings."""
    BUSY = auto()
    """Time ran out while other work had the machine. A quiet one would have run more steps."""


@dataclass(frozen=True)
class Evidence:
    """A run's attribution, and how the run stands."""

    attribution: Attribution
    end: End | None = None
    disturbed_at: int = 0
    """The step of the last snapshot. The pages that it freed can hide growth for a while."""
    is_clock_untested: bool = False
    """The clock was not moved, and will not be. Whatever expires has had no chance to."""

    @property
    def is_complete(self) -> bool:
        """It has all that any machine would have given it."""
        return self.end is not None and self.end is not End.BUSY

    @property
    def seconds(self) -> float:
        return self.attribution.last(column.QUIET_SECONDS)

    @property
    def gained(self) -> float:
        """Bytes, over the whole run."""
        samples = self.attribution.samples
        return max(samples[name][-1] - samples[name][0] for name in column.MEMORY_METERS if name in samples)

    @property
    def is_enough_to_clear(self) -> bool:
        if self.is_complete:
            return True
        seen, plan = self.attribution, self.attribution.plan
        usual = limit.BACKGROUND_SECONDS if seen.last(column.BACKGROUND) else limit.CLEAN_SECONDS
        seconds = usual + extra_seconds(plan)
        return (
            seen.steps >= max(limit.CLEAN_STEPS, plan.min_steps)
            and seen.last(column.QUIET_STEP_SECONDS) >= seconds
            and seen.judged(column.STEP) >= limit.JUDGED_SHARE * limit.CLEAN_STEPS
            and seen.judged(column.QUIET_STEP_SECONDS) >= limit.JUDGED_SHARE * usual
            and self.disturbed_at <= seen.start
            and seen.start <= limit.LATEST_START * seen.steps
        )

    @property
    def is_enough_to_accuse(self) -> bool:
        """A holder, or a resource, that has grown steadily for this long."""
        seen, plan = self.attribution, self.attribution.plan
        seconds = self.seconds - extra_seconds(plan)
        many = seen.steps >= limit.CHEAP_STEPS and seconds >= limit.CHEAP_SECONDS
        large = self.gained >= limit.LARGE_BYTES and seconds >= 0
        far = seen.steps >= limit.LEAK_STEPS and (seconds >= limit.LEAK_SECONDS or many or large)
        return self.is_complete or ((far or seconds >= limit.SLOW_SECONDS) and seen.steps >= plan.min_steps)

    @property
    def is_enough_without_holder(self) -> bool:
        """Nothing shows whether it evicts, so it must run as long as it can, and past any small cache."""
        seen = self.attribution
        far = seen.memory.slope * seen.steps >= limit.UNHELD_BYTES or seen.steps >= limit.UNHELD_STEPS
        return self.end is End.STEPS or (self.is_complete and far)


def extra_seconds(plan: Plan) -> float:
    """Whoever allows more time wants more evidence."""
    return max((plan.max_seconds or 0) - limit.DEFAULT_SECONDS, 0) * limit.EXTRA_SHARE
