"""Lay out a figure that has one bare panel."""

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


def setup():
    figure = Figure(figsize=(2, 2), dpi=30, layout="constrained")
    FigureCanvasAgg(figure)
    figure.add_subplot().set_axis_off()
    return figure


def step(figure):
    figure.draw_without_rendering()
