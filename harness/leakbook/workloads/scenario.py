"""A scenario file, whose step function the probe calls itself."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from leakbook.model.contracts import Channel, Host, Inspector


@dataclass
class Scenario:
    file: Path
    function: str = "step"
    channel: Channel = field(init=False, repr=False)
    smallest_batch = 1

    def start(self, host: Host) -> Inspector:
        host.spawn(host.runtime.probe_command())
        self.channel = host.accept()
        self.channel.call(
            "load",
            path=str(host.environment.locate(self.file)),
            function=self.function,
            first_roots=list(map(str, host.environment.first_roots)),
            last_roots=list(map(str, host.environment.last_roots)),
        )
        return host.inspect(self.channel)

    def advance(self, steps: int, concurrency: int) -> None:
        self.channel.call("advance", steps=steps, concurrency=concurrency)

    def stop(self) -> None:
        self.channel.call("finish")
