from itertools import count

calls = count(1)


class Signal:
    def __init__(self):
        self.entries = []

    def add(self, entry, keep):
        self.entries.append(entry)  # stores
        if next(calls) % 10_000 == 0:
            self.entries = list(filter(keep, self.entries))


signal = Signal()


def step():
    signal.add(bytes(1000), keep=len)


def innocent():
    signal.add(bytes(1000), keep=any)
