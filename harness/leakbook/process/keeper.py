"""Runs one command, prints its exit status, and kills all that it started once standard input closes.

Launched by path, as `keeper.py SCRATCH COMMAND...`. Its input closes however leakbook ends, even by kill -9.
As a subreaper it adopts orphans, so a daemon cannot slip away by forking twice or leaving its session.
Where there are no subreapers, it finds them by a variable that they inherit.
"""

import _thread
import os
import sys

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


def kill_adopted() -> None:
    """Each one that dies hands its own children over, for the next round."""
    while children := linux.children_of(os.getpid()):
        for act in (lambda pid: os.kill(pid, SIGKILL), lambda pid: os.waitpid(pid, 0)):
            for pid in children:
                try:
                    act(pid)
                except ProcessLookupError, ChildProcessError:  # `reap` got there first
                    continue


def kill_marked() -> None:
    import psutil

    from leakbook.process.marked import MARK, Marked

    Marked(psutil.Process(), os.environ[MARK].split()[-1]).kill()


def keep(scratch: str, *command: str) -> None:
    adopts = linux.adopt_orphans()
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
    (kill_adopted if adopts else kill_marked)()
    if not dismissed:  # leakbook is gone, and cannot tidy up itself
        from shutil import rmtree

        rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    sys.path.append(os.path.join(os.path.dirname(__file__), "..", "probe", "python"))
    import linux  # type: ignore[import-not-found]  # by path, since Python starts faster without its packages

    keep(*sys.argv[1:])
