"""Makes valid requests from an OpenAPI description, with Schemathesis. It sends none of them.

It runs as a script, in an environment that has no leakbook, and answers as a probe does.
"""

from __future__ import annotations

import json
import os
import socket
import sys
from typing import Any
from urllib.parse import urlsplit

import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings

GENERATION = {
    # Databases refuse a null byte, and the case's own headers carry the credentials.
    "allow-x00": False,
    "with-security-parameters": False,
    "allow-extra-parameters": False,
    "codec": "ascii",
}
SET_BY_SENDER = ("host", "connection", "content-length", "transfer-encoding", "accept-encoding")
METHOD_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")
LEFT_OUT_HEADERS = (*SET_BY_SENDER, *METHOD_OVERRIDES, "user-agent", "x-schemathesis-testcaseid")


def drawn(strategy: Any, count: int, turn: int) -> list[Any]:
    cases: list[Any] = []
    quick: dict[str, Any] = {"database": None, "deadline": None, "suppress_health_check": list(HealthCheck)}

    def keep(case: Any) -> None:
        cases.append(case)

    limited = settings(max_examples=count, phases=[Phase.generate], **quick)
    draw: Any = seed(turn)(limited(given(strategy)(keep)))  # type: ignore[no-untyped-call]
    draw()
    return cases


def serialised(case: Any) -> dict[str, Any]:
    request = requests.Request(**case.as_transport_kwargs(base_url="http://127.0.0.1")).prepare()
    body = request.body.encode() if isinstance(request.body, str) else request.body
    address = urlsplit(request.path_url)
    headers = request.headers.items()
    return {
        "path": address.path,
        "query": address.query,
        "headers": {name: value for name, value in headers if name.lower() not in LEFT_OUT_HEADERS},
        "body": body.decode("latin-1") if isinstance(body, bytes) else None,
    }


class Generator:
    def load(self, description: dict[str, Any]) -> str | None:
        """Gives what is wrong with it, if anything is."""
        config = schemathesis.Config.from_dict({"generation": GENERATION})
        try:
            self.schema = schemathesis.openapi.from_dict(description, config=config)
        except Exception as error:
            return str(error).strip().partition("\n")[0]
        return None

    def generate(self, method: str, path: str, count: int, turn: int) -> dict[str, Any]:
        """Fewer than `count` if there are no more. The first turn adds the description's own examples."""
        try:
            operation = self.schema[path][method]
            examples = [] if turn else operation.get_strategies_from_examples()
            written = [serialised(case) for each in examples for case in drawn(each, 1, turn)]
            made = list(map(serialised, drawn(operation.as_strategy(), count, turn)))
        except Exception:  # one route that cannot be served is no reason to give up the others
            written, made = [], []
        return {"examples": written, "requests": made}


def refuse_network(event: str, details: tuple[Any, ...]) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("the generator reaches no other host")


def serve(address: str) -> None:
    os.chdir(os.path.dirname(address))  # nothing may land in the user's folder
    generator = Generator()
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(address)
        sys.addaudithook(refuse_network)
        for request in line.makefile("rb"):
            operation, arguments = json.loads(request)
            line.sendall(json.dumps({"value": getattr(generator, operation)(**arguments)}).encode() + b"\n")


if __name__ == "__main__":
    serve(os.environ["LEAKBOOK_CHANNEL"])
