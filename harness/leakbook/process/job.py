"""One command and everything that it starts: its output, its exit status, and an end that spares nothing."""

import os
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO
from uuid import uuid4

import psutil

from leakbook.errors import SetupError, TargetError
from leakbook.probe.python import linux
from leakbook.process.marked import MARK, Marked

KEEPER = Path(__file__).with_name("keeper.py")
LOG_BYTES = 4000
LAST_WORDS_SECONDS = 0.3


class Descendants:
    """Those of a subreaper. Listing them reads every process of the machine, so it waits for a new one."""

    def __init__(self, keeper: psutil.Process) -> None:
        self.keeper = keeper
        self.listed: list[psutil.Process] = []
        self.last_pids = deque(["", ""], maxlen=2)
        """Before each of the last two listings. One alone may miss a process that was just being started."""

    def current(self) -> list[psutil.Process]:
        last_pid = linux.last_pid()
        if not last_pid or set(self.last_pids) != {last_pid}:
            self.last_pids.append(last_pid)
            self.listed = []
            with suppress(psutil.NoSuchProcess):
                self.listed = self.keeper.children(recursive=True)
            return self.listed
        return [process for process in self.listed if process.is_running()]


class KeptJob:
    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str], scratch: Path) -> None:
        program = str(cwd / command[0]) if os.sep in command[0] else command[0]
        if not shutil.which(program, path=env.get("PATH")):
            raise SetupError(f"There is no program {command[0]} to run. Install it, or give its path.")
        mark = uuid4().hex
        if not linux.AVAILABLE:
            env = {**env, MARK: f"{env.get(MARK, '')} {mark}"}
        self.keeper = psutil.Popen(
            [sys.executable, "-IS" if linux.AVAILABLE else "-I", KEEPER, scratch, *command],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self.marked = None if linux.AVAILABLE else Marked(self.keeper, mark)
        self.descendants = Descendants(self.keeper)
        self.log = b""
        self.exit_status: int | None = None
        self.exited = select.poll()
        self.exited.register(self.keeper.stdout, select.POLLIN)
        self.reader = threading.Thread(target=self.keep_end_of, args=[self.keeper.stderr], daemon=True)
        self.reader.start()

    def keep_end_of(self, output: IO[bytes]) -> None:
        with output:
            while chunk := output.read(1 << 16):
                self.log = (self.log + chunk)[-LOG_BYTES:]

    def status(self, seconds: float = 0) -> int | None:
        if self.exit_status is None and self.exited.poll(seconds * 1000):
            self.exit_status = int(self.keeper.stdout.read(16) or -signal.SIGKILL)
        return self.exit_status

    def processes(self) -> list[psutil.Process]:
        return self.marked.processes() if self.marked else self.descendants.current()

    def ending(self) -> str:
        status = self.status(LAST_WORDS_SECONDS)
        if status is None:
            return "closed its line to leakbook"
        if status < 0:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"

    def failure(self, what: str) -> TargetError:
        self.reader.join(LAST_WORDS_SECONDS)
        log = self.log.decode(errors="replace").strip()
        return TargetError(f"{what} The end of its output:\n{log}" if log else what)

    def close(self) -> None:
        if not self.keeper.stdin.closed:
            with self.keeper.stdout, suppress(BrokenPipeError), self.keeper.stdin:
                self.keeper.stdin.write(b"\n")
                self.keeper.wait()
        self.keeper.wait()
