"""Loads a scenario and calls its functions."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import inspect
import io
import os
import resource
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from traceback import walk_tb
from types import AsyncGeneratorType, CoroutineType, GeneratorType, ModuleType
from typing import TYPE_CHECKING, Any

from .stacks import Refusal

if TYPE_CHECKING:
    from .loop import SharedLoop
    from .trio_loop import TrioLoop

STEPS_BETWEEN_YIELDS = 64


class NoInput(io.TextIOWrapper):
    """An empty standard input would let a program skip its work and pass as clean."""

    def read(self, *_: object) -> Any:
        raise OSError("a scenario has no standard input: give it its data in setup()")

    readline = readlines = __next__ = read


def isolate() -> None:
    """Reading standard input fails however it is tried, and leaked descriptors have room."""
    unreadable = os.open(os.devnull, os.O_WRONLY)
    os.dup2(unreadable, 0)
    os.close(unreadable)
    sys.stdin = NoInput(open(0, "rb", closefd=False))  # noqa: SIM115
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


def import_scenario(path: str, first_roots: list[str], last_roots: list[str]) -> ModuleType:
    folder, name = os.path.dirname(path), os.path.splitext(os.path.basename(path))[0]
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        name = f"{package}.{name}"
    last_roots = [root for root in last_roots if not os.path.exists(os.path.join(root, "__init__.py"))]
    top = name.partition(".")[0]
    standard = [os.path.dirname(os.__file__), os.path.join(os.path.dirname(os.__file__), "lib-dynload")]
    shadows = top in sys.modules or top in sys.builtin_module_names
    if shadows or importlib.machinery.PathFinder.find_spec(top, standard):
        name, last_roots = "scenario", [folder, *last_roots]
    else:
        first_roots = [folder, *first_roots]
    sys.path[:] = [*first_roots, *sys.path, *last_roots]
    if os.path.exists(os.path.join(folder, top, "__init__.py")):
        importlib.import_module(name.rpartition(".")[0] or top)
    spec = importlib.util.spec_from_file_location(
        name, path, loader=importlib.machinery.SourceFileLoader(name, path)
    )
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules[name] = sys.modules.pop(name, module)  # after what it imported, as a true import would be
    return module


def takes_state(function: Callable[..., Any], has_setup: bool) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a builtin
        return False
    positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    if not has_setup and positional and positional[0].default is positional[0].empty:
        name = getattr(function, "__name__", "step")
        raise Refusal(f"{name}() takes a parameter, but there is no setup() to supply it. Add one.")
    return has_setup and bool(positional)


def is_trio_out_of_place(error: BaseException) -> bool:
    if "trio" not in sys.modules or not isinstance(error, (RuntimeError, AttributeError)):
        return False
    package = os.path.dirname(str(sys.modules["trio"].__file__))
    return any(frame.f_code.co_filename.startswith(package) for frame, _ in walk_tb(error.__traceback__))


class Steps:
    def __init__(self) -> None:
        self.functions: dict[str, Callable[[], Any]] = {}
        self.state: object = None
        self.loop: SharedLoop | TrioLoop | None = None
        self.is_async: bool | None = None
        self.phase = "start-up"
        self.done = 0

    def readings(self) -> dict[str, float]:
        """What only the steps can count."""
        return {}

    def activity(self) -> str:
        return f"step {self.done + 1:,}" if self.phase == "step" else self.phase

    def load(
        self, path: str, function: str, first_roots: list[str], last_roots: list[str], url: str = ""
    ) -> None:
        """`url` is the address of the server, if the scenario is its traffic."""
        self.phase = "import"
        sys.argv[:] = [path]
        isolate()
        names = vars(import_scenario(path, first_roots, last_roots))
        if not callable(names.get(function)):
            raise Refusal(
                f"{os.path.basename(path)} has no function {function}(). "
                "Define it, or name another as file.py:function."
            )
        others = {name: names[name] for name in ("setup", "teardown", "gauges") if callable(names.get(name))}
        if url:
            setup = others.get("setup", lambda url: url)
            others["setup"] = partial(setup, url) if takes_state(setup, has_setup=True) else setup
        self.begin(step=names[function], **others)
        # A forked child that returns from its step must not run the rest of the batch.
        os.register_at_fork(after_in_child=lambda: self.functions.update(step=lambda: os._exit(0)))

    def begin(self, setup: Callable[[], Any] | None = None, **functions: Callable[..., Any]) -> None:
        self.phase = "setup()"
        if setup:
            self.state = self.call(setup)
        for name, function in functions.items():
            wants_state = takes_state(function, has_setup=setup is not None)
            self.functions[name] = partial(function, self.state) if wants_state else function

    def call(self, function: Callable[[], Any]) -> Any:
        outcome = function()
        if isinstance(outcome, (GeneratorType, AsyncGeneratorType)) and self.phase != "step":
            raise Refusal(f"{self.phase} yields. Return the state, and clean up in teardown().")
        return self.wait_on_either_loop(outcome, function) if isinstance(outcome, CoroutineType) else outcome

    def wait_on_either_loop(self, coroutine: Awaitable[Any], function: Callable[[], Any]) -> Any:
        """Nothing says that a function is written for trio, until it fails on asyncio."""
        try:
            return self.wait(coroutine)
        except Exception as error:
            if self.done or not (self.loop and self.loop.task and is_trio_out_of_place(error)):
                raise
        from .trio_loop import TrioLoop

        self.close_loop()
        self.start_loop(TrioLoop)
        return self.wait(function())

    def start_loop(self, kind: Callable[[], SharedLoop | TrioLoop]) -> None:
        self.loop = kind()

    def close_loop(self) -> None:
        if self.loop:
            self.loop.close()

    def wait(self, awaitable: Awaitable[Any]) -> Any:
        if self.loop is None:
            from .loop import SharedLoop

            self.loop = SharedLoop()
        return self.loop.run(awaitable)

    def advance(self, steps: int, concurrency: int) -> None:
        self.phase = "step"
        if self.is_async is None:
            self.first_step()
            steps -= 1
        shares = [len(range(worker, steps, concurrency)) for worker in range(min(concurrency, steps))]
        if self.is_async:
            assert self.loop
            is_alone = concurrency == 1
            self.wait(
                self.repeat_async(steps) if is_alone else self.loop.run_together(self.repeat_async, shares)
            )
        elif concurrency == 1:
            self.repeat(steps)
        else:
            self.repeat_in_threads(shares)
        self.phase = "sampling"

    def first_step(self) -> None:
        outcome = self.functions["step"]()
        if isinstance(outcome, (GeneratorType, AsyncGeneratorType)):
            raise Refusal("step() is a generator, so calling it runs nothing. Consume it inside step().")
        self.is_async = isinstance(outcome, CoroutineType)
        if self.is_async:
            self.wait_on_either_loop(outcome, self.functions["step"])
        self.done += 1

    def repeat(self, steps: int) -> None:
        functions, index = self.functions, 0
        try:
            for index in range(steps):  # noqa: B007
                functions["step"]()
            index = steps
        finally:
            self.done += index

    def repeat_in_threads(self, shares: list[int]) -> None:
        """All start together. A pool would add threads as it needs them, and their stacks would be growth."""
        from concurrent.futures import ThreadPoolExecutor
        from threading import Barrier

        if shares:
            with ThreadPoolExecutor(len(shares), initializer=Barrier(len(shares)).wait) as pool:
                list(pool.map(self.repeat, shares))

    async def repeat_async(self, steps: int) -> None:
        assert self.loop
        for index in range(1, steps + 1):
            await self.functions["step"]()
            self.done += 1
            if not index % STEPS_BETWEEN_YIELDS:  # a step that never waits would starve the loop
                await self.loop.sleep(0)

    def idle(self, seconds: float) -> None:
        """No step runs, while the program's own threads, tasks and timers do."""
        self.phase = "a pause between steps"
        if self.loop:
            self.wait(self.loop.sleep(seconds))
        else:
            time.sleep(seconds)
        self.phase = "sampling"

    def gauges(self) -> dict[str, float]:
        if "gauges" not in self.functions:
            return {}
        self.phase = "gauges()"
        gauges = self.call(self.functions["gauges"])
        if not isinstance(gauges, Mapping) or not all(hasattr(each, "__float__") for each in gauges.values()):
            raise Refusal("gauges() must return names and numbers, such as {'listeners': len(listeners)}.")
        self.phase = "sampling"
        return {str(name): float(value) for name, value in gauges.items()}

    def named_state(self) -> Iterator[tuple[str, object]]:
        """What lasts from step to step besides `state`, by the names that its user knows."""
        return iter(())

    def own_tasks(self) -> list[Any]:
        return [self.loop.task] if self.loop and self.loop.task else []

    def finish(self) -> None:
        self.phase = "teardown()"
        if "teardown" in self.functions:
            self.call(self.functions.pop("teardown"))
