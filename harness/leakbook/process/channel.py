"""The line to one probe: a JSON request out, a JSON reply back."""

import json
import math
import select
import socket
import time
from collections.abc import Callable
from typing import Any, Protocol

from leakbook.errors import TargetError
from leakbook.model.contracts import ProbeLost
from leakbook.probe.python import linux

GREETING_SECONDS = 2.0
LONGEST_CHUNK = 1 << 20


class Supervisor(Protocol):
    def wait(self, ready: Callable[[float], object]) -> None: ...

    def ended(self) -> TargetError: ...


def readable(line: socket.socket) -> Callable[[float], object]:
    poll = select.poll()
    poll.register(line, select.POLLIN)
    return lambda seconds: poll.poll(seconds * 1000)


class ProbeChannel:
    def __init__(self, line: socket.socket, supervisor: Supervisor) -> None:
        self.line, self.supervisor = line, supervisor
        self.known_pid = linux.peer_pid(line.fileno())
        self.patience = math.inf
        self.is_greeted = self.has_answered = self.is_closed = False

    @property
    def pid(self) -> int:
        """Where the system does not say, the probe does. One that gets no turn has none."""
        if self.known_pid is None and not self.is_responsive() and not self.is_closed:
            readable(self.line)(GREETING_SECONDS)
            self.is_responsive()
        return self.known_pid or 0

    def send(self, operation: str, arguments: dict[str, Any]) -> None:
        self.line.sendall(json.dumps([operation, arguments]).encode() + b"\n")

    def is_responsive(self) -> bool:
        if self.is_closed:
            return self.has_answered
        try:
            if not self.is_greeted:
                self.is_greeted = True
                self.send("greet", {})
            if not self.has_answered and readable(self.line)(0):
                self.has_answered = bool(answer := self.line.recv(LONGEST_CHUNK))
                if not self.has_answered:
                    self.close()
                elif self.known_pid is None:
                    self.known_pid = json.loads(answer).get("value")
        except ConnectionError:
            self.close()
        return self.has_answered

    def call(self, operation: str, /, **arguments: Any) -> Any:
        received, ready, deadline = bytearray(), readable(self.line), time.monotonic() + self.patience

        def answered(seconds: float) -> object:
            if time.monotonic() > deadline:
                raise ProbeLost
            return ready(seconds)

        try:
            if self.is_greeted and not self.has_answered:  # that answer comes first
                self.supervisor.wait(answered)
                self.is_responsive()
            self.send(operation, arguments)
            while not received.endswith(b"\n"):
                self.supervisor.wait(answered)
                if not (chunk := self.line.recv(LONGEST_CHUNK)):
                    raise ConnectionResetError
                received += chunk
        except ConnectionError:
            raise (ProbeLost() if self.is_expendable else self.supervisor.ended()) from None
        reply = json.loads(received)
        if "error" in reply and self.is_expendable:
            raise ProbeLost
        if "error" in reply:
            raise TargetError(f"The program failed during {reply['during']}:\n{reply['error']}")
        return reply.get("value")

    @property
    def is_expendable(self) -> bool:
        return self.patience < math.inf

    def close(self) -> None:
        self.is_closed = True
        self.line.close()
