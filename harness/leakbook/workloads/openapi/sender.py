"""Sends each route of the description in turn. One step is one request."""

import random
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from leakbook.errors import CaseError
from leakbook.model.contracts import Host
from leakbook.model.routes import NO_ANSWER, LeftOut
from leakbook.workloads.commands import filled
from leakbook.workloads.load import LOOPBACK, BadAnswer, all_or_error
from leakbook.workloads.openapi.description import Operation, operations_in, parsed, unread_paths
from leakbook.workloads.openapi.known_ids import KnownIds
from leakbook.workloads.openapi.supply import Draft, Supply, generator_python
from leakbook.workloads.routes.relayed import Relayed

ANSWER_SECONDS = 10.0
"""For one answer. The rest of a longer one is not waited for."""
LONGEST_READ_BODY, LONGEST_DESCRIPTION = 1 << 20, 1 << 26
KNOWN_ID_SHARE = 0.5
"""Of the requests. The others keep their made-up ids, since a miss can leak too."""
PATIENT_ROUNDS = 20
"""Of every route, before it is an error that none has answered 2xx, or that one now refuses the headers."""
UNAUTHORISED = 401
NOT_ALLOWED = "methods in case.toml does not allow it"
NOT_MADE = "the description gave no valid request"
ELSEWHERE = "it is described in another file"


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes = b""


class Described(Relayed):
    """No proxy is used and no redirect is followed, so nothing but the server is ever reached."""

    def __init__(
        self,
        source: str | Path,
        methods: Sequence[str],
        headers: Mapping[str, str],
        concurrency: int,
        folder: Path,
    ) -> None:
        """`source` is a path on the server, or a file."""
        super().__init__((), None, concurrency)
        self.source, self.methods, self.headers = source, methods, headers
        self.files = (source,) if isinstance(source, Path) else ()
        self.python = generator_python(folder)
        self.supply: Supply | None = None

    def start(self, host: Host, port: int) -> None:
        super().start(host, port)
        document = self.description(port)
        described = operations_in(document)
        allowed = [each for each in described if each.method in self.methods]
        if not allowed:
            others = sorted({each.method for each in described})
            remedy = f"It has {', '.join(others)}: list what may be sent in `methods`." if others else ""
            raise CaseError(
                f"The description has no route for {' or '.join(self.methods)}. {remedy or 'Use `traffic`.'}"
            )
        self.stop()
        self.supply = Supply(host, self.python, document)
        self.operations = list(filter(self.supply.restock, allowed))
        if not self.operations:
            raise CaseError(
                "No valid request could be made from the description. "
                "If it refers to other files, bundle them into one. Otherwise use `traffic`."
            )
        self.templates = [each.template for each in described]
        self.left_out = [
            *(LeftOut(each.name, NOT_ALLOWED) for each in described if each not in allowed),
            *(LeftOut(each.name, NOT_MADE) for each in allowed if each not in self.operations),
            *(LeftOut(path, ELSEWHERE) for path in unread_paths(document)),
        ]
        self.known, self.chance = KnownIds(self.templates), random.Random(0)
        for operation, examples in self.supply.examples.items():
            for example in examples:
                self.known.learn_path(operation.template, operation.base + example.path)
        self.round: list[Operation] = []
        self.served: set[Operation] = set()
        self.statuses: Counter[int] = Counter()
        self.refusals: Counter[Operation] = Counter()
        self.learning = threading.Lock()

    def description(self, port: int) -> dict[str, Any]:
        if isinstance(self.source, Path):
            return parsed(self.source.read_bytes(), self.source.name)
        path, _, query = self.source.partition("?")
        answer = self.exchange(port, "GET", Draft(path, query, {}, None), LONGEST_DESCRIPTION)
        if answer.status != 200:
            what = f"answered {answer.status}" if answer.status else "gave no answer"
            raise BadAnswer(f"{what} for its description (check openapi = {path!r}, and `headers`)")
        return parsed(answer.body, f"The answer to {path}")

    def send(self, steps: int, concurrency: int) -> None:
        waiting = deque(self.next_request() for _ in range(steps))
        clients = min(max(concurrency, self.concurrency), steps)
        pool = ThreadPoolExecutor(clients)
        try:
            sent = [pool.submit(self.work_through, waiting.popleft) for _ in range(clients)]
            self.relay.wait(lambda seconds: all_or_error(sent, seconds))
        finally:
            waiting.clear()
            pool.shutdown(wait=False)
        if self.statuses.total() >= PATIENT_ROUNDS * len(self.operations):
            self.require_success()

    def require_success(self) -> None:
        if not self.served:
            status = self.statuses.most_common(1)[0][0]
            usual = f"most got {status}" if status else "most got no answer"
            remedy = (
                "give a login in `headers`" if status in (401, 403) else "add examples to its description"
            )
            raise BadAnswer(f"answered no request with 2xx ({usual}: {remedy}, or use `traffic`)")

    def next_request(self) -> tuple[Operation, Draft]:
        """The order changes, so that nothing periodic keeps falling on one route."""
        assert self.supply
        self.round = self.round or self.chance.sample(self.operations, len(self.operations))
        operation = self.round.pop()
        return operation, self.supply.take(operation)

    def work_through(self, take: Callable[[], tuple[Operation, Draft]]) -> None:
        while True:
            try:
                operation, draft = take()
            except IndexError:
                return
            path = operation.base + draft.path
            with self.learning:
                if self.chance.random() < KNOWN_ID_SHARE:
                    path = self.known.put_into(operation.template, path, self.chance)
            answer = self.exchange(self.relay.port, operation.method, replace(draft, path=path))
            with self.learning:
                self.learn(operation, path, answer)

    def learn(self, operation: Operation, path: str, answer: Answer) -> None:
        self.statuses[answer.status] += 1
        if answer.status // 100 == 2:
            self.served.add(operation)
            self.known.learn_path(operation.template, path)
            self.known.learn_answer(operation.template, answer.body)
        self.refusals[operation] = self.refusals[operation] + 1 if answer.status == UNAUTHORISED else 0
        if self.headers and operation in self.served and self.refusals[operation] >= PATIENT_ROUNDS:
            raise BadAnswer(f"began to answer 401 to {operation.name} (give `headers` a login that lasts)")

    def exchange(self, port: int, method: str, draft: Draft, longest: int = LONGEST_READ_BODY) -> Answer:
        own = {name: filled(value, port=self.relay.port) for name, value in self.headers.items()}
        headers = {name.title(): value for name, value in (*draft.headers.items(), *own.items())}
        target = f"{draft.path}?{draft.query}" if draft.query else draft.path
        body = None if draft.body is None else draft.body.encode("latin-1")
        status, received, deadline = NO_ANSWER, bytearray(), time.monotonic() + ANSWER_SECONDS
        with closing(HTTPConnection(LOOPBACK, port, timeout=ANSWER_SECONDS)) as connection:
            try:
                connection.request(method, target, body, headers | {"Connection": "close"})
                with connection.getresponse() as response:
                    status = response.status
                    is_endless = response.headers.get_content_type() == "text/event-stream"
                    while not is_endless and time.monotonic() < deadline and (chunk := response.read1()):
                        received += chunk[: longest - len(received)]
            except OSError, HTTPException, ValueError:  # the relay counts it, and the next may do better
                pass
        return Answer(status, bytes(received))

    def stop(self) -> None:
        if self.supply:
            self.supply.helper.close()
