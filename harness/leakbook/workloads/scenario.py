"""A scenario file, whose step function the probe calls itself."""

from dataclasses import dataclass
from pathlib import Path

from leakbook.model.contracts import Host, Inspector
from leakbook.workloads.process_tree import ProcessTree


class ProbeDriven:
    """A workload whose steps the probe runs. As it stands, it is one that somebody else has started."""

    smallest_batch = 1

    def start(self, host: Host) -> Inspector:
        return self.connect(host)

    def connect(self, host: Host) -> Inspector:
        self.channel = host.accept()
        tree = ProcessTree(host, host.descendants)
        tree.add(self.channel)
        return tree

    def advance(self, steps: int, concurrency: int) -> None:
        self.channel.call("advance", steps=steps, concurrency=concurrency)

    def idle(self, seconds: float) -> None:
        self.channel.call("idle", seconds=seconds)

    def stop(self) -> None:
        self.channel.call("finish")


@dataclass
class Scenario(ProbeDriven):
    file: Path
    function: str = "step"

    def start(self, host: Host) -> Inspector:
        host.spawn(host.runtime.probe_command())
        inspector = self.connect(host)
        path = str(host.environment.locate(self.file))
        self.channel.call("load", path=path, function=self.function, **import_roots(host))
        return inspector


def import_roots(host: Host) -> dict[str, list[str]]:
    return {
        "first_roots": list(map(str, host.environment.first_roots)),
        "last_roots": list(map(str, host.environment.last_roots)),
    }
