from functools import lru_cache
from itertools import count

pages = count(1000)
visited = []


@lru_cache(maxsize=100_000)
def render(page):
    return bytes(2000)


def innocent():
    render(next(pages))


def step():
    innocent()
    visited.append(next(pages))  # stores
