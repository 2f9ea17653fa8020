"""A range of commits or releases along one axis, with its suspects and trials."""

from __future__ import annotations

from collections.abc import Mapping

from leakbook.model.history import Bisection
from leakbook.render.charts import INK, ROLE_COLOURS, WARM_UP, Chart

MOST_LABELS = 8
MARKS = {
    "bad": ("has the leak", "^", ROLE_COLOURS["bad"]),
    "good": ("does not", "o", ROLE_COLOURS["good"]),
    "skip": ("skipped", "x", WARM_UP),
    "primary": ("primary suspect", "*", "#332288"),
    "related": ("related", "|", "#332288"),
}


def timeline(bisection: Bisection) -> Chart:
    first, noun = bisection.first_bad, bisection.noun
    title = (
        f"The leak came with {first.short}"
        if first
        else f"Skips leave {len(bisection.candidates)} candidates"
    )
    chart = Chart("commits", title, 2.9)
    axes = chart.panel(f"{noun}s, oldest first".capitalize(), "", in_bytes=False)
    place = {each.id: index for index, each in enumerate((bisection.good, *bisection.revisions))}
    calls = {trial.revision.id: trial.call for trial in bisection.trials if trial.revision.id in place}
    tiers = {suspect.revision.id: suspect.tier for suspect in bisection.suspects}
    lanes: dict[str, Mapping[str, str]] = {"Trials": calls, "Suspects": tiers} if tiers else {"Trials": calls}
    for height, lane in enumerate(lanes.values()):
        for kind, (label, marker, colour) in MARKS.items():
            if found := [place[revision] for revision, each in lane.items() if each == kind]:
                axes.plot(found, [height] * len(found), marker, color=colour, markersize=9, label=label)
    for candidate in bisection.candidates:
        axes.axvline(place[candidate.id], color=INK, linewidth=1, alpha=1 if first else 0.25, zorder=0)
    labels = landmarks(bisection, place)
    axes.set_xticks(
        list(labels), list(labels.values()), fontsize=8, rotation=30, ha="right", parse_math=False
    )
    axes.set_yticks(range(len(lanes)), list(lanes))
    axes.set_ylim(-0.6, len(lanes) - 0.4)
    chart.legend(loc="outside lower center", ncols=len(MARKS), frameon=False, fontsize=9)
    return chart


def landmarks(bisection: Bisection, place: dict[str, int]) -> dict[int, str]:
    """The answer and the ends, then as many releases or tags as there is room for."""
    wanted = [
        (place[each.id], each.short) for each in (bisection.candidates[-1], bisection.good, bisection.bad)
    ]
    tagged = {each.tags[0]: place[each.id] for each in bisection.revisions if each.tags}
    wanted += [(index, tag) for tag, index in tagged.items()]
    wanted += [(place[each.id], each.short) for each in bisection.revisions if bisection.package]
    labels: dict[int, str] = {}
    for index, label in wanted:
        if all(abs(index - other) > len(place) / (2 * MOST_LABELS) for other in labels):
            labels[index] = label
    return labels
