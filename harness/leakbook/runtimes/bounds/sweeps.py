"""Code that may empty a container later, where no moved clock can show it: in a watch, or on a thread."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tree_sitter import Node

from leakbook.model.bounds import EvictionHint, Trigger
from leakbook.model.results import Stack
from leakbook.runtimes.bounds import syntax
from leakbook.runtimes.bounds.aliases import INVOCATIONS, called_name, functions_called
from leakbook.runtimes.bounds.container import STORING_FUNCTIONS, Container, plain_name
from leakbook.runtimes.bounds.policy import CLOCK_WORDS, EvictionReader
from leakbook.runtimes.bounds.syntax import Function, descendants, field, text

TIMERS = re.compile(r"call_later|call_at|Timer|setTimeout|setInterval")
REMOVALS = re.compile(r"pop|remove|discard|clear|delete|__delitem__")
FROM_AN_END = ("popleft", "popitem", "shift", "heappop")
ENDINGS = re.compile(r"close|reset|shutdown|stop|dispose|destroy|teardown|^clear$|^__", re.IGNORECASE)
"""Names of functions that empty their owner's containers once, at its end."""
READERS = re.compile(
    r"p?print|log|debug|info|warn\w*|error|dump|write\w*|send\w*|json|Set|Map|Counter|\w*Response"
)
"""The usual names of what only reads the container that it is given."""


def sweep_hints(reader: EvictionReader) -> Iterator[EvictionHint]:
    """To remove one request's own entry is no sweep, and nor is to remove an entry when it is read again."""
    for function in (each for file in reader.shared.files for each in file.functions):
        for code in (*timed_removals(reader, function), *sweeps(reader, function)):
            yield EvictionHint(Trigger.CLOCK, reader.frame_at(code, function))
    for file in reader.container.files:
        for call in descendants(file.root, *INVOCATIONS):
            if is_handed_away(reader.shared, call):
                frame = reader.sources.frame(called_name(call), file.path, call.start_point[0] + 1)
                yield from [EvictionHint(Trigger.CLOCK, frame)] if frame.origin == "own" else ()


def is_timer(thread: Stack) -> bool:
    """A `threading.Timer` waits in that module's own code."""
    return bool(thread) and all(frame.file == "threading.py" for frame in thread)


def scheduled_hints(reader: EvictionReader, threads: Sequence[Stack]) -> Iterator[EvictionHint]:
    """Any thread but the main one may be a timer or a scheduler, which has yet to call a sweep."""
    if any(map(is_timer, threads)):
        yield from (replace(hint, trigger=Trigger.THREAD) for hint in sweep_hints(reader))
    elif any(frame.file == "threading.py" for thread in threads for frame in thread[-1:]):
        for function in (each for file in reader.shared.files for each in file.functions):
            is_timed = CLOCK_WORDS.search(text(function.node)) and function not in reader.reachable
            if is_timed and is_own(reader, function) and (code := next(sweeps(reader, function), None)):
                yield EvictionHint(Trigger.THREAD, reader.frame_at(code, function))


def is_handed_away(container: Container, call: Node) -> bool:
    """To code that cannot be read here, which keeps it or is called only for its effect."""
    name, given = called_name(call), [field(each, "value") or each for each in syntax.arguments(call)]
    given += [item for each in given if each.type in ("tuple", "list") for item in each.named_children]
    if name == "assign":  # Object.assign(state, {samples: pruned})
        keys = (field(pair, "key") for each in given[1:] for pair in descendants(each, "pair"))
        return container.facts.attribute in map(text, keys)
    if not any(map(container.is_named_by, given)) or name in STORING_FUNCTIONS or READERS.fullmatch(name):
        return False
    is_statement = call.parent is not None and call.parent.type == "expression_statement"
    return (is_statement or name[:1].isupper()) and not any(functions_called(call, container.files))


def is_own(reader: EvictionReader, function: Function) -> bool:
    return reader.frame_at(function.node, function).origin == "own"


def timed_removals(reader: EvictionReader, function: Function) -> Iterator[Node]:
    """A timer is given a removal, as a callback or as a bound method."""
    container = reader.shared
    for call in descendants(function.node, *syntax.CALLS):
        if TIMERS.search(syntax.last_name(syntax.callee(call))):
            arguments = field(call, "arguments")
            names = [syntax.last_name(each) for each in syntax.arguments(call)]
            passed = (each for each in function.file.functions if each.name and each.name in names)
            is_method = any(
                REMOVALS.fullmatch(syntax.last_name(each))
                and container.is_meant_by(syntax.receiver(each), function)
                for each in descendants(arguments, *syntax.MEMBERS)
            )
            if (
                is_method
                or container.is_shrunk_by(arguments, function)
                or any(container.is_shrunk_by(each.node, each) for each in passed)
            ):
                yield call


def sweeps(reader: EvictionReader, function: Function) -> Iterator[Node]:
    container = reader.shared
    is_timed = bool(CLOCK_WORDS.search(text(function.node)))
    for loop in descendants(function.node, *syntax.LOOPS) if is_timed else ():
        if CLOCK_WORDS.search(text(field(loop, "condition"))) and container.is_shrunk_by(loop, function):
            yield loop
    if (
        (is_timed or is_own(reader, function))
        and scans(reader, function)
        and container.is_shrunk_by(function.node, function)
    ):
        yield next(container.shrinking_code(function.node, function), function.node)
    for code in container.shrinking_code(function.node, function):
        method = syntax.last_name(syntax.callee(code)) if code.type in syntax.CALLS else ""
        is_wholesale = (
            method in ("clear", "splice") or code.type in syntax.ASSIGNMENTS or ":" in text(code)[-3:]
        )
        is_first_value = function in reader.running and not is_conditional(code, function)
        if (
            is_wholesale
            and not is_first_value
            and not ENDINGS.search(function.name)
            and (is_timed or is_own(reader, function))
        ) or (method in FROM_AN_END and is_timed and is_conditional(code, function)):
            yield code


def is_conditional(code: Node, function: Function) -> bool:
    inside = (each for each in syntax.ancestors(code) if each.start_byte > function.node.start_byte)
    return any(each.type in (*syntax.GUARDS, *syntax.LOOPS) for each in inside)


def scans(reader: EvictionReader, function: Function) -> bool:
    """It goes through the container's entries."""
    loops = descendants(function.node, "for_statement", "for_in_statement", "for_in_clause")
    ranges = [text(field(each, "right")) for each in loops]
    calls = map(syntax.callee, descendants(function.node, *syntax.CALLS))
    ranges += [text(each) for each in calls if syntax.last_name(each) == "forEach"]
    assignments = map(syntax.assigned, descendants(function.node, *syntax.ASSIGNMENTS))
    local_names = [text(name) for name, value in assignments if reader.shared.is_meant_by(value, function)]
    spellings = (reader.shared.facts.attribute, *local_names, *reader.shared.aliases.get(function, ()))
    names = {plain_name(each.rpartition(".")[2]) for each in spellings}
    return any(names.intersection(map(plain_name, re.findall(r"[\w$]+", each))) for each in ranges)
