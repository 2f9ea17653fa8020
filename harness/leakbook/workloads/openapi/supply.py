"""An endless supply of valid requests. A fixed set would let a leak that is keyed by a value level off."""

import sys
from collections import Counter
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import leakbook.probe
from leakbook.environments.cache import built
from leakbook.environments.python_env import with_packages
from leakbook.errors import CaseError
from leakbook.model.contracts import Host
from leakbook.workloads.openapi.description import Operation
from leakbook.workloads.routes.helper import Helper

SCHEMATHESIS = "schemathesis~=4.32.5"
"""It gets an environment of its own: its pytest plugin would slow every test run beside leakbook."""
GENERATOR = Path(leakbook.probe.__file__).with_name("clients") / "generator.py"
FIRST_DRAW, LARGEST_DRAW = 20, 200
"""A draw starts with the simplest values, so large ones repeat less. The first delays the start."""


@dataclass(frozen=True)
class Draft:
    path: str
    query: str
    headers: dict[str, str]
    body: str | None
    """Its bytes, read as Latin-1."""


def generator_python(folder: Path) -> Path:
    python = Path(sys.executable)
    return python if find_spec("schemathesis") else with_packages(python, [SCHEMATHESIS], folder)


class Supply:
    def __init__(self, host: Host, python: Path, description: dict[str, Any]) -> None:
        command = [str(python), "-I", str(GENERATOR)]
        # Hypothesis would keep its tables of Unicode in the case's folder.
        env = {"HYPOTHESIS_STORAGE_DIRECTORY": str(built("hypothesis", SCHEMATHESIS, lambda folder: None))}
        self.helper = Helper("The generator of requests", host, command, env, host.wait)
        if complaint := self.helper.channel.call("load", description=description):
            raise CaseError(f"The OpenAPI description is not valid: {complaint} Mend it, or use `traffic`.")
        self.stock: dict[Operation, list[Draft]] = {}
        self.examples: dict[Operation, list[Draft]] = {}
        self.last_draw: dict[Operation, list[Draft]] = {}
        self.turns: Counter[Operation] = Counter()

    def restock(self, operation: Operation) -> bool:
        """False if no request can be made for it."""
        turn, drafts = self.turns[operation], self.last_draw.get(operation, [])
        if turn and len(drafts) < FIRST_DRAW:  # those were all that there are
            self.stock[operation] = list(drafts)
            return bool(drafts)
        self.turns[operation] += 1
        count = min(FIRST_DRAW * (turn + 1), LARGEST_DRAW)
        made = self.helper.channel.call(
            "generate", method=operation.method, path=operation.path, count=count, turn=turn
        )
        examples = self.examples.setdefault(operation, [Draft(**each) for each in made["examples"]])
        drafts = self.last_draw[operation] = [Draft(**each) for each in made["requests"]] or drafts
        self.stock[operation] = [*drafts, *examples]
        return bool(drafts)

    def take(self, operation: Operation) -> Draft:
        if not self.stock[operation]:
            self.restock(operation)
        return self.stock[operation].pop()
