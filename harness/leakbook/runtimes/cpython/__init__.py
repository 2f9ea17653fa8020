"""CPython, measured through glibc's allocator and memray."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import leakbook.probe
from leakbook.model.contracts import Channel, Environment, Inspector
from leakbook.probe.python.allocators import NO_THREAD_CACHE
from leakbook.runtimes.cpython.inspector import CPythonInspector

LAUNCHER = Path(leakbook.probe.__file__).with_name("python") / "launch.py"
FREE_THREADED = re.compile(r"\.cpython-\d+t")
JEMALLOC_OPTIONS = "tcache:false,narenas:1,zero:true"
"""As for glibc. New blocks are wiped, or a stale pointer in one would pass for a reference."""
PRINT_ABI = "from importlib.machinery import EXTENSION_SUFFIXES as tags; print(tags[0])"


class CPython:
    def __init__(self, environment: Environment, cache: Path, find_memray: Callable[[str], Path]) -> None:
        """`find_memray` takes an ABI tag, and gives a folder that holds a memray built for it."""
        self.environment = environment
        self.cache = cache
        self.find_memray = find_memray

    def probe_command(self) -> list[str]:
        return [str(self.environment.executable), str(LAUNCHER)]

    def probe_env(self, *, stock: bool) -> dict[str, str]:
        env = {
            "PYTHONPYCACHEPREFIX": str(self.cache / "bytecode"),  # nothing lands in the user's folders
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONFAULTHANDLER": "1",
            "PYTHONUNBUFFERED": "1",
            "LEAKBOOK_FOR_CHILDREN": json.dumps(self.attach_env()),  # the launcher sets these, once it runs
        }
        if not stock:
            # Every object comes from malloc, and no thread keeps freed chunks that would count as in use.
            tunables = [
                os.environ.get("GLIBC_TUNABLES"),
                NO_THREAD_CACHE,
                "glibc.malloc.arena_max=1",
            ]
            env["GLIBC_TUNABLES"] = ":".join(filter(None, tunables))
            env["MALLOC_CONF"] = ",".join(filter(None, [os.environ.get("MALLOC_CONF"), JEMALLOC_OPTIONS]))
            if not FREE_THREADED.match(self.abi()):  # that build has only mimalloc
                env["PYTHONMALLOC"] = "malloc"
        return env

    def attach_env(self) -> dict[str, str]:
        environment = self.environment
        theirs = {**os.environ, **environment.env}.get("PYTHONPATH")
        first = [LAUNCHER.with_name("startup"), *environment.first_roots, *filter(None, [theirs])]
        return {
            "PYTHONPATH": os.pathsep.join(map(str, first)),
            "LEAKBOOK_LAST_ROOTS": os.pathsep.join(map(str, environment.last_roots)),
        }

    def recording_env(self, folder: Path) -> dict[str, str]:
        """Laid over `attach_env`, it has each process record its heap into `folder`, and connect no probe."""
        return {"LEAKBOOK_RECORD": str(folder), "LEAKBOOK_MEMRAY": str(self.find_memray(self.abi()))}

    def abi(self) -> str:
        if self.environment.executable.resolve() == Path(sys.executable).resolve():
            return EXTENSION_SUFFIXES[0]
        ask = [str(self.environment.executable), "-I", "-S", "-B", "-c", PRINT_ABI]
        return subprocess.run(ask, capture_output=True, text=True).stdout.strip()

    def inspect(self, channel: Channel, scratch: Path) -> Inspector:
        return CPythonInspector(channel, scratch, self.find_memray)
