"""Finds a command's processes where orphans cannot be adopted: by a variable that they all inherit."""

import time
from contextlib import suppress

import psutil

MARK = "LEAKBOOK_JOBS"
"""It lists the jobs that a process is part of."""
KILLING_SECONDS = 0.005


class Marked:
    def __init__(self, keeper: psutil.Process, mark: str) -> None:
        self.keeper, self.mark = keeper, mark
        self.strangers: set[psutil.Process] = set()
        self.known: set[psutil.Process] = set()

    def has_mark(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return self.mark in process.environ().get(MARK, "").split()
        return False

    def processes(self) -> list[psutil.Process]:
        """The keeper's own descendants come first. One that has been seen stays, whatever it does."""
        try:
            found = dict.fromkeys(self.keeper.children(recursive=True))
        except psutil.NoSuchProcess:
            found = {}
        for process in set(psutil.process_iter()) - self.strangers - found.keys() - {self.keeper}:
            if process in self.known or self.has_mark(process):
                found[process] = None
            else:
                self.strangers.add(process)
        self.known = set(found)
        return list(found)

    def kill(self) -> None:
        """One may start another meanwhile, so it goes on until none runs."""
        while [each for each in self.processes() if was_killed(each)]:
            time.sleep(KILLING_SECONDS)


def was_killed(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        if process.status() != psutil.STATUS_ZOMBIE:
            process.kill()
            return True
    return False
