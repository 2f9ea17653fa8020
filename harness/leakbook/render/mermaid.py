"""A heap chart as Mermaid text, which GitHub draws from a pasted description with nothing uploaded."""

import json
import re
from collections.abc import Mapping

import numpy as np

from leakbook.model.run import Run
from leakbook.render.blocks import NOTHING, Block, Code, Group, Paragraph
from leakbook.render.inline import code, listed, plain
from leakbook.render.series import axis_names, growth_series

POINTS = 25
COLOURS = {"orange": "#D55E00", "blue": "#0072B2"}
SMALLEST_TOP = {True: 1e3, False: 1e5}
"""In bytes, by whether any run leaks: a level heap's jitter must not fill the chart."""


def mermaid_chart(title: str, runs: Mapping[str, Run]) -> Block:
    """Of the suspect, and then its fix. Mermaid spaces points evenly, so the series are resampled."""
    series = {label: each for label, run in runs.items() if len((each := growth_series(run))[0]) > 1}
    if not series:
        return NOTHING
    last = min(steps[-1] for steps, _ in series.values())
    lines = np.array([np.interp(np.linspace(0, last, POINTS), *each) for each in series.values()])
    top = max(lines.max() * 1.05, SMALLEST_TOP[any(run.result.verdict == "leak" for run in runs.values())])
    unit, scale = ("MB", 1e6) if top >= 2e6 else ("kB", 1e3)
    across, up = axis_names(next(iter(runs.values())))
    palette = {
        name: value for (name, value), label in zip(COLOURS.items(), runs, strict=False) if label in series
    }
    theme = {
        "xyChart": {"height": 340},
        "themeVariables": {"xyChart": {"plotColorPalette": ", ".join(palette.values())}},
    }
    text = [
        f"%%{{init: {json.dumps(theme)}}}%%",
        "xychart-beta",
        f'    title "{safe(title)}"',
        f'    x-axis "{across}" 0 --> {last:.10g}',
        f'    y-axis "{up} ({unit})" {min(lines.min(), 0) / scale:.2f} --> {top / scale:.2f}',
        *(f"    line [{', '.join(f'{value:.2f}' for value in line / scale)}]" for line in lines),
    ]
    key = listed(f"{name} is {code(label)}" for name, label in zip(palette, series, strict=True))
    return Group(Code("\n".join(text), "mermaid"), Paragraph(f"In the chart, {key}."))


def safe(title: str) -> str:
    return re.sub(r"[^A-Za-z0-9 .,:-]", "", plain(title))
