"""Fit non-negative weights to a small set of measurements."""

import numpy as np
from scipy.optimize import nnls

rng = np.random.default_rng(1)
BASIS = rng.random((12, 4))
TARGET = rng.random(12)


def step():
    weights, _ = nnls(BASIS, TARGET)
    assert (weights >= 0).all()
