"""What the scoring scripts share: a timed check with default settings, and a busy machine."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

AT_ONCE = 2
SPINNERS = 12


def timed_check(*arguments):
    began = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "leakbook", "check", *arguments, "--json"], capture_output=True
    )
    return json.loads(done.stdout), time.monotonic() - began


@contextmanager
def busy_machine(spinners=SPINNERS):
    """Each spins in a session of its own, or the scheduler may give them all one share between them."""
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    with ExitStack() as stack:
        for _ in range(spinners):
            spinner = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", spin], start_new_session=True)
            )
            stack.callback(spinner.kill)
        yield
