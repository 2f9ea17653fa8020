"""Stands between a client and the server, and counts the answers to each request."""

import select
import socket
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from leakbook.model.contracts import Host
from leakbook.model.routes import RequestLine
from leakbook.workloads.load import LOOPBACK
from leakbook.workloads.routes.exchanges import AnswerReader, RequestReader
from leakbook.workloads.routes.turnstile import Observer, Turn, Turnstile

CHUNK_BYTES = 1 << 16


class Relay:
    """It passes bytes on unchanged, and only to the server's port."""

    def __init__(self, host: Host, server_port: int) -> None:
        self.host, self.server_port = host, server_port
        self.answers: Counter[tuple[RequestLine, int]] = Counter()
        self.statuses: Counter[int] = Counter()
        self.counting = threading.Lock()
        self.turnstile: Turnstile | None = None
        self.reuses_connections = False
        self.pauses = 0
        """A connection to the server that is older than the last pause is not used again."""
        self.listener = socket.create_server((LOOPBACK, 0), backlog=socket.SOMAXCONN)
        self.port: int = self.listener.getsockname()[1]
        host.cleanup.callback(self.close)
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=Connection(self, self.listener.accept()[0]).run, daemon=True).start()

    def close(self) -> None:
        with suppress(OSError), self.listener:
            self.listener.shutdown(socket.SHUT_RDWR)  # closing alone would not end `accept`

    def note(self, request: RequestLine | None, status: int) -> None:
        with self.counting:
            self.statuses[status] += 1
            if request:
                self.answers[request, status] += 1

    def take_statuses(self) -> Counter[int]:
        """Since they were last taken."""
        with self.counting:
            statuses, self.statuses = self.statuses, Counter()
        return statuses

    def take_answers(self) -> Counter[tuple[RequestLine, int]]:
        with self.counting:
            answers, self.answers = self.answers, Counter()
        return answers

    @contextmanager
    def one_at_a_time(self, observer: Observer) -> Iterator[None]:
        turnstile = self.turnstile = Turnstile(observer)
        try:
            yield
        finally:
            turnstile.is_open, self.turnstile = True, None

    def wait(self, ready: Callable[[float], object]) -> None:
        """As the host does. A client waits here, so that its requests get their turns."""

        def is_ready(seconds: float) -> object:
            if not self.turnstile or self.turnstile.is_open:
                return ready(seconds)
            self.turnstile.serve(seconds)
            return ready(0)

        self.host.wait(is_ready)


class Connection:
    def __init__(self, relay: Relay, client: socket.socket) -> None:
        self.relay, self.client = relay, client
        self.server: socket.socket | None = None
        self.requests, self.answers = RequestReader(), AnswerReader(relay.note)
        self.turn: Turn | None = None
        self.pauses = relay.pauses
        self.is_used = self.has_client_finished = False

    def run(self) -> None:
        with suppress(OSError):
            self.client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self.pass_on():
                pass
        self.answers.end()
        with self.client, self.server or nullcontext():
            if self.turn:
                self.turn.answered.set()
                self.turn.closed.set()

    def pass_on(self) -> bool:
        """False once the connection is over."""
        ends = select.poll()
        for end in filter(None, [self.server, None if self.has_client_finished else self.client]):
            ends.register(end, select.POLLIN)
        ready = dict(ends.poll())
        if self.server and self.server.fileno() in ready:
            return self.from_server(self.server)
        return self.from_client()

    def connect(self) -> socket.socket:
        """Only once there is a request: a server with one thread would wait on an empty connection."""
        if not self.server:
            self.server = socket.create_connection((LOOPBACK, self.relay.server_port))
            self.server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.server

    def drop_if_stale(self) -> None:
        """A jump of the clock fires the server's keep-alive timer, perhaps just as this request arrives."""
        if self.server and self.pauses != self.relay.pauses and self.answers.is_idle:
            self.server.close()
            self.server = None
        self.pauses = self.relay.pauses

    def from_client(self) -> bool:
        if not (chunk := self.client.recv(CHUNK_BYTES)):
            self.has_client_finished = True
            return self.hang_up()
        if not self.answers.has_switched and (requests := self.requests.read(chunk)):
            self.relay.reuses_connections |= self.is_used
            self.is_used = True
            self.drop_if_stale()
            # Requests that are pipelined cannot be told apart.
            if (turnstile := self.relay.turnstile) and len(requests) == 1 and self.answers.is_idle:
                self.turn = Turn(requests[0], self.connect if self.relay.reuses_connections else None)
                turnstile.enter(self.turn)
            self.answers.unanswered.extend(requests)
        self.connect().sendall(chunk)
        return True

    def hang_up(self) -> bool:
        """What the server does when a shared connection closes is not the doing of its last request."""
        turnstile, is_between = self.relay.turnstile, self.relay.reuses_connections and self.answers.is_idle
        with turnstile.measuring if turnstile and is_between else nullcontext():
            if self.server:
                self.server.shutdown(socket.SHUT_WR)
        return self.server is not None

    def from_server(self, server: socket.socket) -> bool:
        if chunk := server.recv(CHUNK_BYTES):
            self.answers.read(chunk)
            self.client.sendall(chunk)
            if self.turn and self.answers.is_idle:
                self.turn.answered.set()
            return True
        # A snapshot may outlast the server's keep-alive. The client made no such pause, and need not know.
        is_kept = self.answers.is_idle and self.answers.keeps_alive and self.requests.keeps_alive
        server.close()
        self.server = None
        return is_kept and not self.has_client_finished
