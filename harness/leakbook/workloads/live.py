"""A program under its own traffic: one that is running already, or one that leakbook starts."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from leakbook.errors import CaseError
from leakbook.probe.python import linux
from leakbook.probe.python.live.recorder import FORMAT
from leakbook.probe.python.live.session import REQUEST, make_request, open_request
from leakbook.probe.python.live.standby import for_children
from leakbook.process.entering.checks import CannotEnter, require_enterable, require_ours, runtime_of
from leakbook.process.machine import memory_room, private_resident
from leakbook.runtimes.recorders import node_recorder, python_recorder

YOUNGEST_SECONDS = 1.5
"""A younger process may be starting up, or may be about to end."""
ENDING_SECONDS = 10.0
GONE = (psutil.Error, FileNotFoundError, ProcessLookupError)


class LiveProgram:
    """Its processes, each of which is also followed from outside in case no recorder gets in."""

    root: psutil.Process

    def __init__(self, folder: Path, snapshots: bool) -> None:
        self.folder = folder
        self.recorders = {"python": folder / "leakbook_recorder.py", "node": folder / "leakbook_recorder.cjs"}
        self.recorders["python"].write_text(python_recorder(), "utf-8")
        self.recorders["node"].write_text(node_recorder(), "utf-8")
        self.known: dict[psutil.Process, float] = {}
        """When each was first sampled."""
        self.refusals: dict[int, str] = {}
        make_request(str(folder), sys.maxsize, os.getpid(), snapshots=snapshots)
        self.session = (open_request(str(folder)) or {})["session"]

    def processes(self) -> list[psutil.Process]:
        """A child that has outlived its parent stays."""
        found = dict.fromkeys([self.root, *self.known])
        for parent in [self.root] if is_alive(self.root) else list(self.known):
            with suppress(*GONE):
                found |= dict.fromkeys(parent.children(recursive=True))
        return [each for each in found if is_alive(each) and each.pid != os.getpid()]

    def look(self) -> bool:
        """False once the program has ended."""
        processes = self.processes()
        self.known = {each: began for each, began in self.known.items() if each in processes}
        for process in processes:
            with suppress(*GONE):
                self.sample(process)
        return bool(processes)

    def sample(self, process: psutil.Process) -> None:
        records: list[dict[str, object]] = []
        if process not in self.known:
            self.known[process] = time.time()
            times = {"began": self.known[process], "age": self.known[process] - process.create_time()}
            records.append({"process": {"format": FORMAT, "pid": process.pid, **times}})
        memory, (room, limit, is_cgroup) = process.memory_info(), memory_room(process.pid)
        row = {
            "seconds": time.time() - self.known[process],
            "rss": memory.rss,
            "outside": private_resident(process),
            "work": sum(process.cpu_times()[:2]),
            "spent": 0,
            "waits": process.num_ctx_switches().voluntary,
        }
        records.append({"sample": row | {"room": room, "limit": limit, "cgroup": int(is_cgroup)}})
        with (self.folder / f"leakbook-{self.session}-{process.pid}.outside.jsonl").open("a") as file:
            file.writelines(json.dumps(each) + "\n" for each in records)

    def leave(self) -> None:
        (self.folder / REQUEST).unlink(missing_ok=True)


class RunningProgram(LiveProgram):
    """It is not ours, so it is only ever entered and left."""

    def __init__(self, pid: int, folder: Path, *, snapshots: bool = False) -> None:
        super().__init__(folder, snapshots)
        self.entered: set[psutil.Process] = set()
        if not linux.AVAILABLE:
            raise CannotEnter(pid, "can be entered only on Linux", "Use `leakbook watch -- COMMAND`.")
        try:
            self.root = psutil.Process(pid)
            require_ours(self.root)
            # It may be a shell or a supervisor, whose children do the work.
            if not (first := next((each for each in self.processes() if runtime_of(each.pid)), None)):
                raise CannotEnter(
                    pid,
                    f"is {self.root.name()}, and neither it nor a child is CPython or Node.js",
                    "Give the PID of the program that grows.",
                )
            time.sleep(max(min(first.create_time() + YOUNGEST_SECONDS - time.time(), YOUNGEST_SECONDS), 0))
            self.enter(first)
        except psutil.AccessDenied, PermissionError:
            raise CannotEnter(pid, "may not be read by this user") from None
        except GONE:
            raise CaseError(
                f"There is no process {pid}. `ps -e -o pid,rss,args --sort=-rss` lists the largest."
            ) from None

    def enter(self, process: psutil.Process) -> None:
        from leakbook.process.entering.node import enter_node
        from leakbook.process.entering.python import enter_python

        if not (runtime := runtime_of(process.pid)):
            return
        self.entered.add(process)
        require_ours(process)
        require_enterable(process.pid, runtime)
        if runtime.name == "node":
            enter_node(process, self.recorders["node"], self.folder)
        else:
            enter_python(process.pid, runtime.version, self.recorders["python"], self.folder)

    def look(self) -> bool:
        is_running = super().look()
        for process in [each for each in self.known if each not in self.entered]:
            try:
                with suppress(*GONE, PermissionError):
                    if time.time() - process.create_time() >= YOUNGEST_SECONDS:
                        self.enter(process)
            except CannotEnter as refusal:
                if is_alive(process):
                    self.refusals[process.pid] = str(refusal)
        return is_running


class StartedProgram(LiveProgram):
    """It shares leakbook's input and terminal, and ends with the watch."""

    def __init__(
        self, command: Sequence[str], folder: Path, *, snapshots: bool, output_to_stderr: bool
    ) -> None:
        super().__init__(folder, snapshots)
        env = {
            name: value
            for name, value in os.environ.items()
            if name not in ("LEAKBOOK_AFTER", "LEAKBOOK_EVERY")
        }
        env |= for_children(str(folder), str(self.recorders["python"]), env)
        preload = json.dumps(str(self.recorders["node"]), ensure_ascii=False)
        env["NODE_OPTIONS"] = f"--require {preload} {env.get('NODE_OPTIONS', '')}".strip()
        try:
            self.child = subprocess.Popen(command, env=env, stdout=2 if output_to_stderr else None)
        except OSError as error:
            raise CaseError(
                f"{command[0]} cannot be run: {error.strerror}. Give the command as you would type it."
            ) from None
        self.root = psutil.Process(self.child.pid)
        self.was_signalled = False

    def pass_on(self, number: int) -> None:
        """A terminal has sent its own Ctrl-C to the command too."""
        self.was_signalled |= number in (signal.SIGINT, signal.SIGTERM)
        if number != signal.SIGINT or not is_in_foreground():
            self.child.send_signal(number)

    def leave(self) -> None:
        super().leave()
        processes = self.processes()
        if not self.was_signalled:
            self.child.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(ENDING_SECONDS)
        for end in (psutil.Process.terminate, psutil.Process.kill):
            for process in filter(is_alive, processes):
                with suppress(*GONE):
                    end(process)
            psutil.wait_procs(list(filter(is_alive, processes)), ENDING_SECONDS / 5)


def is_alive(process: psutil.Process) -> bool:
    with suppress(*GONE):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def is_in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
