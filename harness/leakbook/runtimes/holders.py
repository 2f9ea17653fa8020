"""Turns a probe's report on a container into what analysis needs. It is the same for every runtime."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from leakbook.model.bounds import Bound, BoundKind, Trigger
from leakbook.model.contracts import HolderReport, Watch
from leakbook.model.results import Stack
from leakbook.runtimes.sources import Sources


def holder_report(
    watch: Watch,
    seen: Mapping[str, Any],
    stack: Stack,
    threads: Sequence[Stack],
    sources: Sources,
    language: Literal["python", "javascript"],
    *,
    is_clock_fixed: bool = False,
    other_files: Sequence[str] = (),
) -> HolderReport:
    """`other_files` may refer to the container too."""
    entries, containers = seen["entries"], seen["containers"]
    report = HolderReport(stack, entries, containers, is_same_length=entries == seen["first_entries"])
    if method := seen.get("method"):
        report = replace(report, cached_method=sources.frame(*method))
    if enforced := seen.get("enforced"):
        return replace(report, bound=Bound(BoundKind.ENFORCED, enforced * containers))
    if not stack or not entries or not containers:
        return report
    from leakbook.runtimes.bounds import syntax
    from leakbook.runtimes.bounds.container import Facts
    from leakbook.runtimes.bounds.policy import EvictionReader
    from leakbook.runtimes.bounds.sweeps import scheduled_hints, sweep_hints

    # JSON has no infinity, and either is no limit.
    fields = {name: value or 0 for name, value in seen["fields"].items()}
    facts = Facts(watch.attribute, entries // containers, seen.get("variables", {}), fields, seen["classes"])
    grammar = syntax.PYTHON if language == "python" else syntax.JAVASCRIPT
    elsewhere = sources.stack(("", file, 1) for file in other_files)
    reader = EvictionReader(sources, grammar, facts, stack, elsewhere)
    bound, hints = reader.read(threads)
    hints = (*hints, *scheduled_hints(reader, threads))
    if is_clock_fixed:
        hints = (*(each for each in hints if each.trigger is not Trigger.CLOCK), *sweep_hints(reader))
    bound = bound and replace(bound, entries=bound.entries * containers)
    return replace(report, bound=bound, hints=hints, is_cache=reader.container.is_cache())
