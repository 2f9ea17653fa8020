"""What a server's load is, and the simplest one: the same request again and again."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from leakbook.errors import CaseError
from leakbook.model.contracts import Host
from leakbook.workloads.commands import filled

LOOPBACK = "127.0.0.1"


class BadAnswer(Exception):
    """What the server did, such as "answered 500"."""


class Load(ABC):
    smallest_batch = 1
    files: tuple[Path, ...] = ()
    """Those that the requests come from. A saved run rests on them too."""

    @abstractmethod
    def start(self, host: Host, port: int) -> None:
        """The server listens by now. A run may start it more than once."""

    @abstractmethod
    def send(self, steps: int, concurrency: int) -> None: ...

    def pause(self) -> None:  # noqa: B027
        """No request comes for a while, and the server's clock may have jumped."""

    def stop(self) -> None:  # noqa: B027
        """The server still runs."""


def is_expected(status: int, wanted: int | None) -> bool:
    return status == wanted if wanted else status // 100 == 2


def unexpected(status: int, wanted: int | None) -> BadAnswer:
    return BadAnswer(f"answered {status}, not {wanted or '2xx'} (if that is right, set status = {status})")


@dataclass
class Requests(Load):
    """No proxy is used and no redirect is followed, so nothing but the server is ever reached."""

    path: str
    method: str
    headers: Mapping[str, str]
    body: str | None
    status: int | None
    concurrency: int

    def start(self, host: Host, port: int) -> None:
        self.host, self.port = host, port

    def send(self, steps: int, concurrency: int) -> None:
        clients = min(max(concurrency, self.concurrency), steps)
        abandoned = threading.Event()
        pool = ThreadPoolExecutor(clients)
        try:
            shares = (len(range(client, steps, clients)) for client in range(clients))
            sent = [pool.submit(self.repeat, self.port, share, abandoned) for share in shares]
            self.host.wait(lambda seconds: all_or_error(sent, seconds))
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
