"""A process that works beside the server, and is not measured."""

import socket
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from leakbook.errors import TargetError
from leakbook.model.contracts import Host
from leakbook.process.channel import ProbeChannel, readable


class Helper:
    """It connects to LEAKBOOK_CHANNEL, and answers as a probe does. That line is not the server's."""

    def __init__(
        self,
        name: str,
        host: Host,
        command: Sequence[str],
        env: Mapping[str, str],
        wait: Callable[[Callable[[float], object]], None],
    ) -> None:
        self.name, self.host, self.wait = name, host, wait
        self.folder = Path(tempfile.mkdtemp(dir=host.scratch))
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address := str(self.folder / "line"))
            listener.listen()
            self.job = host.launch(command, {**env, "LEAKBOOK_CHANNEL": address})
            has_called = readable(listener)
            host.wait(lambda seconds: has_called(seconds) or self.job.status() is not None)
            if not has_called(0):
                raise self.ended()
            self.channel = ProbeChannel(listener.accept()[0], self)
        host.cleanup.callback(self.close)

    def ended(self) -> TargetError:
        return self.job.failure(f"{self.name} {self.job.ending()} during {self.host.activity()}.")

    def close(self) -> None:
        self.channel.close()
        self.job.close()
