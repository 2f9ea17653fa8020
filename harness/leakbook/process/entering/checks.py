"""Whether a process may be entered. These checks only read, so one that fails has touched nothing."""

import os
import re
import signal
from dataclasses import dataclass
from typing import Literal

import psutil

from leakbook.errors import SetupError
from leakbook.probe.python import linux
from leakbook.probe.python.linux import status_field

OTHER_WAYS = "Start it with `leakbook watch -- COMMAND`, or with the file that `leakbook recorder` writes."
ALLOW_PTRACE = "Or set kernel.yama.ptrace_scope to 0, or give the container SYS_PTRACE."
OLDEST_PYTHON = (3, 9)
PYTHON = re.compile(r"/(?:lib)?python(\d)\.(\d+)[a-z]*(?:\.so[.\d]*)?(?: \(deleted\))?$", re.MULTILINE)
NODE = re.compile(r"/(?:node|nodejs|libnode\.so[.\d]*)(?: \(deleted\))?$", re.MULTILINE)


class CannotEnter(SetupError):
    def __init__(self, pid: int, why: str, remedy: str = OTHER_WAYS) -> None:
        super().__init__(f"Process {pid} {why}. {remedy}")


@dataclass(frozen=True)
class Runtime:
    name: Literal["python", "node"]
    version: tuple[int, ...] = ()


def mapped_files(pid: int) -> str:
    return linux.about(pid, "maps")


def runtime_of(pid: int) -> Runtime | None:
    """By what it has mapped, since a server may rename itself."""
    maps = mapped_files(pid)
    if python := PYTHON.search(maps):
        return Runtime("python", tuple(map(int, python.groups())))
    return Runtime("node") if NODE.search(maps) else None


def require_ours(process: psutil.Process) -> None:
    """Of the same user and namespaces. To reach across either has crashed programs."""
    pid = process.pid
    if pid == os.getpid():
        raise CannotEnter(pid, "is leakbook's own", "Give the PID of the program that grows.")
    if process.status() == psutil.STATUS_ZOMBIE:
        raise CannotEnter(pid, "has ended", "Give the PID of a running program.")
    if process.uids().effective != os.geteuid():
        raise CannotEnter(
            pid,
            "belongs to another user",
            f"Run leakbook as that user, as with `sudo -u {process.username()}`.",
        )
    if name := linux.foreign_namespace(pid):
        remedy = "Run leakbook inside it, or start the program with the file that `leakbook recorder` writes."
        raise CannotEnter(pid, f"is in another {name} namespace, as in a container", remedy)


def require_enterable(pid: int, runtime: Runtime) -> None:
    if not (state := status_field(pid, "State")):
        raise ProcessLookupError(pid)
    if state in "tT":
        raise CannotEnter(pid, "is stopped", "Let it go on first.")
    if runtime.name == "node":
        if not int(status_field(pid, "SigCgt") or "0", 16) >> (signal.SIGUSR1 - 1) & 1:
            raise CannotEnter(pid, "does not open its inspector on SIGUSR1")
        return
    if runtime.version < OLDEST_PYTHON:
        raise CannotEnter(pid, "runs a Python older than 3.9", "Run it on a newer one.")
    if "/libc.so.6" not in mapped_files(pid):
        raise CannotEnter(pid, "does not use glibc")
    if tracer := int(status_field(pid, "TracerPid") or 0):
        raise CannotEnter(pid, f"is being traced by process {tracer}", "Detach that debugger first.")
    if not linux.may_trace(pid):
        raise CannotEnter(pid, "may not be entered: ptrace is refused", f"{OTHER_WAYS} {ALLOW_PTRACE}")
