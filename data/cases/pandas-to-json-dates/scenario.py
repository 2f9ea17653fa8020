"""Serialise a week of timestamped totals to JSON."""

import pandas as pd


def setup():
    days = pd.date_range("2024-03-04", periods=7, freq="D", tz="UTC")
    return pd.DataFrame({"day": days, "total": range(7)})


def step(frame):
    assert frame.to_json().startswith("{")
