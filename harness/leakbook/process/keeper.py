"""Runs one command, prints its exit status, and kills all that it started once standard input closes.

Launched by path, as `keeper.py SCRATCH COMMAND...`. Its input closes however leakbook ends, even by kill -9.
As a subreaper it adopts orphans, so a daemon cannot slip away by forking twice or leaving its session.
"""

import _thread
import ctypes
import os
import sys

PR_SET_CHILD_SUBREAPER = 36
SIGKILL, SIGPIPE = 9, 13  # importing `signal` would double the time that this takes to start
NOT_STARTED = 127


def reap(command: int) -> None:
    try:
        while True:
            pid, status = os.wait()
            if pid == command:
                os.write(1, b"%d" % os.waitstatus_to_exitcode(status))
    except OSError:  # no child is left, or nobody is listening
        return


def state_and_parent(pid: str) -> list[bytes]:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return stat.read().rpartition(b")")[2].split()[:2]
    except OSError:
        return []


def kill_descendants() -> None:
    """Each one that dies hands its own children over, for the next round."""
    own = b"%d" % os.getpid()
    while children := [int(p) for p in os.listdir("/proc") if p.isdigit() and own in state_and_parent(p)]:
        for act in (lambda pid: os.kill(pid, SIGKILL), lambda pid: os.waitpid(pid, 0)):
            for pid in children:
                try:
                    act(pid)
                except ProcessLookupError, ChildProcessError:  # `reap` got there first
                    continue


def keep(scratch: str, *command: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    streams = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), (os.POSIX_SPAWN_DUP2, 2, 1)]
    try:
        pid = os.posix_spawnp(
            command[0], command, os.environ, file_actions=streams, setpgroup=0, setsigdef=[SIGPIPE]
        )
    except OSError as error:
        print(f"Could not start {command[0]}: {error.strerror}.", file=sys.stderr, flush=True)
        os.write(1, b"%d" % NOT_STARTED)
        return
    _thread.start_new_thread(reap, (pid,))
    dismissed = os.read(0, 1)
    kill_descendants()
    if not dismissed:  # leakbook is gone, and cannot tidy up itself
        from shutil import rmtree

        rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    keep(*sys.argv[1:])
