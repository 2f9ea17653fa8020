"""A pool whose workers each keep what they have done. CHILDREN says how many there are."""

import multiprocessing
import os

done = []


def work(number):
    done.append(bytearray(300))


def setup():
    return multiprocessing.get_context("fork").Pool(int(os.environ["CHILDREN"]))


def step(pool):
    pool.apply(work, [1])
