"""Python imports this at start-up while its folder is on PYTHONPATH. It steps aside for the user's own."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def run(name: str, path: list[str]) -> object:
    spec = PathFinder.find_spec(name, path)
    if not spec or not spec.loader:
        return None
    module = module_from_spec(spec)
    if name in sys.modules:
        sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


def start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    theirs = list(sys.path)
    if sys.version_info >= (3, 9):  # noqa: UP036
        library = os.path.dirname(os.__file__)
        sys.path.sort(key=lambda entry: not entry.startswith(library))  # past modules of the same names
        load = run("launch", [os.path.dirname(here)]).load  # type: ignore[attr-defined]
        if "LEAKBOOK_RECORD" in os.environ:
            load("recording").record(os.environ["LEAKBOOK_RECORD"], os.environ["LEAKBOOK_MEMRAY"])
        elif "LEAKBOOK_CHANNEL" in os.environ:
            load("attach").attach(os.environ["LEAKBOOK_CHANNEL"])
        if "LEAKBOOK_READS" in os.environ:
            load("reads").note_reads(os.environ["LEAKBOOK_READS"])
    sys.path[:] = [*theirs, *filter(None, os.environ.get("LEAKBOOK_LAST_ROOTS", "").split(os.pathsep))]
    run("sitecustomize", theirs)


start()
