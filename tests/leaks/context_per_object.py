from contextvars import ContextVar


class Request:
    def __init__(self):
        self.state = ContextVar("request")

    def begin(self):
        return self.state.set({"user": None})  # stores


def step():
    Request().begin()


def innocent():
    request = Request()
    request.state.reset(request.begin())
