"""Holders that the earlier snapshot lacks, such as those of a module that was loaded in between."""

import numpy as np

from leakbook.analysis.heap.gain import Gain
from leakbook.analysis.heap.growth import Growth
from leakbook.analysis.heap.queries import Queries
from leakbook.analysis.heap.tree import Tree
from leakbook.model.holdings import Holding

NOTABLE_SHARE, NOTABLE_BYTES = 0.05, 50_000
"""Of all growth, and at least. A module's own functions and tables come to less."""
MOST_NEWCOMERS = 10


def new_holders(growths: list[Growth], tree: Tree) -> list[Holding]:
    """Each came only once, so it is no lead. But all that it holds has been gained."""
    least = max(NOTABLE_SHARE * sum(each.bytes for each in growths), NOTABLE_BYTES)
    large = [each for each in growths if each.bytes >= least and Gain(each, tree).is_one_off]
    if not large:
        return []
    found = Queries(tree).biggest(MOST_NEWCOMERS, among=np.concatenate([each.nodes for each in large]))
    return [each for each in found if each.bytes >= least]
