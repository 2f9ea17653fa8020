"""Charts over a project's history: the trials of a bisection, and the measurements of monitoring."""

from collections.abc import Mapping, Sequence

from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

from leakbook.model.history import Bisection
from leakbook.render.charts import INK, ROLE_COLOURS, WARM_UP, Chart, colour, legend
from leakbook.render.series import per
from leakbook.store.monitoring import Record

MOST_LABELS = 8
MOST_COMMITS = 4
"""As many hashes as fit side by side on a phone."""
VERDICT_MARKS = {"no-leak": ("o", "fixed"), "leak": ("X", "bad"), "inconclusive": ("s", "inconclusive")}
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
        for kind, (label, marker, ink) in MARKS.items():
            if found := [place[revision] for revision, each in lane.items() if each == kind]:
                axes.plot(found, [height] * len(found), marker, color=ink, markersize=9, label=label)
    for candidate in bisection.candidates:
        axes.axvline(place[candidate.id], color=INK, linewidth=1, alpha=1 if first else 0.25, zorder=0)
    labels = landmarks(bisection, place)
    axes.set_xticks(
        list(labels), list(labels.values()), fontsize=9, rotation=45, ha="right", parse_math=False
    )
    axes.set_yticks(range(len(lanes)), list(lanes))
    axes.set_ylim(-0.6, len(lanes) - 0.4)
    legend(axes)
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


def history_chart(title: str, records: Sequence[Record]) -> Chart:
    """The rate by date, with commits where there is room."""
    chart = Chart("monitoring", title)
    axes = chart.panel("Date (UTC)", f"Growth {per()}")
    points = [(date2num(each.measured), each.bytes_per_step) for each in records]  # type: ignore[no-untyped-call]
    measured = list(zip(points, records, strict=True))
    axes.plot(*zip(*points, strict=True), color="#afb8c1", linewidth=1)
    for verdict, (marker, role) in VERDICT_MARKS.items():
        if chosen := [point for point, each in measured if each.verdict == verdict]:
            axes.plot(*zip(*chosen, strict=True), marker, color=colour(role), label=verdict.replace("-", " "))
    (first, _), (last, _) = points[0], points[-1]
    margin = max((last - first) * 0.12, 0.02)
    firsts = {(each.commit or "")[:7]: point for point, each in reversed(measured)}
    edge = last + margin
    for commit, point in firsts.items():  # newest first
        if point[0] <= edge:
            axes.annotate(commit, point, (0, 8), textcoords="offset points", ha="center", fontsize=9)
            edge = point[0] - (last - first + 2 * margin) / MOST_COMMITS
    rates = [rate for _, rate in points]
    top = max(100, *rates)
    axes.set(xlim=(first - margin, last + margin), ylim=(min(-0.06 * top, *rates), 1.2 * top))
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    legend(axes)
    return chart
