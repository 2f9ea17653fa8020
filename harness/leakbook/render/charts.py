"""Charts. Each states its conclusion in its title, and a variant keeps one colour in all of them."""

import base64
import copy
import io
import math
import textwrap
import warnings
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import EngFormatter, MaxNLocator, StrMethodFormatter

from leakbook.model.run import Run
from leakbook.render import inline
from leakbook.render.blocks import METADATA
from leakbook.render.series import axis_names, growth_series, has_steps, shared_steps, traces

ROLE_COLOURS = {"bad": "#D55E00", "fixed": "#0072B2", "good": "#009E73"}
OTHER_COLOURS = ("#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933")
"""Okabe and Ito's, then Paul Tol's: both suit colour-blind readers."""
INK, GRID, WARM_UP = "#24292f", "#e3e6ea", "#8c959f"
LINE_STYLES = ("-", "--", ":")
WIDTH_INCHES, DOTS_PER_INCH, TITLE_COLUMNS = 7.0, 150, 68
PHONE_INCHES, PHONE_TITLE_COLUMNS = 3.6, 32
"""At this width, 10 points take 12 pixels of a screen that has 360."""
SMALLEST_SPAN = 100_000
"""In bytes. On a finer scale, a level heap's jitter would look like growth."""
LONGEST_RATIO = 5


class Chart(Figure):
    """A matplotlib figure. Its output also holds it as SVG and laid out for a phone, for a report to save."""

    def __init__(self, name: str, title: str, height: float = 3.5) -> None:
        super().__init__((WIDTH_INCHES, height), facecolor="white", layout="constrained")
        self.name, self.title = name, inline.plain(title)
        self.wrap_title(TITLE_COLUMNS, 2)

    def wrap_title(self, columns: int, lines: int) -> None:
        wrapped = textwrap.fill(self.title, columns, max_lines=lines)
        self.suptitle(wrapped, x=0.012, ha="left", fontsize=12, weight="bold", color=INK, parse_math=False)

    def panel(
        self, x: str, y: str, place: tuple[int, int, int] = (1, 1, 1), *, in_bytes: bool = True
    ) -> Axes:
        axes = self.add_subplot(*place)
        axes.set_xlabel(x, color=INK)
        axes.set_ylabel(y, color=INK)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color=GRID)
        axes.set_axisbelow(True)
        axes.xaxis.set_major_locator(MaxNLocator(6 // place[1] + 1, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(EngFormatter("B") if in_bytes else StrMethodFormatter("{x:,.10g}"))
        return axes

    def encoded(self, format: str) -> bytes:
        undated = {"Date": None} if format == "svg" else {}
        with (
            io.BytesIO() as file,
            matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "leakbook"}),
            warnings.catch_warnings(action="ignore"),  # a glyph that the font lacks
        ):
            self.savefig(file, format=format, dpi=DOTS_PER_INCH, metadata=undated)
            return file.getvalue()

    def for_a_phone(self) -> Chart:
        """A narrow copy with its panels one above the other, so that its labels keep their size."""
        narrow = copy.deepcopy(self)
        narrow.wrap_title(PHONE_TITLE_COLUMNS, 4)
        places = [axes.get_subplotspec() for axes in narrow.axes]
        panels = list(dict.fromkeys(places))  # twin axes share one
        grid = narrow.add_gridspec(max(len(panels), 1), 1)
        for axes, place in zip(narrow.axes, places, strict=True):
            if place:
                axes.set_subplotspec(grid[panels.index(place)])
            axes.set_xlabel(textwrap.fill(axes.get_xlabel(), PHONE_TITLE_COLUMNS))
            if isinstance(ticks := axes.xaxis.get_major_locator(), MaxNLocator):
                ticks.set_params(nbins=3)
        narrow.legends = []
        for wide in self.legends:
            legend_beneath(narrow, wide.legend_handles, [text.get_text() for text in wide.get_texts()], 2)
        narrow.set_size_inches(PHONE_INCHES, 2 + 1.7 * len(panels))
        return narrow

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, Any]]:
        phone = self.for_a_phone().encoded("svg")
        png, engine = self.encoded("png"), self.get_layout_engine()
        self.set_layout_engine("none")  # it has just been laid out
        svg = self.encoded("svg")
        self.set_layout_engine(engine)
        forms = {"name": self.name, "svg": svg.decode(), "phone": base64.b64encode(phone).decode()}
        data = {"image/png": base64.b64encode(png).decode(), "text/plain": self.title}
        return data, {
            "image/png": {"width": round(WIDTH_INCHES * 100), "alt": self.title},
            METADATA: {"chart": forms},
        }


def colour(variant: str) -> str:
    return (
        ROLE_COLOURS.get(variant.lower()) or OTHER_COLOURS[zlib.crc32(variant.encode()) % len(OTHER_COLOURS)]
    )


def legend(axes: Axes) -> None:
    lines = [*axes.lines, *axes.patches]
    named = [line for line in lines if not str(line.get_label()).startswith("_child")]
    legend_beneath(axes.figure, named, [str(line.get_label()) for line in named], 4)


def legend_beneath(figure: FigureBase, lines: Sequence[Any], labels: Sequence[str], columns: int) -> None:
    """Where it hides no line."""
    box = figure.legend(
        lines, labels, loc="outside lower center", ncols=columns, frameon=False, columnspacing=1
    )
    for text in box.get_texts():
        text.set_parse_math(False)


def styles(runs: Mapping[str, Run]) -> list[dict[str, Any]]:
    """Runs of one variant share its colour, and differ in their dashes."""
    variants = [run.variant for run in runs.values()]
    dashes = [
        LINE_STYLES[variants[:index].count(each) % len(LINE_STYLES)] for index, each in enumerate(variants)
    ]
    return [
        {"label": label, "color": colour(variant), "linestyle": dash, "linewidth": 2}
        for label, variant, dash in zip(runs, variants, dashes, strict=True)
    ]


def widen(axes: Axes, span: float) -> None:
    low, high = axes.get_ylim()
    if high - low < span:
        axes.set_ylim(min(low, -span * 0.05) if low <= 0 else low - span * 0.05, low + span)


def draw_traces(
    axes: Axes, runs: Mapping[str, Run], table: str, meter: str, steps: float | None = None
) -> None:
    """By seconds, or by so many steps."""
    for run, style in zip(runs.values(), styles(runs), strict=True):
        for axis, gains in traces(getattr(run, table), meter, "step" if steps else "seconds"):
            if steps:
                shown = [*(each for each in axis if each < steps), steps]
                axis, gains = shown, list(np.interp(shown, axis, gains))
            axes.plot(axis, gains, **style)
            style["label"] = None
    widen(axes, SMALLEST_SPAN * (10 if meter == "rss" else 1))


def growth_chart(name: str, title: str, runs: Mapping[str, Run], *, whole: bool = False) -> Chart:
    """Live bytes by step, with the first run's warm-up shaded. Long runs are cut so that short ones show."""
    chart, first = Chart(name, title), next(iter(runs.values()))
    axes = chart.panel(*axis_names(first))
    if not has_steps(first):
        draw_traces(axes, runs, "samples", "rss")
        legend(axes)
        return chart
    series = [growth_series(run) for run in runs.values()]
    ends = [steps[-1] for steps, _ in series if steps]
    last = min(max(ends), math.inf if whole else LONGEST_RATIO * min(ends)) if ends else 0
    for (steps, gained), style in zip(series, styles(runs), strict=True):
        shown = sum(step <= last for step in steps) + 1
        dotted = len(steps) < 8 or steps[-1] * LONGEST_RATIO < last
        axes.plot(steps[:shown], gained[:shown], marker="o" if dotted else None, markersize=4, **style)
    if last < max(ends, default=0):
        axes.set_xlabel(f"{axes.get_xlabel()}: the first {last:,.0f} of {max(ends):,.0f}")
    if 0 < (warm_up := first.result.judged_from) < last:
        label = "warm-up" if len(runs) == 1 else f"warm-up of {next(iter(runs))}"
        axes.axvspan(0, warm_up, color=WARM_UP, alpha=0.13, linewidth=0, label=label)
    axes.set_xlim(0, last or 1)
    if all(run.result.verdict != "leak" for run in runs.values()):
        widen(axes, SMALLEST_SPAN)
    legend(axes)
    return chart


def heap_chart(name: str, title: str, runs: Mapping[str, Run]) -> Chart:
    """The profiler's heap and the process's RSS. Variants differ in speed, so they share an axis of steps."""
    chart, steps = Chart(name, title, 3.3), shared_steps(runs.values())
    for index, (meter, label) in enumerate({"heap": "Heap gained", "rss": "RSS gained"}.items(), 1):
        axes = chart.panel("Steps" if steps else "Seconds", label, (1, 2, index))
        draw_traces(axes, runs, "curve", meter, steps)
    legend(chart.axes[0])
    return chart


def counts_chart(name: str, title: str, run: Run, counts: Mapping[str, Sequence[float]]) -> Chart:
    """A small panel for each count, by step."""
    columns = min(len(counts), 3 if len(counts) != 4 else 2)
    rows = -(-len(counts) // columns)
    chart = Chart(name, title, 0.9 + 1.6 * rows)
    for index, (label, values) in enumerate(counts.items()):
        lowest = index >= len(counts) - columns
        axes = chart.panel(
            "Steps" if lowest else "",
            "" if index % columns else "Count",
            (rows, columns, index + 1),
            in_bytes=False,
        )
        axes.plot(run.samples["step"], values, color=colour(run.variant), linewidth=2)
        axes.set_title(
            textwrap.shorten(label, 30, placeholder="…"), loc="left", fontsize=10, parse_math=False
        )
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(EngFormatter(sep=""))
            axis.set_major_locator(MaxNLocator(3, integer=True))
    return chart
