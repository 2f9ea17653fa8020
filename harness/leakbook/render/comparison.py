"""Variants side by side, as sentences and tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from leakbook.model.comparison import Comparison, VariantCounts
from leakbook.model.units import amount, size
from leakbook.render.inline import listed

Rows = list[list[str]]
"""The first row names the columns."""
Name = Callable[[str], str]
"""Marks the user's own text, as `inline.code` does."""

MOST_TYPES = 12


def conclusion(comparison: Comparison, mark: Name = str) -> str:
    """bad leaks 7.2 kB per step; good and fixed are level"""
    results = {mark(name): run.result for name, run in comparison.runs.items()}
    parts = [
        f"{name} leaks" + f" {size(result.bytes_per_step)} per step" * (result.bytes_per_step >= 1)
        for name, result in results.items()
        if result.verdict == "leak"
    ]
    for verdict, one, many in (
        ("no-leak", "does not leak", "do not leak"),
        ("inconclusive", "is inconclusive", "are inconclusive"),
    ):
        if names := [name for name, result in results.items() if result.verdict == verdict]:
            parts.append(f"{listed(names)} {many if names[1:] else one}")
    if comparison.failures:
        parts.append(f"{listed(map(mark, comparison.failures))} could not run")
    return "; ".join(parts)


def rate_rows(comparison: Comparison) -> Rows:
    versions = [run.provenance.versions for run in comparison.runs.values()]
    differing = sorted(
        {
            name
            for each in versions
            for name in each
            if any(other.get(name) != each[name] for other in versions)
        }
    )
    rows = [["variant", "verdict", "per step", "interval", "steps", "resources per step", "packages"]]
    for name, run in comparison.runs.items():
        result, installed = run.result, run.provenance.versions
        resources = [
            f"{kind} +{amount(rate)}" for kind, rate in result.resources_per_step.items() if rate > 0
        ]
        packages = [f"{each} {installed[each]}" for each in differing if each in installed][:3]
        rates = [size(result.bytes_per_step), " to ".join(map(size, result.interval)), f"{result.steps:,}"]
        rows.append([name, result.verdict, *rates, ", ".join(resources), ", ".join(packages)])
    return [
        list(row)
        for row in zip(*(column for column in zip(*rows, strict=True) if any(column[1:])), strict=True)
    ]


def finding_rows(comparison: Comparison, mark: Name = str) -> Rows:
    """One row a finding, with its rate wherever it occurs."""
    found = [{each.fingerprint: each for each in run.result.findings} for run in comparison.runs.values()]
    rows = [["finding", "stored at", *comparison.runs]]
    for fingerprint, finding in {key: each for findings in found for key, each in findings.items()}.items():
        rates = [
            size(each[fingerprint].bytes_per_step) if fingerprint in each else "absent" for each in found
        ]
        rows.append([mark(finding.name), mark(finding.stored_at.place) if finding.stored_at else "", *rates])
    return rows


def count_rows(types: Iterable[VariantCounts], mark: Name = str) -> Rows:
    types = list(types)
    counts = [[mark(row.name), *(f"×{n:,}" if n else "none" for n in row.counts.values())] for row in types]
    return [["type", *(types[0].counts if types else ())], *counts]


def aligned(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def describe(comparison: Comparison) -> str:
    paragraphs = [conclusion(comparison) + ".", aligned(rate_rows(comparison))]
    if (findings := finding_rows(comparison))[1:]:
        paragraphs.append(aligned(findings))
    if types := comparison.differing_types(MOST_TYPES):
        paragraphs.append(
            f"Live objects after {comparison.counted_after:,} steps:\n{aligned(count_rows(types))}"
        )
    undecided = {name: run.result for name, run in comparison.runs.items() if run.result.try_next}
    paragraphs += [f"{name}: {result.reason} {result.try_next}" for name, result in undecided.items()]
    return "\n\n".join(
        [*paragraphs, *(f"{name} could not run: {why}" for name, why in comparison.failures.items())]
    )
