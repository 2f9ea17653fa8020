"""A watched process's ruling as a sentence, and the advice that goes with it."""

import math
from collections.abc import Iterator

from leakbook.analysis.verdict.live.rule import Judgement
from leakbook.analysis.verdict.rule import Ruling
from leakbook.analysis.verdict.wording import LONGER, SECONDS_PER_DAY
from leakbook.model import samples as column
from leakbook.model.bounds import Trigger
from leakbook.model.recording import RecordedProcess
from leakbook.model.results import RESOURCE_NOUNS, RuledOut
from leakbook.model.units import amount, size

SHORTEST_ADVICE = 300
AS_A_CASE = (
    "To see what it is, run the same traffic as a case: `leakbook init DIR`, and then `leakbook check DIR`."
)
OBSTACLES = {
    "too short to accuse": "but has not grown steadily for long enough to call it a leak",
    "slowing": "but more slowly than before, so it may level off",
    "backlog": "but it is a queue, whose consumer may only be behind",
    "uncollected": "but it holds weak references, and too few full collections have run to clear them",
    "pages": "and nothing shows whether it will stop",
}


def growth(ruling: Ruling, seen: Judgement) -> str:
    if lead := ruling.lead:
        return f"{lead.finding.name} is growing by {amount(lead.finding.entries_per_step)} per second"
    if ruling.meter in seen.resources:
        rate = seen.resources[ruling.meter].per_second
        return f"The count of {RESOURCE_NOUNS[ruling.meter]} is growing by {amount(rate)} per second"
    if ruling.meter == column.LIVE:
        return (
            f"Memory has risen by {size(rise)}"
            if (rise := seen.live.shape.rise) > 0
            else "Memory is creeping up"
        )
    what = (
        "Resident memory outside the heap"
        if seen.process.language
        else f"The RSS of process {seen.process.pid}"
    )
    return f"{what} has risen by {size(seen.pages.shape.rise)}"


def leak_reason(seen: Judgement, bytes_per_second: float, seconds: float) -> str:
    after = f"after {amount(seconds)} s"
    if seen.ruling.basis == "resource":
        return f"{growth(seen.ruling, seen)} {after}."
    daily = size(bytes_per_second * SECONDS_PER_DAY)
    return f"Memory is still growing by {size(bytes_per_second)} per second {after}: {daily} a day."


def clean_reason(seen: Judgement, scope: RuledOut) -> str:
    state = "Only bounded caches are still growing" if seen.filling else "Memory and resources are level"
    rate = scope.bytes_per_step
    least = f"of over {size(rate)} per second ({size(rate * SECONDS_PER_DAY)} a day) " if rate >= 1 else ""
    return (
        f"{state} after {amount(seen.busy)} s of traffic: that rules out a leak {least}that this "
        f"traffic feeds at least once in {amount(scope.once_in_seconds)} s."
    )


def doubt_reason(seen: Judgement) -> str:
    ruling, seconds = seen.ruling, amount(seen.process.seconds)
    match ruling.basis:
        case "idle":
            return f"It was idle for nearly all of {seconds} s, and an idle process proves nothing."
        case "limit" if seen.process.ending == "memory":
            return f"The recorder left after {seconds} s, as the process is too near its memory limit."
        case "limit":
            return f"The recorder failed after {seconds} s, and left the process."
        case "too short to clear" if not seen.process.language:
            return f"Process {seen.process.pid} could not be entered, and its RSS alone cannot clear it."
        case "too short to clear":
            return (
                f"Nothing grew in {amount(seen.busy)} s of traffic, which is too little to rule out a leak."
            )
        case "noise":
            return (
                f"Memory moves too much to rule out a leak of up to {size(seen.live.trend.high)} per second."
            )
        case "eviction not seen" if ruling.hint:
            obstacle = f"but the code at {ruling.hint.at.place} may yet limit it"
        case "eviction not seen":
            obstacle = "but its timers have not come due, and may yet end it"
        case "no holder" if ruling.lead:
            obstacle = "but its storing line was not seen, so nothing shows whether it has a bound"
        case "no holder":
            obstacle = (
                "but no holder accounts for it: it may be garbage that awaits a collection, or native memory"
            )
        case basis:
            obstacle = OBSTACLES[basis]
    return f"{growth(ruling, seen)} after {seconds} s, {obstacle}."


def advice(seen: Judgement, seconds: float) -> str:
    ruling = seen.ruling
    longer = f"--max-seconds {max(math.ceil(LONGER * seconds / 60) * 60, SHORTEST_ADVICE)}"
    if ruling.basis == "idle":
        return "Watch it while it has traffic, or send it some."
    if ruling.basis == "limit":
        return (
            "Watch a process that has been started more recently."
            if seen.process.ending == "memory"
            else AS_A_CASE
        )
    if not seen.process.language:
        return "Start it through `leakbook watch -- COMMAND`, if it is a Python or Node.js program."
    if ruling.basis == "eviction not seen":
        what = (
            "an entry lasts"
            if not ruling.hint or ruling.hint.trigger is not Trigger.SIZE
            else "it takes to fill"
        )
        return f"Watch for longer than {what}, as with {longer}. As a case, `leakbook check` tells at once."
    if ruling.basis in ("no holder", "pages", "uncollected", "noise"):
        return f"Watch for longer, with {longer}. {AS_A_CASE}"
    return f"Watch for longer, with {longer}."


def remarks(process: RecordedProcess) -> Iterator[str]:
    if not all(each["is_complete"] for each in process.censuses):
        yield f"Process {process.pid} has too many objects for a census, which left out the deepest."
    for each in process.snapshots:
        snapshot = f"A snapshot of the {size(each['heap'])} heap of process {process.pid}"
        if each["is_taken"]:
            yield f"{snapshot} stopped it for an estimated {amount(each['seconds'])} s."
        else:
            yield f"{snapshot} was not taken, as it might have reached the memory limit."
