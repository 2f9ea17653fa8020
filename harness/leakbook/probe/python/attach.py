"""Serves leakbook from a background thread of a program that knows nothing of it, and of each fork."""

from __future__ import annotations

import os
import signal
from _thread import start_new_thread  # before gevent can replace it; `threading` never lists this thread
from contextlib import suppress
from time import sleep

from .agent import Agent
from .heap_meter import choose_early
from .segments import note_segments

ERRAND_SECONDS = 0.05
"""A process that ends this soon never connects. By then a new worker has also closed what it inherited."""


def attach(address: str) -> None:
    choose_early()
    note_segments(os.path.dirname(address))
    connect(address)
    attach_to_forks(address)


def attach_to_forks(address: str) -> None:
    os.register_at_fork(after_in_child=lambda: connect(address))


def connect(address: str) -> None:
    def serve() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they are the program's
        sleep(ERRAND_SECONDS)
        with suppress(OSError):  # leakbook has no use for this process
            Agent().serve(address)

    start_new_thread(serve, ())
