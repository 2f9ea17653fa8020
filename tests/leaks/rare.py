from collections import deque
from itertools import count

requests = count()
slow, recent = [], deque(maxlen=5)


class Request:
    def __init__(self):
        self.body = bytes(500)


def step():
    if next(requests) % 100 == 0:
        slow.append(Request())  # stores


def innocent():
    if next(requests) % 100 == 0:
        recent.append(Request())
