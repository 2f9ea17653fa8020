"""Start the probe by path: the target's environment has no leakbook, and may have any other name."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

PACKAGE = "_leakbook_probe"


def load(name: str) -> ModuleType:
    package = ModuleType(PACKAGE)
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]
    package.__spec__ = ModuleSpec(PACKAGE, None, is_package=True)
    sys.modules[PACKAGE] = package
    __import__(f"{PACKAGE}.{name}")
    return sys.modules[f"{PACKAGE}.{name}"]


if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit("leakbook measures Python 3.9 or newer. Name another interpreter with --python.")
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(os.path.realpath(__file__))]
    import json

    address, status = os.environ["LEAKBOOK_CHANNEL"], 0
    os.environ.update(json.loads(os.environ.pop("LEAKBOOK_FOR_CHILDREN")))
    load("heap_meter").choose_early()
    load("segments").note_segments(os.path.dirname(address))
    load("attach").attach_to_forks(address)
    if "LEAKBOOK_READS" in os.environ:
        load("reads").note_reads(os.environ["LEAKBOOK_READS"])
    if sys.argv[1:]:
        status = load("testing.session").serve_tests(address, **json.loads(sys.argv.pop()))
    else:
        load("agent").Agent().serve(address)
    sys.stdout.flush()
    os._exit(status)  # threads that the target left running must not keep it alive
