"""Two ways to send requests to a server: leakbook's own, and an outside tool such as k6."""

import re
import select
import socket
import socketserver
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import Protocol

from leakbook.errors import CaseError
from leakbook.model.contracts import Host
from leakbook.workloads.commands import filled, resolved, search_path

LOOPBACK = "127.0.0.1"
FEWEST_TOOL_STEPS = 10
STATUS_LINE = re.compile(rb"HTTP/1\.[01] ([2-5]\d\d|101)")
TOOL_ENV = {"K6_NO_USAGE_REPORT": "true", "NO_PROXY": "*", "no_proxy": "*"}


class BadAnswer(Exception):
    """What the server did, such as "answered 500"."""


class Load(Protocol):
    @property
    def smallest_batch(self) -> int: ...

    def send(self, host: Host, port: int, steps: int, concurrency: int) -> None: ...


def is_expected(status: int, wanted: int | None) -> bool:
    return status == wanted if wanted else status // 100 == 2


def unexpected(status: int, wanted: int | None) -> BadAnswer:
    return BadAnswer(f"answered {status}, not {wanted or '2xx'} (if that is right, set status = {status})")


@dataclass(frozen=True)
class Requests:
    """No proxy is used and no redirect is followed, so nothing but the server is ever reached."""

    path: str
    method: str
    headers: Mapping[str, str]
    body: str | None
    status: int | None
    concurrency: int
    smallest_batch = 1

    def send(self, host: Host, port: int, steps: int, concurrency: int) -> None:
        clients = min(max(concurrency, self.concurrency), steps)
        abandoned = threading.Event()
        pool = ThreadPoolExecutor(clients)
        try:
            shares = (len(range(client, steps, clients)) for client in range(clients))
            sent = [pool.submit(self.repeat, port, share, abandoned) for share in shares]
            host.wait(lambda seconds: all_or_error(sent, seconds))
        finally:
            abandoned.set()
            pool.shutdown(wait=False)

    def repeat(self, port: int, steps: int, abandoned: threading.Event) -> None:
        """By default each request has a connection of its own, which leaves no idle timer in the server."""
        headers = {name.title(): filled(value, port=port) for name, value in self.headers.items()}
        keep_alive = headers.setdefault("Connection", "close").lower() == "keep-alive"
        body = None if self.body is None else self.body.encode()
        with closing(HTTPConnection(LOOPBACK, port, timeout=None)) as connection:
            for _ in range(steps):
                if abandoned.is_set():
                    return
                try:
                    connection.request(self.method, self.path, body, headers)
                    with connection.getresponse() as response:
                        while response.read(1 << 16):
                            pass
                except (OSError, HTTPException) as error:
                    raise BadAnswer(f"gave no proper answer ({type(error).__name__})") from None
                except ValueError:
                    raise CaseError("The server's method or headers are not valid HTTP. Mend them.") from None
                if not is_expected(response.status, self.status):
                    raise unexpected(response.status, self.status)
                if not keep_alive:
                    connection.close()


def all_or_error(futures: Sequence[Future[None]], seconds: float) -> bool:
    done, pending = wait(futures, seconds, FIRST_EXCEPTION)
    for future in done:
        future.result()
    return not pending


@dataclass(frozen=True)
class Tool:
    """It is given the port of a relay, since a tool may exit with 0 when none of its requests was served."""

    command: Sequence[str]
    status: int | None
    concurrency: int

    @property
    def smallest_batch(self) -> int:
        """k6 refuses fewer iterations than it has users."""
        return max(FEWEST_TOOL_STEPS, self.concurrency)

    def send(self, host: Host, port: int, steps: int, concurrency: int) -> None:
        statuses: list[int] = []
        with relay(port, statuses) as front:
            values = {"port": front, "steps": steps, "concurrency": max(concurrency, self.concurrency)}
            env = {**search_path(host.environment), **TOOL_ENV, "PORT": str(front)}
            with closing(host.launch(resolved(self.command, host.environment, **values), env)) as tool:
                host.wait(lambda seconds: tool.status(seconds) is not None)
        counts = Counter(statuses)
        wrong = [status for status, _ in counts.most_common() if not is_expected(status, self.status)]
        # A script may mix in refusals on purpose.
        if wrong and (max(wrong) >= 500 or len(wrong) == len(counts)) and wrong != [101]:
            raise unexpected(max(wrong), self.status)
        if tool.status():
            raise tool.failure(f"The load command {tool.ending()} during {host.activity()}.")
        if len(statuses) < steps:
            raise tool.failure(
                f"The load command got {len(statuses):,} answers from the server, out of {steps:,}. "
                "It must send {steps} HTTP requests to 127.0.0.1:{port}."
            )


@contextmanager
def relay(port: int, statuses: list[int]) -> Iterator[int]:
    """Passes connections on to `port`, and notes the status of each response."""

    class Connection(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError), socket.create_connection((LOOPBACK, port)) as server:
                other_end = {self.request: server, server: self.request}
                for end in other_end:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while server in other_end:
                    for end in select.select(list(other_end), [], [])[0]:
                        if chunk := end.recv(1 << 16):
                            statuses.extend(map(int, STATUS_LINE.findall(chunk) if end is server else ()))
                            other_end[end].sendall(chunk)
                        else:
                            other_end.pop(end).shutdown(socket.SHUT_WR)

    class Relay(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = socket.SOMAXCONN

    with Relay((LOOPBACK, 0), Connection) as front:
        threading.Thread(target=front.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield front.server_address[1]
        finally:
            front.shutdown()
