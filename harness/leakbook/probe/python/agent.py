"""Answers leakbook's requests: one JSON line in, one out, over a private socket."""

from __future__ import annotations

import gc
import importlib.machinery
import json
import os
import sys
import warnings
from _socket import AF_UNIX, socket  # which gevent and the plugins that forbid sockets leave alone
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from . import foreign_threads
from .allocators import has_small_object_allocator
from .heap.bulk import Bulk
from .meters import Meters, clear_type_cache, collect
from .segments import note_segments
from .stacks import format_failure, stack_of
from .steps import Steps
from .tracing import Tracer

if TYPE_CHECKING:
    from .clock import Clock
    from .heap.dormant import Rehearsal
    from .heap.literals import Literals
    from .heap.walk import Walk
    from .holders.cuts import Cut
    from .holders.fullness import Fullness
    from .holders.holder import Holder
    from .holders.stores import StoreTracer


class Agent:
    """Each `on_` method is one operation."""

    def __init__(self, steps: Steps | None = None) -> None:
        self.steps = steps or Steps()
        self.meters = Meters()
        self.tracer = Tracer()
        self.bulk = Bulk()
        self.rehearsal: Rehearsal | None = None
        self.literals: Literals | None = None
        self.walk: Walk | None = None
        self.holders: dict[str, Holder] = {}
        self.store_tracer: StoreTracer | None = None
        self.clock: Clock | None = None
        self.cuts: dict[str, list[Cut]] = {}
        self.fullness: Fullness | None = None
        self.warnings: Counter[tuple[str, str, int]] = Counter()
        self.is_answering = False
        self.failure: BaseException | None = None

    def serve(self, address: str) -> None:
        pid = os.getpid()
        with closing(socket(AF_UNIX)) as line:
            line.settimeout(None)
            line.connect(address)
            with open(line.fileno(), "rb", closefd=False) as requests:
                for request in requests:
                    reply = self.answer(*json.loads(request))
                    if os.getpid() != pid:  # a step forked, and its child came back here
                        os._exit(0)
                    line.sendall(reply)
                    del reply  # its size would be noise in the next reading

    def answer(self, operation: str, arguments: dict[str, Any]) -> bytes:
        try:
            self.is_answering = True
            reply = {"value": getattr(self, f"on_{operation}")(**arguments)}
            self.is_answering = False
        except BaseException as error:
            self.is_answering, self.failure = False, self.failure or error
            reply = {"error": format_failure(error), "during": self.steps.activity()}
        return json.dumps(reply).encode() + b"\n"

    @contextmanager
    def as_guest(self, address: str) -> Iterator[None]:
        """For a process that lives on afterwards, and must be left as it was found."""
        self.count_warnings()
        import threading

        tracers = sys.gettrace(), threading.gettrace()
        stop_noting_segments = note_segments(os.path.dirname(address))
        self.meters.may_freeze = not gc.get_freeze_count()  # there is no unfreezing ours alone
        try:
            yield
        finally:
            stop_noting_segments()
            if self.store_tracer:
                self.store_tracer.stop()
            self.stop_rehearsal()
            self.holders.clear()
            if self.tracer.tracker:
                self.tracer.stop()
            self.release_walk()
            self.meters.unsettle()
            if "heap" in vars(self.meters):
                self.meters.heap.close()
            sys.settrace(tracers[0])
            threading.settrace(tracers[1])

    def count_warnings(self) -> None:
        def count(message: object, category: type, filename: str, lineno: int, *_: object) -> None:
            self.warnings[category.__name__, filename, lineno] += 1

        # Any other action remembers each distinct message, which would be a leak of our own making.
        warnings.simplefilter("always", ResourceWarning)
        warnings.showwarning = count  # type: ignore[assignment]

    def on_load(self, **scenario: Any) -> None:
        self.count_warnings()
        self.steps.load(**scenario)

    def on_advance(self, steps: int, concurrency: int) -> None:
        self.release_walk()
        self.steps.advance(steps, concurrency)

    def on_finish(self) -> None:
        self.steps.finish()

    def on_settle(self) -> None:
        # Coverage has seen the warm-up. It would slow the rest, and keep a tracer for each thread.
        sys.settrace(None)
        if "threading" in sys.modules:
            sys.modules["threading"].settrace(None)
        self.meters.settle()

    def on_unsettle(self) -> None:
        self.meters.unsettle()

    def on_sample(self) -> dict[str, float]:
        # Meters go first, as they collect. A weak table lists garbage too, and longer batches leave more.
        readings = self.meters.read(self.steps.own_tasks())
        gauges = {f"gauge:{name}": value for name, value in self.steps.gauges().items()}
        return {**readings, **gauges, **self.steps.readings(), **self.on_lengths()}

    def on_collect(self) -> None:
        clear_type_cache()
        collect()

    def on_lengths(self) -> dict[str, int]:
        return {f"holder:{name}": each.length() for name, each in self.holders.items() if each.containers}

    def on_idle(self, seconds: float) -> None:
        self.steps.idle(seconds)

    def on_move_clock(self, seconds: float, spares_later_timers: bool) -> None:
        with self.tracer.own_imports():
            from .clock import Clock, postpone_later_timers

        self.clock = self.clock or Clock()
        for loop in self.meters.loops if spares_later_timers else ():
            postpone_later_timers(loop, seconds)
        self.clock.offset += seconds

    def on_trim(self, names: list[str]) -> None:
        for name in self.holders.keys() & names:
            for container in self.holders[name].containers:
                container.trim()

    def on_mark(self, names: list[str], labels: list[str]) -> None:
        with self.tracer.own_imports():
            from .heap.roots import tasks_and_timers
            from .holders.cuts import RunningCut

        def running(label: str, known: Container[int]) -> Iterator[object]:
            self.meters.find_new_greenlets()
            return (each for name, each in tasks_and_timers(self.steps, self.meters, known) if name == label)

        self.cuts = {name: self.holders[name].cuts() for name in self.holders.keys() & names}
        self.cuts.update({label: [RunningCut(partial(running, label))] for label in labels})

    def on_gains(self) -> dict[str, int]:
        return {name: sum(each.gained() for each in cuts) for name, cuts in self.cuts.items() if cuts}

    def on_cut(self, name: str) -> None:
        for each in self.cuts.get(name, ()):
            each.make()

    def on_pretend_full(self, name: str, entries: int) -> None:
        with self.tracer.own_imports():
            from .holders.fullness import Fullness

        containers = self.holders[name].containers if name in self.holders else []
        self.fullness = Fullness([each.get() for each in containers], entries)

    def on_stop_pretending(self) -> int:
        return self.fullness.stop() if self.fullness else 0

    def on_greet(self) -> int:
        """An answer shows that this thread gets turns."""
        return os.getpid()

    def on_start_rehearsal(self) -> bool:
        with self.tracer.own_imports():
            from .heap.dormant import Rehearsal

        self.rehearsal = Rehearsal()
        return self.rehearsal.start()

    def stop_rehearsal(self) -> list[Any]:
        rehearsal, self.rehearsal = self.rehearsal, None
        return rehearsal.stop() if rehearsal else []

    def on_snapshot(self, path: str, whole: bool, last: bool) -> None:
        with self.tracer.own_imports():
            from .heap.literals import Literals
            from .heap.walk import Walk

        self.release_walk()
        literals = self.literals if last and self.literals else Literals()
        self.literals = None if last else literals
        walk = self.walk = Walk(None if whole else self.bulk, literals)
        self.bulk.begin(self.stop_rehearsal(), is_first=not last)
        with self.meters.everything_visible(collects_all=whole or not self.bulk.passes_over_garbage) as young:
            walk.run(self.steps, self.meters, young)
        walk.write(path, every_type=last)
        if not last:
            self.release_walk()

    def release_walk(self) -> None:
        if self.walk:
            self.walk.release()
            self.walk = None

    def on_load_memray(self, home: str) -> None:
        self.tracer.load(home)

    def on_start_trace(self, **options: Any) -> None:
        self.tracer.start(**options)

    def on_stop_trace(self) -> None:
        self.tracer.stop()

    def on_trace_foreign_threads(self) -> bool:
        return foreign_threads.start()

    def on_stop_tracing_foreign_threads(self) -> tuple[tuple[str, int], ...]:
        return foreign_threads.stop()

    def on_peek(self, wanted: str, path: str) -> None:
        self.tracer.peek(wanted, path)

    def on_watch(self, watches: list[dict[str, Any]]) -> None:
        """The addresses are those of the last snapshot."""
        with self.tracer.own_imports():
            from .holders.holder import Holder

        assert self.walk
        wanted = {address for each in watches for address in (*each["addresses"], each["owner"])}
        objects = self.walk.objects_at(wanted)
        self.holders.update({each["name"]: Holder(each, objects) for each in watches if each["addresses"]})
        self.release_walk()

    def on_trace_stores(self, names: list[str], descriptors: bool) -> None:
        with self.tracer.own_imports():
            from .holders.stores import StoreTracer

        self.store_tracer = StoreTracer([self.holders[n] for n in names if n in self.holders], descriptors)
        self.store_tracer.start()

    def on_fewest_stores(self) -> int | None:
        assert self.store_tracer
        return self.store_tracer.fewest_stores()

    def on_stop_tracing_stores(self, attributes: dict[str, str]) -> dict[str, Any]:
        """`attributes` gives each holder's name in the source."""
        with self.tracer.own_imports():
            from .holders.mentions import files_that_mention

        assert self.store_tracer
        tracer, self.store_tracer = self.store_tracer, None
        tracer.stop()
        threads = [frame for frame in sys._current_frames().values() if frame is not sys._getframe()]
        return {
            "holders": {name: self.holders[name].report() for name in attributes if name in self.holders},
            "mentions": files_that_mention(attributes) if threads else {},
            "opened": tracer.still_open().most_common(),
            "threads": [stack_of(frame, frame.f_lineno) for frame in threads],
        }

    def on_interpreter(self) -> dict[str, Any]:
        return {
            "name": f"{sys.implementation.name} {sys.version.split()[0]}",
            "abi": importlib.machinery.EXTENSION_SUFFIXES[0],
            "pymalloc": has_small_object_allocator(),
            "object_header": object.__basicsize__,
            "meter": self.meters.heap.name,
            "standard_library": os.path.dirname(os.__file__),
            "path": [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)],
        }

    def on_describe(self) -> dict[str, Any]:
        # Read past __getattribute__, which would make a lazy module load itself.
        modules = [module for module in list(sys.modules.values()) if issubclass(type(module), type(sys))]
        files = [object.__getattribute__(module, "__dict__").get("__file__") for module in modules]
        return {
            "files": [os.path.abspath(file) for file in files if isinstance(file, str)],
            "warnings": [[*where, count] for where, count in self.warnings.items()],
        }
