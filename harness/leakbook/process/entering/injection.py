"""Has a Python process start a thread that fetches a script from a local port. Run: PID LIBRARY PORT.

It is a process of its own, so that killing leakbook cannot leave the target in the middle of a call.
pyinjector makes the calls, and memray's attach library starts the thread. pyinjector takes the main thread
wherever it is, so this waits for a safe place, and guards what the calls would lose: signals, and
floating-point registers.
"""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from leakbook.probe.python import linux

WAITING_CALLS = {0, 7, 23, 34, 35, 43, 45, 47, 61, 128, 130, 202, 219, 230, 232, 247, 270, 271, 281, 288, 441}
"""On x86-64: read, poll, sleep, accept, wait and their like. malloc holds no lock in one."""
TRIES, WAITING_TRIES, POLLS, POLL_SECONDS = 40, 4, 100, 0.001
GET_REGISTERS, SET_REGISTERS, GET_SIGNAL_MASK, SET_SIGNAL_MASK = 0x4204, 0x4205, 0x420A, 0x420B
FLOATING_POINT_STATE, STATE_BYTES = 0x202, 32_768

libc = ctypes.CDLL(None, use_errno=True)


def ptrace(request: int, pid: int, address: int, data: ctypes.Array[ctypes.c_uint64]) -> None:
    if libc.ptrace(request, pid, ctypes.c_void_p(address), data):
        sys.exit(os.strerror(ctypes.get_errno()))


def position(pid: int) -> list[str]:
    """The system call that the main thread is in, or -1; and last, its instruction's address."""
    return linux.about(pid, "syscall").split() or sys.exit("its system call cannot be read")


def is_waiting(pid: int) -> bool:
    return position(pid)[0] in map(str, WAITING_CALLS)


def is_in_interpreter(pid: int) -> bool:
    call, *_, address = position(pid)
    maps = linux.about(pid, "maps").splitlines()
    spans = [line.split()[0].split("-") for line in maps if "python3" in line.rpartition("/")[2]]
    return call == "-1" and any(int(start, 16) <= int(address, 16) < int(end, 16) for start, end in spans)


@contextmanager
def state_kept(pid: int) -> Iterator[None]:
    """A signal that arrives meanwhile waits for the program. The new thread inherits that it takes none."""
    mask, blocked = (ctypes.c_uint64 * 1)(), (ctypes.c_uint64 * 1)(~(1 << (signal.SIGTRAP - 1)))
    state = ctypes.create_string_buffer(STATE_BYTES)
    span = (ctypes.c_uint64 * 2)(ctypes.addressof(state), STATE_BYTES)
    ptrace(GET_REGISTERS, pid, FLOATING_POINT_STATE, span)
    ptrace(GET_SIGNAL_MASK, pid, ctypes.sizeof(mask), mask)
    ptrace(SET_SIGNAL_MASK, pid, ctypes.sizeof(mask), blocked)
    try:
        yield
    finally:
        ptrace(SET_SIGNAL_MASK, pid, ctypes.sizeof(mask), mask)
        ptrace(SET_REGISTERS, pid, FLOATING_POINT_STATE, span)


def inject(pid: int, library: str, port: int) -> None:
    """Through pyinjector's C functions, since its Python ones pass no argument."""
    spec = find_spec("pyinjector.injector")
    assert spec and spec.origin
    injector = ctypes.CDLL(spec.origin)
    injector.injector_error.restype = ctypes.c_char_p

    def call(name: str, *arguments: object) -> None:
        if getattr(injector, f"injector_{name}")(*arguments):
            sys.exit(injector.injector_error().decode(errors="replace"))

    target, handle, function, result = (ctypes.c_void_p() for _ in range(4))
    for tries in range(TRIES):
        for _ in range(POLLS if tries < WAITING_TRIES else 1):
            time.sleep(POLL_SECONDS)
            if is_waiting(pid):
                break
        call("attach", ctypes.byref(target), pid)
        try:
            if is_waiting(pid) or is_in_interpreter(pid):
                with state_kept(pid):
                    call("inject", target, os.fsencode(library), ctypes.byref(handle))
                    call("remote_func_addr", target, handle, b"memray_spawn_client", ctypes.byref(function))
                    call("remote_call", target, ctypes.byref(result), function, ctypes.c_long(port))
                return
        finally:
            injector.injector_detach(target)
    sys.exit("its main thread was always in native code, where it cannot be interrupted safely")


if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    inject(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
