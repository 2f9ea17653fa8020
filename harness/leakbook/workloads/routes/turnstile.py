"""Lets a server's requests through one at a time, so that it can be read before and after each."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Protocol

from leakbook.model.routes import RequestLine

ANSWER_SECONDS = 2.0
"""A request that takes longer may be a stream, or wait for another. The next is let through beside it."""
CLOSING_SECONDS = 0.05
POLL_SECONDS = 0.02


class Observer(Protocol):
    def before(self, request: RequestLine) -> bool:
        """False if it has seen enough."""

    def after(self, request: RequestLine | None) -> None:
        """None if the request did not end in time."""


@dataclass
class Turn:
    request: RequestLine
    connect: Callable[[], object] | None
    """Given if the connection serves several requests. What opening it costs is then no route's."""
    admitted: threading.Event = field(default_factory=threading.Event)
    answered: threading.Event = field(default_factory=threading.Event)
    closed: threading.Event = field(default_factory=threading.Event)


class Turnstile:
    """Connections wait in `enter`. The thread that owns the probes calls `serve`."""

    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        self.waiting: SimpleQueue[Turn] = SimpleQueue()
        self.measuring = threading.Lock()
        self.is_open = False

    def enter(self, turn: Turn) -> None:
        self.waiting.put(turn)
        while not (self.is_open or turn.admitted.wait(POLL_SECONDS)):
            pass

    def serve(self, seconds: float) -> None:
        """One request, if one comes in that time."""
        try:
            turn = self.waiting.get(timeout=seconds)
        except Empty:
            return
        if turn.connect:
            with suppress(OSError):  # the connection's own thread tries again, and ends
                turn.connect()
        if not self.observer.before(turn.request):
            self.is_open = True
            return
        with self.measuring:
            turn.admitted.set()
            is_answered = turn.answered.wait(ANSWER_SECONDS)
            if not turn.connect:
                turn.closed.wait(CLOSING_SECONDS)
            self.observer.after(turn.request if is_answered else None)
