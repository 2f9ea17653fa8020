"""All that only Linux offers: /proc, cgroups, prctl and SO_PEERCRED.

Elsewhere, or with LEAKBOOK_PORTABLE set, each function gives None or nothing, and its caller makes do with
POSIX and psutil. It imports little, since the keeper and the recorder load it too.
"""

from __future__ import annotations

import os
import sys

AVAILABLE = sys.platform == "linux" and not os.environ.get("LEAKBOOK_PORTABLE")
PROC, CGROUPS = "/proc", "/sys/fs/cgroup"
KERNEL_FOLDERS = (PROC, "/sys", "/dev", "/run")
PR_SET_CHILD_SUBREAPER = 36
NAMESPACES = ("mnt", "pid", "user", "net")
MEMORY_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""For each version of cgroups: its limit, its use, and the part of that which can be reclaimed."""
CPU_FILES = {"": ("cpu.max",), "cpu": ("cpu.cfs_quota_us", "cpu.cfs_period_us")}
CREATOR_COLUMN = 4


def text_of(path: str) -> str:
    """Empty if it cannot be read: its process may have ended, and a sandbox has only some of these files."""
    if not AVAILABLE:
        return ""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read().decode("latin-1")
    except OSError:
        return ""


def entries_of(folder: str) -> list[str]:
    try:
        return os.listdir(folder) if AVAILABLE else []
    except OSError:
        return []


def about(pid: int | str, name: str) -> str:
    return text_of(f"{PROC}/{pid}/{name}")


def figure(text: str, name: str) -> int:
    words = text.split()
    return int(words[words.index(name) + 1])


def status_field(pid: int, name: str) -> str:
    return about(pid, "status").partition(f"\n{name}:")[2].lstrip().partition("\n")[0].partition(" ")[0]


def stat_fields(pid: int | str) -> list[str]:
    """From the state on, since the name before it may hold anything."""
    return about(pid, "stat").rpartition(")")[2].split()


def own_usage() -> dict[str, int] | None:
    """Bytes of `rss`, of the `private` part of that and of `virtual` address space, and `threads`."""
    rows = (line.split() for line in about("self", "status").splitlines())
    status = {row[0]: int(row[1]) for row in rows if row and row[0].startswith(("Vm", "Rss", "Threads"))}
    if not {"VmRSS:", "VmSize:", "Threads:"} <= status.keys():
        return None
    private = status.get("RssAnon:", status["VmRSS:"]) + status.get("RssShmem:", 0)  # gVisor has neither
    sizes = {"rss": status["VmRSS:"], "private": private, "virtual": status["VmSize:"]}
    return {**{name: size * 1024 for name, size in sizes.items()}, "threads": status["Threads:"]}


def own_mappings() -> tuple[int, int]:
    """How many there are, and the bytes that are only reserved, as for each thread's malloc arena."""
    lines = about("self", "maps").splitlines()
    spans = (line.partition(" ")[0].split("-") for line in lines if " ---p " in line)
    return len(lines), sum(int(end, 16) - int(start, 16) for start, end in spans)


def thread_folders(pid: int | str) -> list[str]:
    return [f"{pid}/task/{thread}" for thread in entries_of(f"{PROC}/{pid}/task")]


def count_own_children() -> int:
    return sum(len(about(thread, "children").split()) for thread in thread_folders("self"))


def last_pid() -> str:
    """It changes whenever a process or a thread starts."""
    return text_of(f"{PROC}/sys/kernel/ns_last_pid")


def children_of(parent: int) -> list[int]:
    return [int(pid) for pid in entries_of(PROC) if pid.isdigit() and stat_fields(pid)[1:2] == [str(parent)]]


def has_running_thread(pid: int) -> bool:
    return any(stat_fields(thread)[:1] in (["R"], ["D"]) for thread in thread_folders(pid))


def scheduling_times(pids: list[int]) -> dict[str, tuple[int, int]]:
    """Nanoseconds on a core and waiting for one, of the calling thread and of each of these processes'."""
    threads = ["thread-self", *(thread for pid in pids for thread in thread_folders(pid))]
    times = ((thread, about(thread, "schedstat").split()) for thread in threads)
    return {thread: (int(words[0]), int(words[1])) for thread, words in times if words}


def own_age() -> float | None:
    import time

    if not (fields := stat_fields("self")):
        return None
    return time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[19]) / os.sysconf("SC_CLK_TCK")


def waits_of_other_threads() -> int | None:
    import resource

    if not AVAILABLE:
        return None
    whole, own = (resource.getrusage(who).ru_nvcsw for who in (resource.RUSAGE_SELF, resource.RUSAGE_THREAD))
    return whole - own


def cgroup_folders(pid: int, controller: str) -> list[tuple[str, str]]:
    """Each group that the process is in or under, with that controller, or "" for version 2."""
    folders = []
    for _, controllers, group in (line.split(":", 2) for line in about(pid, "cgroup").splitlines()):
        if not controllers or controller in controllers.split(","):
            parts = group.rstrip("/").split("/")
            paths = ("/".join(parts[:end]) for end in range(1, len(parts) + 1))
            folders += [(controllers and controller, f"{CGROUPS}/{controllers}{path}") for path in paths]
    return folders


def memory_room(pid: int) -> tuple[int, int, bool] | None:
    """The bytes left under the nearest limit, that limit, and whether it is a cgroup's."""
    if "MemAvailable:" not in (machine := text_of(f"{PROC}/meminfo")):
        return None
    rooms = [(figure(machine, "MemAvailable:") * 1024, figure(machine, "MemTotal:") * 1024, False)]
    for version, folder in cgroup_folders(pid, "memory"):
        most, used, reclaimable = MEMORY_FILES[version]
        limit, held, details = (text_of(f"{folder}/{name}").strip() for name in (most, used, "memory.stat"))
        if limit.isdigit() and held.isdigit():
            cached = figure(details, reclaimable) if reclaimable in details.split() else 0
            rooms.append((int(limit) - int(held) + cached, int(limit), True))
    return min(rooms)


def usable_cores() -> float | None:
    """By this process's affinity and its cgroups' quotas."""
    if not AVAILABLE:
        return None
    cores = [float(len(os.sched_getaffinity(0)))]
    for version, folder in cgroup_folders(os.getpid(), "cpu"):
        words = " ".join(text_of(f"{folder}/{name}") for name in CPU_FILES[version]).split()
        if len(words) == 2 and words[0].isdigit():
            cores.append(int(words[0]) / int(words[1]))
    return min(cores)


def system_v_segment_creators() -> list[int]:
    return [int(row.split()[CREATOR_COLUMN]) for row in text_of(f"{PROC}/sysvipc/shm").splitlines()[1:]]


def adopt_orphans() -> bool:
    """From now on, the descendants whose parents end become this process's children."""
    import ctypes

    return AVAILABLE and not ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def peer_pid(descriptor: int) -> int | None:
    """Of the other end of a Unix socket."""
    import socket

    if not AVAILABLE:
        return None
    with socket.fromfd(descriptor, socket.AF_UNIX, socket.SOCK_STREAM) as line:
        return line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)  # the first of pid, uid and gid


def executable_of(pid: int) -> str:
    """A path that holds even if the file has been replaced."""
    return f"{PROC}/{pid}/exe"


def foreign_namespace(pid: int) -> str | None:
    for name in set(NAMESPACES).intersection(entries_of(f"{PROC}/self/ns")):
        if os.readlink(f"{PROC}/{pid}/ns/{name}") != os.readlink(f"{PROC}/self/ns/{name}"):
            return name
    return None


def may_trace(pid: int) -> bool:
    """The kernel asks the same of this file's reader as it does for ptrace."""
    try:
        open(f"{PROC}/{pid}/mem", "rb").close()
    except PermissionError:
        return False
    return True
