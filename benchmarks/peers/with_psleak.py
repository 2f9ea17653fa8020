"""psleak's verdict on a scenario, with its cycle check off. It needs PYTHONMALLOC=malloc."""

import importlib
import inspect
import os
import sys
from pathlib import Path

import psleak

file, function = Path(sys.argv[1]), sys.argv[2]
sys.path.insert(0, str(file.parent))
scenario = importlib.import_module(file.stem)
step, setup = getattr(scenario, function), getattr(scenario, "setup", lambda: None)
if any(map(inspect.iscoroutinefunction, (step, setup))):
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)


def call(function, *arguments):
    outcome = function(*arguments)
    return loop.run_until_complete(outcome) if inspect.iscoroutine(outcome) else outcome


state = [call(setup)][: len(inspect.signature(step).parameters)]
try:
    psleak.MemoryLeakTestCase().execute(
        lambda: call(step, *state), checkers=psleak.Checkers.exclude("gcgarbage")
    )
    verdict = "no-leak"
except psleak.Error:
    verdict = "leak"
print(f"\n{verdict}", flush=True)
os._exit(0)  # leaked threads would keep it alive
