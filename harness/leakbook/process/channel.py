"""The line to one probe: a JSON request out, a JSON reply back."""

from __future__ import annotations

import json
import select
import socket
import struct
from collections.abc import Callable
from typing import Any, Protocol

from leakbook.errors import TargetError

CREDENTIALS = struct.Struct("3i")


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
        peer = line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size)
        self.pid: int = CREDENTIALS.unpack(peer)[0]

    def call(self, operation: str, /, **arguments: Any) -> Any:
        received = bytearray()
        try:
            self.line.sendall(json.dumps([operation, arguments]).encode() + b"\n")
            while not received.endswith(b"\n"):
                self.supervisor.wait(readable(self.line))
                if not (chunk := self.line.recv(1 << 20)):
                    raise self.supervisor.ended()
                received += chunk
        except ConnectionError:
            raise self.supervisor.ended() from None
        reply = json.loads(received)
        if "error" in reply:
            raise TargetError(f"The program failed during {reply['during']}:\n{reply['error']}")
        return reply.get("value")

    def close(self) -> None:
        self.line.close()
