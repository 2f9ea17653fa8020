"""The measured process: its private channel, its limits, and an end that leaves nothing behind."""

from __future__ import annotations

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, Self

import psutil

from leakbook.errors import LimitReached, SetupError, TargetError
from leakbook.model.contracts import Environment, Runtime
from leakbook.model.units import amount, size

POLL_SECONDS = 0.02
LOG_BYTES = 4000
LONGEST_SOCKET_FOLDER = 70
# Its input closes however leakbook ends, even by kill -9.
GUARDIAN = 'while read group; do groups="$groups -$group"; done; kill -9 $groups; rm -rf "$0"'


class Process:
    """A context manager, and the `Host` of a workload."""

    def __init__(self, environment: Environment, runtime: Runtime, *, stock: bool = False) -> None:
        self.environment, self.runtime, self.stock = environment, runtime, stock
        self.children: list[psutil.Popen] = []
        self.readers: list[threading.Thread] = []
        self.log = b""
        self.activity: Callable[[], str] = lambda: "start-up"
        self.deadline = float("inf")
        """On the monotonic clock."""
        self.patience = float("inf")
        """The seconds that one wait may take."""
        self.memory_limit = float("inf")

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            short = len(os.fsencode(tempfile.gettempdir())) < LONGEST_SOCKET_FOLDER
            self.scratch = Path(tempfile.mkdtemp(prefix="leakbook-", dir=None if short else "/tmp"))
            stack.callback(shutil.rmtree, self.scratch, ignore_errors=True)
            guardian = subprocess.Popen(
                ["/bin/sh", "-c", GUARDIAN, self.scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
            self.guardian = stack.enter_context(guardian)
            self.listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            self.listener.bind(str(self.scratch / "channel"))
            self.listener.listen()
            self.cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self.cleanup:
            for process in self.tree():
                with suppress(psutil.Error):
                    process.kill()
            for child in self.children:
                child.wait()

    def spawn(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        variables = {
            **os.environ,
            **self.environment.env,
            **self.runtime.probe_env(stock=self.stock),
            "LEAKBOOK_CHANNEL": self.listener.getsockname(),
            **(env or {}),
        }
        try:
            child = psutil.Popen(
                command,
                cwd=self.environment.cwd,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            raise SetupError(f"Could not start {command[0]}: {error.strerror}. Check its path.") from None
        self.children.append(child)
        assert self.guardian.stdin
        self.guardian.stdin.write(b"%d\n" % child.pid)
        self.readers.append(threading.Thread(target=self.keep_end_of, args=[child.stdout], daemon=True))
        self.readers[-1].start()

    def keep_end_of(self, output: IO[bytes]) -> None:
        with output:
            while chunk := output.read(1 << 16):
                self.log = (self.log + chunk)[-LOG_BYTES:]

    def accept(self) -> ProbeChannel:
        self.wait_for(self.listener)
        return ProbeChannel(self.cleanup.enter_context(self.listener.accept()[0]), self)

    def tree(self) -> list[psutil.Process]:
        found: list[psutil.Process] = []
        for child in self.children:
            with suppress(psutil.Error):
                found += [child, *child.children(recursive=True)]
        return found

    def rss(self) -> int:
        total = 0
        for child in self.children:
            with suppress(psutil.Error):
                total += child.memory_info().rss
        return total

    def wait_for(self, line: socket.socket) -> None:
        began = time.monotonic()
        poll = select.poll()
        poll.register(line, select.POLLIN)
        while not poll.poll(POLL_SECONDS * 1000):
            self.check(began)

    def check(self, waiting_since: float) -> None:
        """Raises if the process has ended, or is past a limit."""
        if any(child.poll() is not None for child in self.children):
            raise self.ended()
        if time.monotonic() > self.deadline:
            raise LimitReached(f"The time limit ran out during {self.activity()}.", "--max-seconds")
        if time.monotonic() > waiting_since + self.patience:
            stalled = f"The program hung for {amount(self.patience)} s during {self.activity()}."
            raise LimitReached(stalled, "--max-seconds")
        if self.rss() > self.memory_limit:
            full = (
                f"The program passed the memory limit of {size(self.memory_limit)} during {self.activity()}."
            )
            raise LimitReached(full, "--max-memory")

    def ended(self) -> TargetError:
        for reader in self.readers:
            reader.join(0.5)
        status = next((child.returncode for child in self.children if child.poll() is not None), None)
        if status is None:
            how = "closed its line to leakbook"
        elif status < 0:
            how = f"was killed by signal {-status} ({signal.strsignal(-status)})"
        else:
            how = f"exited with status {status}"
        return self.failure(f"The program {how} during {self.activity()}.")

    def failure(self, what: str) -> TargetError:
        log = self.log.decode(errors="replace").strip()
        return TargetError(f"{what} The end of its output:\n{log}" if log else what)


class ProbeChannel:
    def __init__(self, line: socket.socket, process: Process) -> None:
        self.line, self.process = line, process

    def call(self, operation: str, /, **arguments: Any) -> Any:
        received = bytearray()
        try:
            self.line.sendall(json.dumps([operation, arguments]).encode() + b"\n")
            while not received.endswith(b"\n"):
                self.process.wait_for(self.line)
                if not (chunk := self.line.recv(1 << 20)):
                    raise self.process.ended()
                received += chunk
        except ConnectionError:
            raise self.process.ended() from None
        reply = json.loads(received)
        if "error" in reply:
            raise TargetError(f"The program failed during {reply['during']}:\n{reply['error']}")
        return reply.get("value")
