from contextvars import ContextVar

spans = ContextVar("spans", default=None)


class Span:
    def __init__(self, parent):
        self.parent = parent  # stores


async def step():
    spans.set(Span(spans.get()))


async def innocent():
    spans.reset(spans.set(Span(spans.get())))
