"""The tests that a pytest node id selects. One step runs each once, with its fixtures."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from leakbook.model.contracts import Host, Inspector
from leakbook.workloads.scenario import ProbeDriven, import_roots


@dataclass
class Tests(ProbeDriven):
    file: Path
    selection: str
    """What follows the file in the node id, from its first `::`."""
    options: tuple[str, ...] = ()

    def start(self, host: Host) -> Inspector:
        # Relative, since pytest refuses brackets anywhere in a path.
        node_id = os.path.relpath(host.environment.locate(self.file), host.environment.cwd) + self.selection
        arguments = {"node_id": node_id, "options": self.options, **import_roots(host)}
        host.spawn([*host.runtime.probe_command(), json.dumps(arguments)])
        return self.connect(host)

    def advance(self, steps: int, concurrency: int) -> None:
        super().advance(steps, 1)  # pytest runs one test at a time
