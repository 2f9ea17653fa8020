"""Serves leakbook from a background thread of a program that knows nothing of it, and of each fork."""

from __future__ import annotations

import os
import signal
from _thread import start_new_thread  # before gevent can replace it; `threading` never lists this thread
from contextlib import suppress

from .agent import Agent


def attach() -> None:
    address = os.environ["LEAKBOOK_CHANNEL"]

    def serve(agent: Agent) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they are the program's
        with suppress(OSError):  # leakbook has no use for this process
            agent.serve(address)

    def connect() -> None:
        start_new_thread(serve, (Agent(),))

    connect()
    os.register_at_fork(after_in_child=connect)
