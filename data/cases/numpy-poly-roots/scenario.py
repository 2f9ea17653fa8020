"""Find the roots of a cubic polynomial."""

import numpy as np


def step():
    roots = np.roots([1.0, -6.0, 11.0, -6.0])
    assert len(roots) == 3
