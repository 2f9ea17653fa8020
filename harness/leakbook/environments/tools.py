"""Runs git, uv, npm and builds. When one fails, its last lines become the error, without credentials."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from leakbook.case.redaction import redacted_output
from leakbook.errors import SetupError

LOG_LINES = 25
"""Room for a resolver's explanation or the end of a compiler's output, on one screen."""


def run_tool(
    command: Sequence[str | Path],
    failure: str,
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
) -> str:
    """Its standard output. `failure` says what could not be done, and what to do about it.

    `env` is laid over our own environment, and None removes a variable.
    """
    variables = {name: value for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    try:
        done = subprocess.run(command, cwd=cwd, env=variables, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        log = [f"{command[0]}: {error.strerror}"]
    else:
        if not done.returncode:
            return done.stdout.decode(errors="replace")  # text mode would split a diff's lines at each \r
        log = (done.stdout + done.stderr).decode(errors="replace").splitlines()[-LOG_LINES:]
    raise SetupError(redacted_output("\n".join([failure, *log]), map(str, command), variables))
