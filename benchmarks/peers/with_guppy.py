"""guppy3 on a scenario: a relative census, one shortest path and its retained size."""

import sys

from guppy import hpy

sys.path.insert(0, sys.argv[1])
shapes = __import__("shapes")
session = hpy()
session.setrelheap()
for _ in range(1000):
    shapes.step()
grown = session.heap()
print(grown)
carts = grown & shapes.Cart
print(carts.byid[0].shpaths[0], carts.domisize)
