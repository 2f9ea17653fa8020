"""What counts as a bound. A name never does: only a type that enforces one, or code that acts on one."""

import linecache
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from tree_sitter import Language, Node

from leakbook.model.bounds import Bound, BoundKind, EvictionHint, Trigger
from leakbook.model.results import Frame, Stack
from leakbook.runtimes.bounds import syntax
from leakbook.runtimes.bounds.container import Container, Facts, SharedContainer, is_counter
from leakbook.runtimes.bounds.syntax import Function, SourceFile, descendants, field, text
from leakbook.runtimes.sources import Sources

NEAREST_FRAMES = 6
"""Eviction lies near the store. Further out there is only the framework."""
LARGEST_SOURCE = 2_000_000
"""In characters. Anything larger is a bundle, whose names are gone."""
SMALLEST_LIMIT, LARGEST_LIMIT = 2, 2**31 - 2
"""A smaller number tests for emptiness, and a larger one stands for infinity."""
FULL_WHEN = {">": "<", ">=": "<=", "==": "==", "===": "==="}
"""The comparisons of a size with its limit that mean "full", and the same with the sides swapped."""
CLOCK_WORDS = re.compile(r"time|monotonic|perf_counter|\bnow\b|clock|expir|ttl", re.IGNORECASE)


class EvictionReader:
    """Reads the code around a storing line for whatever limits that one container."""

    def __init__(
        self, sources: Sources, language: Language, facts: Facts, stack: Stack, elsewhere: Stack = ()
    ) -> None:
        """`elsewhere` has a frame in each of the other files that may refer to the container."""
        self.sources, self.language, self.stack = sources, language, stack[:NEAREST_FRAMES]
        self.elsewhere = elsewhere
        self.running = {function: frame.line for frame in self.stack for function in self.functions_at(frame)}
        self.container = self.container_in(self.stack, facts)
        # A method on the stack may pass the call on to its namesake in a base class.
        names = {each.name for each in self.running}
        namesakes = [
            each
            for file in self.container.files
            for each in file.functions
            if each.class_name and each.class_name in self.container.classes and each.name in names
        ]
        self.reachable = self.container.reachable_from([*self.running, *namesakes])

    @cached_property
    def shared(self) -> Container:
        return self.container_in((*self.stack, *self.elsewhere), self.container.facts, SharedContainer)

    def file_of(self, frame: Frame) -> SourceFile | None:
        path = self.sources.paths.get(frame.file, "")
        source = "".join(linecache.getlines(path))
        return syntax.parse(path, source, self.language) if 0 < len(source) <= LARGEST_SOURCE else None

    def functions_at(self, frame: Frame) -> list[Function]:
        file = self.file_of(frame)
        return file.functions_at(frame.line) if file else []

    def container_in(self, frames: Stack, facts: Facts, kind: type[Container] = Container) -> Container:
        files = list(dict.fromkeys(filter(None, map(self.file_of, frames))))
        return kind(facts, files, self.functions_at(self.stack[0]), self.stack[0].line)

    def frame_at(self, node: Node, function: Function) -> Frame:
        return self.sources.frame(function.name, function.file.path, node.start_point[0] + 1)

    def read(self, threads: Sequence[Stack]) -> tuple[Bound | None, tuple[EvictionHint, ...]]:
        bounds, hints = [], [*self.clock_hints(), *self.thread_hints(threads), *self.ring_hints()]
        for function in self.reachable:
            for node, limit in (*self.guarded_limits(function), *self.sliced_limits(function)):
                at = self.frame_at(node, function)
                if limit is None:
                    hints.append(EvictionHint(Trigger.SIZE, at))
                elif SMALLEST_LIMIT <= limit <= LARGEST_LIMIT:
                    bounds.append(Bound(BoundKind.EVICTION_CODE, round(limit), at))
        return max(bounds, key=lambda bound: bound.entries, default=None), tuple(hints)

    def guarded_limits(self, function: Function) -> Iterator[tuple[Node, float | None]]:
        """In entries, from `if len(cache) >= LIMIT: evict`. None where the limit cannot be read."""
        container = self.container
        for guard in descendants(function.node, *syntax.GUARDS):
            then, otherwise = field(guard, "consequence", "body"), field(guard, "alternative")
            condition = field(guard, "condition")
            if condition and condition.type in ("not_operator", "unary_expression"):
                then, otherwise = otherwise, then
            tests = [
                (test, home)
                for code, home in ((condition, function), *container.predicates_in(condition, function))
                for test in filter(None, map(syntax.operation, descendants(code, *syntax.OPERATIONS)))
            ]
            for (left, sign, right), home in [] if self.is_switched_off(guard, function) else tests:
                if sign == "%" and is_counter(left, function) and container.is_shrunk_by(then, function):
                    scale, period = (
                        container.entries_per_unit(left, function),
                        container.value_of(right, function),
                    )
                    yield guard, scale and period and scale * period
                for size, limit, is_full in comparisons(left, sign, right):
                    scale = container.entries_per_unit(size, home)
                    full, room = (then, otherwise) if is_full else (otherwise, then)
                    if scale and self.stops_growth(guard, full, room, function):
                        value = container.value_of(limit, home)
                        is_uncertain = value and container.is_shrunk_selectively(full, function)
                        yield guard, None if is_uncertain else value and value * scale

    def stops_growth(self, guard: Node, full: Node | None, room: Node | None, function: Function) -> bool:
        """Once it is full, it is shrunk, or the store is not reached."""
        container, line = self.container, self.running.get(function)
        if container.is_shrunk_by(full, function):
            return True
        if exits(room) and container.is_shrunk_by(function.node, function):
            return True
        if line is None:
            return False
        if exits(full) and guard.start_point[0] < line:
            return True
        # Where one branch appends, the other may overwrite. Where it assigns an item, so may the other.
        overwrites = container.is_appended_to(room, function) and not container.is_appended_to(full, function)
        return syntax.covers(room, line) and (full is None or overwrites)

    def is_switched_off(self, guard: Node, function: Function) -> bool:
        """Behind `if self.limit and …`, where that setting is None, 0 or false."""
        inside = [
            each
            for each in syntax.ancestors(guard)
            if each.type in syntax.GUARDS
            and syntax.covers(field(each, "consequence"), guard.start_point[0] + 1)
        ]
        terms = (term for each in (guard, *inside) for term in conjuncts(field(each, "condition")))
        return any(self.container.value_of(term, function) == 0 for term in terms)

    def sliced_limits(self, function: Function) -> Iterator[tuple[Node, float | None]]:
        """From `del recent[:-LIMIT]` or `recent = recent.slice(-LIMIT)`."""
        for code in self.container.shrinking_code(function.node, function):
            cuts = [each for each in descendants(code, "slice") if len(each.named_children) == 1]
            calls = descendants(code, *syntax.CALLS)
            ends = [each.named_children[0] for each in cuts]
            ends += [
                end
                for c in calls
                if syntax.last_name(syntax.callee(c)) == "slice"
                for end in syntax.arguments(c)
            ]
            for end in ends:
                if text(end).startswith("-") and end.named_children:
                    yield code, self.container.value_of(end.named_children[0], function)

    def ring_hints(self) -> Iterator[EvictionHint]:
        """The index that it stores at wraps around, as after `head = (head + 1) % CAPACITY`."""
        for function in self.container.stores:
            assignments = list(descendants(function.node, *syntax.ASSIGNMENTS))
            for target, _ in map(syntax.assigned, assignments):
                if target and target.type in syntax.SUBSCRIPTS and syntax.covers(target, self.stack[0].line):
                    index = field(target, "subscript", "index")
                    for value in filter(None, (index, *syntax.values_of(text(index), iter(assignments)))):
                        if wraps_around(value, function):
                            yield EvictionHint(Trigger.SIZE, self.frame_at(value, function))

    def clock_hints(self) -> Iterator[EvictionHint]:
        for function in self.reachable:
            if CLOCK_WORDS.search(text(function.node)):
                guards = descendants(function.node, *syntax.GUARDS, *syntax.LOOPS, "assignment")
                evicting = (each for each in guards if self.container.is_shrunk_by(each, function))
                if guard := next(evicting, None):
                    yield EvictionHint(Trigger.CLOCK, self.frame_at(guard, function))

    def thread_hints(self, threads: Sequence[Stack]) -> Iterator[EvictionHint]:
        """Another thread, such as one that sweeps now and then, is in code that shrinks it."""
        for thread in threads:
            functions = [each for frame in thread for each in self.functions_at(frame)]
            programs = [
                each for frame in thread if frame.origin != "runtime" for each in self.functions_at(frame)
            ]
            if any(each in self.running for each in programs):  # it is the one that stores
                continue
            frames = (*self.stack, *self.elsewhere, *thread)
            container = self.container_in(frames, self.container.facts, SharedContainer)
            for function in container.reachable_from(programs or functions):
                if code := next(container.shrinking_code(function.node, function), None):
                    yield EvictionHint(Trigger.THREAD, self.frame_at(code, function))


def comparisons(left: Node, sign: str, right: Node) -> Iterator[tuple[Node, Node, bool]]:
    """Each way to read it as a size against a limit, and whether it holds when the size is the larger."""
    if sign in (*FULL_WHEN, *FULL_WHEN.values()):
        yield left, right, sign in FULL_WHEN
        yield right, left, sign in FULL_WHEN.values()


def wraps_around(value: Node, function: Function) -> bool:
    """A count modulo something. In Python, `%` may also format a string."""
    parts = syntax.operation(value)
    if not parts or parts[1] != "%":
        return False
    count = syntax.operation(parts[0])
    return is_counter(parts[0], function) or (count is not None and text(count[2]) == "1")


def conjuncts(condition: Node | None) -> Iterator[Node]:
    parts = syntax.operation(condition) if condition else None
    if parts and parts[1] in ("and", "&&"):
        yield from (*conjuncts(parts[0]), *conjuncts(parts[2]))
    elif condition:
        yield condition


def exits(branch: Node | None) -> bool:
    return next(descendants(branch, *syntax.EXITS), None) is not None
