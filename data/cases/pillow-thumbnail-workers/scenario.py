"""Make a thumbnail of one upload on a worker thread."""

import random
from concurrent.futures import ThreadPoolExecutor

from PIL import Image

sizes = random.Random(7)


def thumbnail(side):
    return Image.new("RGB", (side, side), "teal").resize((32, 32), Image.NEAREST).size


def setup():
    return [ThreadPoolExecutor(max_workers=1) for _ in range(12)]


def step(workers):
    side = min(int(150 * sizes.paretovariate(2.4)), 1600)
    assert sizes.choice(workers).submit(thumbnail, side).result() == (32, 32)


def teardown(workers):
    for worker in workers:
        worker.shutdown()
