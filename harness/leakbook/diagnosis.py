"""What `leakbook doctor` finds on this machine: each by trying it, with what will not work and the remedy."""

import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from leakbook.analysis.verdict.thresholds import COARSE_STEPS
from leakbook.environments import node_env, python_env
from leakbook.environments.cache import cache_root
from leakbook.errors import LeakbookError
from leakbook.model import samples as column
from leakbook.model.contracts import Environment
from leakbook.model.units import size
from leakbook.probe.python import linux
from leakbook.process.entering.checks import ALLOW_PTRACE
from leakbook.process.machine import cores, memory_room
from leakbook.process.supervisor import Process
from leakbook.runtimes.cpython import CPython
from leakbook.sampling.measurement import DEFAULT_HEADROOM
from leakbook.sampling.scheduler import default_jobs

PROBE_SECONDS = 30.0
ORPHAN = "import subprocess, sys; print(subprocess.Popen(sys.argv[1:], stdout=-3, stderr=-3).pid)"
WAIT_FOR_INPUT = "import sys; sys.stdin.read()"
START_IT_INSTEAD = "Use `leakbook watch -- COMMAND`, or the recorder."


@dataclass(frozen=True)
class Observation:
    topic: str
    found: str
    state: Literal["ok", "limited", "broken"] = "ok"
    problem: str | None = None
    remedy: str | None = None


def system() -> Observation:
    library = " ".join(platform.libc_ver()).strip()
    found = ", ".join(filter(None, [f"{platform.system()} on {platform.machine()}", library]))
    if linux.AVAILABLE:
        return Observation("system", found)
    problem = (
        "This is the portable path. Time that is lost to other work counts as evidence, and System V "
        "segments are not counted."
    )
    return Observation(
        "system", found, "limited", problem, "Measure on a quiet machine, or in a Linux container."
    )


def interpreter_and_meter(wanted: str | None) -> Iterator[Observation]:
    python = python_env.find_python(wanted, Path.cwd())
    with tempfile.TemporaryDirectory() as empty:
        environment = Environment(python, Path(empty))
        runtime = CPython(
            environment, cache_root(), lambda abi: python_env.find_memray(python, Path.cwd(), abi)
        )
        with Process(environment, runtime) as process:
            process.patience = PROBE_SECONDS
            process.spawn(runtime.probe_command())
            inspector = process.inspect(process.accept())
            described = inspector.describe()
            yield Observation("interpreter", f"{described.runtime}, at {python}")
            yield attempt("meter", lambda: meter(described.meter, inspector.sample()))

            def tracer() -> Observation:
                inspector.start_profile(Path(empty, "capture.bin"))
                return Observation("memray", "starts in that interpreter")

            yield attempt("memray", tracer)


def meter(name: str, sample: dict[str, float]) -> Observation:
    if sample[column.COARSE_METER]:
        problem = f"Native memory shows only by the page, so a clean verdict takes {COARSE_STEPS:,} steps."
        return Observation("meter", name, "limited", problem, "Use glibc, or preload jemalloc.")
    if "tracemalloc" in name:
        problem = "Objects are counted by tracemalloc, which makes each step several times as slow."
        return Observation("meter", name, "limited", problem, "For speed, use a Python that has the GIL.")
    return Observation("meter", name)


def node() -> Observation:
    try:
        executable = node_env.find_node(None, Path.cwd())
    except LeakbookError as error:
        return Observation("node", "none", "limited", "Node.js programs cannot be measured.", str(error))
    version = subprocess.run([executable, "--version"], capture_output=True, text=True).stdout.strip()
    return Observation("node", f"{version}, at {executable}")


def ptrace() -> Observation:
    """Tried on a process of our own that is no longer our descendant, as a user's program is not."""
    refused = "`leakbook watch PID` cannot enter a Python process."
    if not linux.AVAILABLE:
        return Observation("ptrace", "not used here", "limited", refused, START_IT_INSTEAD)
    python = [sys.executable, "-I", "-S", "-c"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*python, ORPHAN, *python, WAIT_FOR_INPUT], **pipes) as parent:  # type: ignore[call-overload]
        pid = int(parent.stdout.read())
        parent.wait()
        is_allowed = linux.may_trace(pid)
    if not is_allowed:
        return Observation("ptrace", "refused", "limited", refused, f"{START_IT_INSTEAD} {ALLOW_PTRACE}")
    if not find_spec("pyinjector"):
        problem = "On this processor, `leakbook watch PID` enters only Python 3.14 or newer, and Node.js."
        return Observation("ptrace", "allowed", "limited", problem, START_IT_INSTEAD)
    return Observation("ptrace", "allowed")


def limits() -> Observation:
    room = memory_room()
    whose = "the container's limit" if room.is_cgroup else "the machine's"
    found = f"{size(room.free)} free of {whose} {size(room.limit)}; cores {cores()}, jobs {default_jobs()}"
    if room.free >= DEFAULT_HEADROOM:
        return Observation("limits", found)
    problem = f"A run is stopped once it has grown by {size(room.free / 2)}."
    return Observation("limits", found, "limited", problem, "If that cuts runs short, allow more memory.")


def attempt(topic: str, look: Callable[[], Observation]) -> Observation:
    try:
        return look()
    except LeakbookError as error:
        return broken(topic, error)


def broken(topic: str, error: LeakbookError) -> Observation:
    what = (
        "No leak can be traced to its line." if topic == "memray" else "Python programs cannot be measured."
    )
    return Observation(topic, "failed", "broken", what, str(error).strip().rpartition("\n")[2])


def diagnose(python: str | None = None) -> list[Observation]:
    observations = [system()]
    try:
        observations += interpreter_and_meter(python)
    except LeakbookError as error:
        observations.append(broken("interpreter", error))
    return [*observations, node(), ptrace(), limits()]
