"""A ruling as a sentence, and the advice that goes with it. Nothing reads these back."""

import math
from dataclasses import dataclass

from leakbook.analysis.verdict import thresholds as limit
from leakbook.analysis.verdict.attribution import Status
from leakbook.analysis.verdict.evidence import End, Evidence
from leakbook.analysis.verdict.rule import Ruling
from leakbook.model import samples as column
from leakbook.model.bounds import BoundKind, Trigger
from leakbook.model.results import RESOURCE_NOUNS, RuledOut
from leakbook.model.units import amount, size

LONGER = 5
"""How many times as long the next run should be. Each run discards two fifths as warm-up."""
FEWEST_ADVISED_STEPS = 1000
SECONDS_PER_DAY = 86_400
PAGES = {
    column.MAPPED: "Mapped memory outside the heap",
    column.OUTSIDE: "Resident memory outside the heap",
    column.CHILDREN: "The resident memory of a child process that the probe cannot enter",
}


@dataclass(frozen=True)
class Spelling:
    """How the caller gives options: on a command line, or as keywords."""

    steps: str = "--steps"
    max_seconds: str = "--max-seconds"
    max_memory: str = "--max-memory"
    separator: str = " "


KEYWORDS = Spelling("steps", "max_seconds", "max_memory", "=")


def counted_steps(steps: float) -> str:
    return "1 step" if steps == 1 else f"{steps:,.0f} steps"


def reason(ruling: Ruling, evidence: Evidence, ruled_out: RuledOut | None) -> str:
    seen = evidence.attribution
    after = f"after {counted_steps(seen.steps)}"
    if ruled_out:
        is_remeasured = ruled_out.starts_within_steps > seen.steps
        again = ", and nothing else grew in a longer run with those set aside" if is_remeasured else ""
        return f"{clean_state(ruling, evidence)} {after}{again}: {scope(ruled_out)}."
    busy = ", on a machine too busy to run more" if evidence.end is End.BUSY else ""
    if ruling.verdict == "leak":
        return f"{growth(ruling, evidence)} {after}."
    if ruling.basis == "too few steps":
        return f"Only {counted_steps(seen.steps)} ran{busy}, too few to show a trend."
    state, obstacle = doubt(ruling, evidence)
    return f"{state} {after}{busy}{obstacle}."


def clock_reason(bytes_per_second: float, evidence: Evidence) -> str:
    seconds = amount(evidence.attribution.last(column.SECONDS))
    return (
        f"Memory is still growing by {size(bytes_per_second)} per second after {seconds} s, whether or not "
        f"steps run: {size(bytes_per_second * SECONDS_PER_DAY)} a day."
    )


def uncollected_words(steps: int, peak: float, spelling: Spelling) -> tuple[str, str]:
    """The reason, and the advice."""
    return (
        f"Memory is level after {counted_steps(steps)} only because leakbook forces collections: left to its "
        f"own collector, RSS rose to {size(peak)} and was still rising.",
        f"Free native objects in the step, or see if it stops under a higher {spelling.max_memory}.",
    )


def closed_loop_words(steps: int, rate: float) -> tuple[str, str]:
    """The reason, and the advice."""
    return (
        f"Memory is level after {counted_steps(steps)}, but the test leaves tasks or timers waiting "
        f"({how_often(rate)}), which only the end of its event loop cancels.",
        'Give the test a loop that lasts: @pytest.mark.asyncio(loop_scope="module"), or under anyio an async '
        "fixture of module scope. unittest has none, so there move the test's body into a scenario.",
    )


def clean_state(ruling: Ruling, evidence: Evidence) -> str:
    seen = evidence.attribution
    if ruling.basis == "budget":
        return f"Growth stays within the budget of {size(seen.plan.budget)} per step"
    if ruling.basis == "level":
        return "Memory and resources are level"
    expiring = [
        lead.bound is not None and lead.bound.kind is BoundKind.EXPIRY for lead in seen[Status.FILLING]
    ]
    kinds = {
        "entries that expire": any(expiring) or not seen.excused,
        "bounded caches": not all(expiring),
        "accepted leaks": bool(seen.accepted),
    }
    return f"Only {' and '.join(kind for kind, present in kinds.items() if present)} are still growing"


def scope(ruled_out: RuledOut) -> str:
    least = f"of over {size(ruled_out.bytes_per_step)} per step " if ruled_out.bytes_per_step >= 1 else ""
    return (
        f"that rules out a leak {least}that starts within {counted_steps(ruled_out.starts_within_steps)} or "
        f"{amount(ruled_out.starts_within_seconds)} s, and comes at least once in "
        f"{counted_steps(ruled_out.once_in_steps)} or {amount(ruled_out.once_in_seconds)} s"
    )


def growth(ruling: Ruling, evidence: Evidence) -> str:
    seen, lead = evidence.attribution, ruling.lead
    if ruling.basis != "memory" and ruling.meter:
        rate = seen.resources[ruling.meter].slope
        return f"The count of {RESOURCE_NOUNS[ruling.meter]} is still growing by {how_often(rate)}"
    if ruling.basis != "memory" and lead:
        rate = lead.finding.entries_per_step
        return f"{lead.finding.name} is still growing" + (f" by {how_often(rate)}" if rate > 0 else "")
    return f"Memory is still growing by {size(seen.memory.slope)} per step"


def how_often(rate: float) -> str:
    return f"one in {1 / rate:,.0f} steps" if 0 < rate < 0.01 else f"{amount(rate)} per step"


def doubt(ruling: Ruling, evidence: Evidence) -> tuple[str, str]:
    """How things stand, and why that is no verdict."""
    seen = evidence.attribution
    match ruling.basis:
        case "too short to clear":
            return "Memory is level", ", but that is too little to rule out a rare or late leak"
        case "meter":
            return (
                "Memory is level",
                ", but here native memory shows only by the page, which takes more steps",
            )
        case "too short to accuse":
            return growth(ruling, evidence), ", but has not grown for long enough to call it a leak"
        case "slowing":
            return growth(ruling, evidence), ", but more slowly than before, so it may level off"
        case "no holder" if seen.memory.rising:
            return growth(ruling, evidence), ", but no holder shows whether it has a bound"
        case "no holder":
            return f"Memory has risen by {size(seen.memory.gain)}", ", which may be a one-off or a rare leak"
        case "backlog":
            return growth(ruling, evidence), ", but it shrinks when the steps pause: they outrun its consumer"
        case "eviction not seen":
            assert ruling.hint
            return growth(ruling, evidence), f", but the code at {ruling.hint.at.place} may yet limit it"
        case "eviction failed":
            assert ruling.lead and ruling.lead.bound and ruling.lead.bound.at
            place = ruling.lead.bound.at.place
            return growth(ruling, evidence), f", and the code at {place} did not stop it once it read as full"
        case "covered":
            assert ruling.lead
            return f"{ruling.lead.finding.name} may be growing", ", but excused growth beside it hides that"
        case "pages":
            assert ruling.meter
            state = f"{PAGES[ruling.meter]} has risen by {size(seen.pages[ruling.meter].rise)}"
            return state, ", and nothing shows whether it will stop"
        case "experiment failed":
            return "Only excused holders are seen to grow", ", but the program failed once they were emptied"
    if seen.memory.may_jump:
        return "Memory is level", ", but so far it has jumped after every such stretch"
    return f"Memory moves too much to rule out a leak of up to {size(seen.memory.high)} per step", ""


def advice(ruling: Ruling, evidence: Evidence, spelling: Spelling) -> str | None:
    if ruling.verdict != "inconclusive":
        return None
    plan = evidence.attribution.plan
    longer = max(LONGER * (plan.max_seconds or limit.DEFAULT_SECONDS), limit.DEFAULT_SECONDS)
    seconds = f"{spelling.max_seconds}{spelling.separator}{math.ceil(longer)}"
    if ruling.basis == "meter":
        return f"Run it longer, with {spelling.steps}{spelling.separator}{limit.COARSE_STEPS}."
    if ruling.basis == "backlog":
        return "Make each step wait until its work has been consumed."
    if ruling.hint and ruling.hint.trigger is Trigger.CLOCK:
        return f"Run it for longer than an entry lasts, as with {seconds}."
    if ruling.hint and ruling.hint.trigger is Trigger.THREAD:
        return "Shorten that thread's interval, and the life of an entry, to a second or so for this run."
    if ruling.hint or ruling.basis == "eviction failed":
        return "Lower its limit for this run, to a hundred entries or so, and see whether it stops there."
    if ruling.basis in ("covered", "experiment failed"):
        return "Give the cache a small bound for this run, or mend the accepted leak, so that all else shows."
    if evidence.end is End.BUSY:
        return f"Run it on a quieter machine, or with {seconds}."
    # An adaptive run also stops at a safe count of each resource, which only a fixed run passes.
    is_at_resource_limit = evidence.end is End.MEMORY and ruling.meter in RESOURCE_NOUNS and not plan.steps
    if evidence.end is End.STEPS or is_at_resource_limit:
        steps = max(FEWEST_ADVISED_STEPS, LONGER * evidence.attribution.steps)
        adaptive = f", or leave {spelling.steps} out" if evidence.end is End.STEPS else ""
        return f"Run it longer, with {spelling.steps}{spelling.separator}{steps}{adaptive}."
    if evidence.end is End.MEMORY:
        return f"Let it grow further, with a higher {spelling.max_memory}."
    return f"Run it longer, with {seconds}."
