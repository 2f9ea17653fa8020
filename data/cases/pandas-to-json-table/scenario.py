"""Serialise a small table of totals to JSON."""

import pandas as pd


def setup():
    return pd.DataFrame({"day": pd.date_range("2024-03-04", periods=7), "total": range(7)})


def step(frame):
    assert frame.to_json(date_format="iso").startswith("{")
