"""Charts of a watched program, by the clock."""

from collections.abc import Sequence

from leakbook.model.recording import Curve
from leakbook.render.charts import OTHER_COLOURS, ROLE_COLOURS, SMALLEST_SPAN, WARM_UP, Chart, legend, widen

COLOURS = (ROLE_COLOURS["bad"], ROLE_COLOURS["fixed"], *OTHER_COLOURS[:2])
LONGEST_NAME = 44


def memory_chart(title: str, curves: Sequence[Curve]) -> Chart:
    """The processes that gained most are named, and the rest are grey."""
    chart = Chart("watch", title)
    axes = chart.panel("Seconds", "Memory gained")
    for rank, curve in enumerate(sorted(curves, key=lambda curve: curve.values[0] - curve.values[-1])):
        style = {"color": COLOURS[rank], "label": curve.name} if rank < len(COLOURS) else {"color": WARM_UP}
        axes.plot(curve.seconds, [each - curve.values[0] for each in curve.values], linewidth=1.6, **style)  # type: ignore[arg-type]
    axes.set_xlim(left=0)
    widen(axes, 10 * SMALLEST_SPAN)
    legend(axes)
    return chart


def lengths_chart(title: str, curves: Sequence[Curve]) -> Chart:
    chart = Chart("watch-holders", title, 0.9 + 1.6 * len(curves))
    for index, curve in enumerate(curves, 1):
        axes = chart.panel(
            "Seconds" if index == len(curves) else "", "Entries", (len(curves), 1, index), in_bytes=False
        )
        axes.plot(curve.seconds, curve.values, color=COLOURS[0], linewidth=2)
        name = curve.name if len(curve.name) <= LONGEST_NAME else f"…{curve.name[-LONGEST_NAME:]}"
        axes.set_title(name, loc="left", fontsize=10, parse_math=False)
        axes.set_xlim(left=0)
    return chart
