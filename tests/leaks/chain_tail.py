class Event:
    following = None


class Log:
    def __init__(self):
        self.first = self.last = Event()

    def add(self):
        self.last.following = self.last = Event()  # stores


log = Log()


def step():
    log.add()


def innocent():
    log.add()
    log.first = log.first.following
