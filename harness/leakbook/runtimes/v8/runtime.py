"""Node.js, measured through V8's own meters and profiler."""

import json
import os
from pathlib import Path

import leakbook.probe
from leakbook.model.contracts import Channel, Environment, Inspector
from leakbook.runtimes.v8.inspector import V8Inspector
from leakbook.runtimes.v8.locations import PACKAGES, PROBE

PROBE_PATH = Path(leakbook.probe.__file__).with_name("node") / PROBE
QUIET_FLAGS = (
    # Compiled code would come and go for thousands of steps, and look like growth.
    "--no-opt",
    "--no-maglev",
    "--no-sparkplug",
    "--no-flush-bytecode",
    "--no-lazy-feedback-allocation",
    # The collector's helper threads would leave the count in mid-change.
    "--no-concurrent-sweeping",
    "--no-concurrent-array-buffer-sweeping",
    "--no-parallel-compaction",
    "--no-parallel-scavenge",
)
"""The probe sets them itself, since a server's command is the user's and NODE_OPTIONS refuses them."""
TUNABLES = (
    "glibc.malloc.arena_max=1",
    "glibc.malloc.mmap_threshold=65536",
    "glibc.malloc.trim_threshold=131072",
)
"""Native memory is read from RSS, so malloc must give back what is freed, and not keep it for later."""


class V8:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment

    def probe_command(self) -> list[str]:
        return [str(self.environment.executable), str(PROBE_PATH)]

    def probe_env(self, *, stock: bool) -> dict[str, str]:
        environment = self.environment
        first = [root for root in environment.first_roots if root.name == PACKAGES]
        # A copy of some code has left behind the packages that were installed around it.
        around = (
            folder / PACKAGES for original in environment.copies for folder in (original, *original.parents)
        )
        last = [folder for folder in around if folder.is_dir()]
        flags = () if stock else QUIET_FLAGS
        settings = {"flags": flags, "first": first, "last": last, "loaders": environment.loaders}
        env = {"LEAKBOOK_NODE": json.dumps(settings, default=str), **self.attach_env()}
        if not stock:
            env["GLIBC_TUNABLES"] = ":".join(filter(None, [os.environ.get("GLIBC_TUNABLES"), *TUNABLES]))
        return env

    def attach_env(self) -> dict[str, str]:
        theirs = {**os.environ, **self.environment.env}.get("NODE_OPTIONS", "")
        return {"NODE_OPTIONS": f"--require {json.dumps(str(PROBE_PATH), ensure_ascii=False)} {theirs}"}

    def inspect(self, channel: Channel, scratch: Path) -> Inspector:
        environment = self.environment
        return V8Inspector(
            channel, scratch, [environment.cwd, *environment.first_roots, *environment.last_roots]
        )
