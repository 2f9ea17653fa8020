"""A scenario of the user's that runs outside the server, with any client. One step is one call of it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import leakbook.probe
from leakbook.environments.node_env import find_node
from leakbook.environments.python_env import find_python
from leakbook.environments.toolchains import runtime_for
from leakbook.environments.typescript import with_loader
from leakbook.errors import TargetError
from leakbook.model.contracts import Host, Runtime
from leakbook.model.routes import NO_ANSWER
from leakbook.runtimes.v8.locations import SUFFIXES, TYPESCRIPT_SUFFIXES
from leakbook.runtimes.v8.runtime import V8
from leakbook.workloads.load import LOOPBACK, BadAnswer
from leakbook.workloads.routes.helper import Helper
from leakbook.workloads.routes.relayed import Relayed
from leakbook.workloads.scenario import import_roots

NODE_ADAPTER = Path(leakbook.probe.__file__).with_name("clients") / "traffic.mjs"
MOST_IDLE_STEPS = 20
"""In a row with no request, or none that succeeded. A scenario may pick one at random in each step."""


class Traffic(Relayed):
    def __init__(
        self, file: Path, function: str, templates: Sequence[str], status: int | None, concurrency: int
    ) -> None:
        super().__init__(templates, status, concurrency)
        self.file, self.function, self.is_node = file, function, file.suffix in SUFFIXES
        self.helper: Helper | None = None

    def runtime(self) -> Runtime:
        """The variant's, unless the server is written in the other language."""
        if self.file.suffix in TYPESCRIPT_SUFFIXES:
            environment = self.host.environment
            if not isinstance(self.host.runtime, V8):
                environment = replace(
                    environment, executable=find_node(None, self.file.parent), first_roots=()
                )
            return V8(with_loader(environment, self.file))
        if self.is_node == isinstance(self.host.runtime, V8):
            return self.host.runtime
        executable = (find_node if self.is_node else find_python)(None, self.file.parent)
        environment = replace(self.host.environment, executable=executable, first_roots=())
        return runtime_for(environment, self.file.parent, is_node=self.is_node)

    def start(self, host: Host, port: int) -> None:
        super().start(host, port)
        if self.helper:
            self.helper.close()
        runtime, url = self.runtime(), f"http://{LOOPBACK}:{self.relay.port}"
        scenario = {"path": str(self.file), "function": self.function, "url": url}
        env = {**runtime.probe_env(stock=True), **self.client_env(), "LEAKBOOK_TRAFFIC": json.dumps(scenario)}
        self.helper = Helper(self.file.name, host, runtime.probe_command(), env, self.relay.wait)
        if self.is_node:
            self.call("load", path=str(NODE_ADAPTER), function="step")
        else:
            self.call("load", **scenario, **import_roots(host))
        described = runtime.inspect(self.helper.channel, self.helper.folder).describe()
        self.files = (self.file, *described.files)
        self.relay.take_statuses()  # what setup() sent is no step
        self.relay.take_answers()
        self.idle_steps = 0

    def call(self, operation: str, **arguments: Any) -> None:
        assert self.helper
        try:
            self.helper.channel.call(operation, **arguments)
        except TargetError as error:
            # The client may only be passing on what the server did, whose output then says more.
            statuses = self.relay.take_statuses()
            if failures := [each for each in statuses if each >= 500 and not self.is_served(each)]:
                raise BadAnswer(f"answered {max(failures)}") from None
            if NO_ANSWER in statuses:
                raise BadAnswer(f"gave no answer to a request of {self.file.name}") from None
            raise TargetError(
                str(error).replace("The program failed", f"{self.file.name} failed", 1)
            ) from None

    def send(self, steps: int, concurrency: int) -> None:
        self.call("advance", steps=steps, concurrency=max(concurrency, self.concurrency))
        is_served = any(self.is_served(status) for status in list(self.relay.statuses))
        self.idle_steps = 0 if is_served else self.idle_steps + steps
        may_wait = self.idle_steps < MOST_IDLE_STEPS
        if not (self.checked_answers(may_all_be_refused=may_wait) or may_wait):
            raise TargetError(
                f"The server answered no request in {self.idle_steps:,} steps of {self.file.name}. "
                f"{self.function}() must send HTTP requests to the address that setup(url) is given."
            )

    def stop(self) -> None:
        assert self.helper
        self.call("finish")
        self.helper.close()
