"""What the loads of several routes share, and the one that is an outside tool such as k6."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing

from leakbook.model.contracts import Host
from leakbook.model.routes import NO_ANSWER, LeftOut
from leakbook.workloads.commands import resolved, search_path
from leakbook.workloads.load import Load, is_expected, unexpected
from leakbook.workloads.routes.exchanges import SWITCHING_PROTOCOLS
from leakbook.workloads.routes.relay import Relay

FEWEST_TOOL_STEPS = 10
CLIENT_ENV = {"K6_NO_USAGE_REPORT": "true", "NO_PROXY": "*", "no_proxy": "*"}


class Relayed(Load):
    """It is given the port of a relay, since a client may seem content though no request was served."""

    def __init__(self, templates: Sequence[str], status: int | None, concurrency: int) -> None:
        self.templates, self.status, self.concurrency = templates, status, concurrency
        self.left_out: list[LeftOut] = []

    def start(self, host: Host, port: int) -> None:
        self.host, self.relay = host, Relay(host, port)

    def pause(self) -> None:
        self.relay.pauses += 1

    def client_env(self) -> dict[str, str]:
        return {**search_path(self.host.environment), **CLIENT_ENV, "PORT": str(self.relay.port)}

    def is_served(self, status: int) -> bool:
        return is_expected(status, self.status) or status == SWITCHING_PROTOCOLS

    def checked_answers(self, *, may_all_be_refused: bool = False) -> int:
        """How many there were in this batch. A script may mix in refusals on purpose."""
        counts: Counter[int] = self.relay.take_statuses()
        del counts[NO_ANSWER]
        wrong = [status for status in counts if not self.is_served(status)]
        is_all_wrong = len(wrong) == len(counts) and not may_all_be_refused
        if wrong and (max(wrong) >= 500 or is_all_wrong):
            raise unexpected(max(wrong), self.status)
        return counts.total()


class Tool(Relayed):
    def __init__(
        self, command: Sequence[str], templates: Sequence[str], status: int | None, concurrency: int
    ) -> None:
        super().__init__(templates, status, concurrency)
        self.command = command
        self.smallest_batch = max(FEWEST_TOOL_STEPS, concurrency)
        """k6 refuses fewer iterations than it has users."""

    def send(self, steps: int, concurrency: int) -> None:
        host = self.host
        values = {"port": self.relay.port, "steps": steps, "concurrency": max(concurrency, self.concurrency)}
        command = resolved(self.command, host.environment, **values)
        with closing(host.launch(command, self.client_env())) as tool:
            self.relay.wait(lambda seconds: tool.status(seconds) is not None)
        answers = self.checked_answers()
        if tool.status():
            raise tool.failure(f"The load command {tool.ending()} during {host.activity()}.")
        if answers < steps:
            raise tool.failure(
                f"The load command got {answers:,} answers from the server, out of {steps:,}. "
                "It must send {steps} HTTP requests to 127.0.0.1:{port}."
            )
