import atexit


class Session:
    def close(self):
        pass


def step():
    atexit.register(Session().close)  # stores


def innocent():
    Session().close()
