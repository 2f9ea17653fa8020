"""The user's server, started unmodified on a free loopback port."""

import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import psutil

from leakbook.errors import LimitReached
from leakbook.model.contracts import Channel, Host, Inspector
from leakbook.model.units import amount
from leakbook.process.machine import is_busy
from leakbook.workloads.commands import resolved, search_path
from leakbook.workloads.load import LOOPBACK, BadAnswer, Load
from leakbook.workloads.process_tree import ProcessTree

BOOTED_SECONDS, LONGEST_BOOT_SECONDS = 0.25, 5.0
"""A parent listens before its workers exist, and may pause between starting them."""
ANSWERED_SECONDS, LONGEST_AFTERMATH_SECONDS = 0.001, 0.1
PROBE_SECONDS = 3.0
"""For the probe of a process that listens to connect."""
LAST_WORDS_SECONDS, SHUTDOWN_SECONDS = 0.2, 1.5


class Server:
    def __init__(self, command: Sequence[str], load: Load, startup_seconds: float) -> None:
        self.command, self.load, self.startup_seconds = command, load, startup_seconds
        self.smallest_batch = load.smallest_batch

    def start(self, host: Host) -> Inspector:
        self.host, self.port = host, free_port()
        env = {**search_path(host.environment), **host.runtime.attach_env(), "PORT": str(self.port)}
        self.job = host.spawn(resolved(self.command, host.environment, port=self.port), env)
        self.wait_until_listening()
        self.rest(self.job.processes, BOOTED_SECONDS, LONGEST_BOOT_SECONDS)
        self.measured = self.listeners()
        self.wrappers = {parent for each in self.measured for parent in each.parents()} - {*self.measured}
        tree = self.connect()
        with self.blaming_server():
            self.load.start(host, self.port)
        return tree

    def connect(self) -> ProcessTree:
        """The processes that listen are the main ones. The tree takes on the others by itself."""
        tree, deadline = ProcessTree(self.host, self.processes), time.monotonic() + PROBE_SECONDS
        channels: list[Channel] = []

        def missing() -> list[psutil.Process]:
            channels.extend(self.host.arrivals())
            answering = {each.pid for each in channels if not each.is_closed and each.is_responsive()}
            return [process for process in self.measured if process.pid not in answering]

        def all_connected(pause: float) -> bool:
            time.sleep(pause)
            return not missing() or time.monotonic() > deadline

        self.host.wait(all_connected)
        for process in missing():
            raise self.job.failure(
                f"The port is served by {process.name()}, which leakbook's probe did not enter. "
                "It enters Python 3.9 or newer without -I, -E or -S, and Node.js. "
                "For any other program, use the `command` workload."
            )
        # A process that replaced its program has closed its first line. Any later one is a worker thread's.
        unclaimed = {process.pid for process in self.measured}
        for channel in (each for each in channels if not each.is_closed):
            if channel.pid in unclaimed:
                unclaimed.remove(channel.pid)
                tree.add(channel)
            else:
                tree.waiting.append(channel)
        return tree

    def processes(self) -> list[psutil.Process]:
        """A wrapper such as `npm start` does no work."""
        return [process for process in self.host.descendants() if process not in self.wrappers]

    def listeners(self) -> list[psutil.Process]:
        return [process for process in self.job.processes() if self.port in listening_ports(process)]

    def wait_until_listening(self) -> None:
        """No request is spent on this, and none can reach a stranger that took the port first."""
        deadline = time.monotonic() + self.startup_seconds

        def listening(seconds: float) -> bool:
            time.sleep(seconds)
            if time.monotonic() > deadline:
                raise LimitReached(f"It had {amount(self.startup_seconds)} s.", "startup_seconds")
            return bool(self.listeners())

        try:
            self.host.wait(listening)
        except LimitReached as limit:
            others = sorted({port for each in self.job.processes() for port in listening_ports(each)})
            remedy = (
                f"It listens on {others[0]} instead: pass it {{port}}, or have it read PORT."
                if others
                else f"If it only needs more, raise {limit.option}."
            )
            raise self.job.failure(f"The server never listened on its port. {limit} {remedy}") from None

    def rest(self, processes: Callable[[], list[psutil.Process]], seconds: float, at_most: float) -> None:
        """Waits until no thread has been seen running for so long."""
        began = busy_at = time.monotonic()

        def rested(pause: float) -> bool:
            nonlocal busy_at
            time.sleep(min(pause, seconds / 10))
            busy_at = time.monotonic() if any(map(is_busy, processes())) else busy_at
            return time.monotonic() > min(busy_at + seconds, began + at_most)

        self.host.wait(rested)

    def come_to_rest(self) -> None:
        """A handler may go on after it has answered."""
        self.rest(lambda: self.measured, ANSWERED_SECONDS, LONGEST_AFTERMATH_SECONDS)

    @contextmanager
    def blaming_server(self) -> Iterator[None]:
        try:
            yield
        except BadAnswer as answer:
            ended = self.job.status(LAST_WORDS_SECONDS) is not None
            what = self.job.ending() if ended else answer
            raise self.job.failure(f"The server {what} during {self.host.activity()}.") from None

    def advance(self, steps: int, concurrency: int) -> None:
        with self.blaming_server():
            self.load.send(steps, concurrency)
        self.come_to_rest()
        if self.job.status() is None and not all(process.is_running() for process in self.measured):
            raise self.job.failure(
                f"A worker of the server ended during {self.host.activity()}, and took its memory along. "
                "If workers are recycled, as by --max-requests, turn that off."
            )

    def idle(self, seconds: float) -> None:
        self.load.pause()
        self.sleep(seconds)

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds

        def is_over(pause: float) -> bool:
            time.sleep(max(min(pause, until - time.monotonic()), 0))
            return time.monotonic() >= until

        self.host.wait(is_over)

    def stop(self) -> None:
        """It is asked first, so that it can remove its own sockets and lock files."""
        with self.blaming_server():
            self.load.stop()
        with suppress(psutil.Error, IndexError):
            self.job.processes()[0].terminate()
        self.job.status(SHUTDOWN_SECONDS)
        self.job.close()


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as placeholder:
        port: int = placeholder.getsockname()[1]
        return port


def listening_ports(process: psutil.Process) -> set[int]:
    try:
        return {
            each.laddr.port for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN
        }
    except psutil.Error:
        return set()
