"""One container, as the source refers to it: what means it, measures it and shrinks it."""

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tree_sitter import Node

from leakbook.runtimes.bounds import syntax
from leakbook.runtimes.bounds.aliases import aliases_in
from leakbook.runtimes.bounds.syntax import Function, SourceFile, descendants, last_name, receiver, text

SELF = ("self", "this", "cls", "super", "super()")
STORING_METHODS = frozenset(
    ["append", "appendleft", "add", "set", "setdefault", "insert", "extend", "push", "unshift", "__setitem__"]
)
STORING_FUNCTIONS = ("heappush", "insort", "insort_left", "insort_right")
SHRINKING_METHODS = frozenset(
    ["pop", "popitem", "popleft", "clear", "remove", "discard", "shift", "splice", "delete", "__delitem__"]
)
SIZE_NAMES = ("size", "length", "qsize", "_qsize", "__len__")
CALL_DEPTH = 4
"""A cache class may go from `popitem` through `pop` and `__delitem__` before it reaches its table."""
ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "**": pow,
    "<<": lambda number, bits: number * 2**bits,
}
DRIFT = 0.05
"""A running program adds entries between the readings of its counter and of its length."""
NO_LIMIT = ("None", "False", "null", "undefined", "false", "Infinity")


@dataclass(frozen=True)
class Facts:
    """What a probe saw of a container while it grew."""

    attribute: str
    """The name that its owner keeps it under."""
    entries: int
    variables: Mapping[str, float]
    """The numbers in scope at the storing line."""
    fields: Mapping[str, float]
    """The numbers that it and its owner hold."""
    classes: Sequence[str]
    """Its own and its owner's, with their ancestors."""


def plain_name(name: str) -> str:
    """`max`, for `_max`, `#max`, and `_Cache__max` as Python stores it."""
    return re.sub(r"^_[A-Za-z]\w*?__(?=\w)", "", name).lstrip("_#")


class Container:
    def __init__(
        self, facts: Facts, files: Sequence[SourceFile], stores: Sequence[Function], line: int
    ) -> None:
        """`stores` are the functions at the storing `line`, and `files` those in which calls are followed."""
        self.facts, self.files, self.stores = facts, files, stores
        self.fields = {plain_name(name): value for name, value in facts.fields.items()}
        self.classes = {*facts.classes, *(each.class_name for each in stores), ""}
        self.spellings = {text(each) for function in stores for each in stored_into(function.node, line)}
        self.aliases = aliases_in(files, self.is_named_by)

    def is_named_by(self, node: Node) -> bool:
        """As an argument, wherever that stands."""
        is_plain = node.type == "identifier" or text(receiver(node)) in SELF or text(node) in self.spellings
        return is_plain and last_name(node) == self.facts.attribute

    def is_in_home_file(self, function: Function) -> bool:
        return any(function.file is each.file for each in self.stores)

    def is_own_instance(self, node: Node | None, function: Function) -> bool:
        return text(node) in SELF and function.class_name in self.classes

    def is_meant_by(self, node: Node | None, function: Function) -> bool:
        if node is None:
            return False
        if self.is_own_instance(node, function):  # it is a subclass of a container
            return not self.spellings.isdisjoint(SELF)
        if function in self.stores and text(node) in self.spellings:
            return True
        node = function.resolved(node)
        if text(node) in self.aliases.get(function, ()):
            return True
        if node.type == "identifier":
            return text(node) == self.facts.attribute and self.is_in_home_file(function)
        return self.is_own_instance(receiver(node), function) and last_name(node) == self.facts.attribute

    def called_by(self, node: Node | None, function: Function) -> Iterator[Function]:
        """By name, among plain functions and the methods of its own classes."""
        targets = filter(None, map(syntax.callee, descendants(node, *syntax.CALLS)))
        names = {last_name(function.resolved(target)) for target in targets}
        if any(self.is_own_instance(receiver(each), function) for each in syntax.deleted(node)):
            names.add("__delitem__")
        for file in self.files:
            yield from (
                each for each in file.functions if each.name in names and each.class_name in self.classes
            )

    def reachable_from(self, functions: Sequence[Function]) -> list[Function]:
        reached, newest = dict.fromkeys(functions), list(functions)
        for _ in range(CALL_DEPTH):
            called = dict.fromkeys(each for caller in newest for each in self.called_by(caller.node, caller))
            newest = [each for each in called if each not in reached]
            reached |= called
        return list(reached)

    def is_shrunk_by(self, node: Node | None, function: Function) -> bool:
        """By this code, or by what it calls."""
        called = self.reachable_from(list(self.called_by(node, function)))
        places = [(node, function), *((each.node, each) for each in called)]
        return any(next(self.shrinking_code(*place), None) for place in places)

    def shrinking_code(self, node: Node | None, function: Function) -> Iterator[Node]:
        yield from (each for each in syntax.deleted(node) if self.is_meant_by(receiver(each), function))
        for call in descendants(node, *syntax.CALLS):
            method = syntax.callee(call)
            subject = next(iter(syntax.arguments(call)), None) if last_name(method) == "heappop" else None
            if last_name(method) in SHRINKING_METHODS:
                subject = receiver(method)
            if self.is_meant_by(subject, function):
                yield call
        if function.name not in ("__init__", "constructor"):
            for assignment in descendants(node, "assignment", "assignment_expression"):
                if self.is_replaced_by(assignment, function):
                    yield assignment

    def is_replaced_by(self, assignment: Node, function: Function) -> bool:
        left = syntax.assigned(assignment)[0]
        targets = left.named_children if left and left.type in syntax.UNPACKINGS else [left]
        return any(self.is_replaced_at(target, function) for target in targets)

    def is_replaced_at(self, target: Node | None, function: Function) -> bool:
        if target and (last_name(target) == "length" or next(descendants(target, "slice"), None)):
            return self.is_meant_by(receiver(target), function)
        is_alias = target is not None and target.type == "identifier" and text(target) != self.facts.attribute
        return not is_alias and self.is_meant_by(target, function)

    def is_shrunk_selectively(self, node: Node | None, function: Function) -> bool:
        """Only by loops that pick which entries go. They may pick none."""
        loops = [
            loop
            for loop in descendants(node, *syntax.LOOPS)
            if next(descendants(loop, "if_clause", "if_statement"), None) or ".filter(" in text(loop)
        ]
        picked = {each.id for loop in loops for each in self.shrinking_code(loop, function)}
        return bool(picked) and picked == {each.id for each in self.shrinking_code(node, function)}

    def is_appended_to(self, node: Node | None, function: Function) -> bool:
        methods = map(syntax.callee, descendants(node, *syntax.CALLS))
        return any(
            last_name(each) in STORING_METHODS and self.is_meant_by(receiver(each), function)
            for each in methods
        )

    def is_cache(self) -> bool:
        """The function that stores into it also looks a key up in it, and returns what it finds."""
        return any(
            self.is_looked_up(value, function)
            for function in self.stores
            for statement in descendants(function.node, "return_statement")
            for returned in statement.named_children
            for value in (
                returned,
                *syntax.values_of(text(returned), descendants(function.node, *syntax.ASSIGNMENTS)),
            )
        )

    def is_looked_up(self, node: Node, function: Function) -> bool:
        method = syntax.callee(node) if node.type in syntax.CALLS else None
        read = method if last_name(method) == "get" else node if node.type in syntax.SUBSCRIPTS else None
        return self.is_meant_by(receiver(read), function)

    def predicates_in(self, condition: Node | None, function: Function) -> Iterator[tuple[Node, Function]]:
        """What its own properties and methods return, where a condition asks them: `if self.is_full`."""
        members = descendants(condition, *syntax.MEMBERS)
        names = {last_name(each) for each in members if self.is_own_instance(receiver(each), function)}
        for method in function.file.functions:
            if method.name in names and method.class_name in self.classes:
                returns = list(descendants(method.node, "return_statement"))
                if len(returns) == 1:
                    yield returns[0], method

    def entries_per_unit(self, node: Node, function: Function) -> float | None:
        """1 if this is its length. For a counter that rises as it does, the ratio of the two. Else None."""
        node = function.resolved(node)
        if (parts := syntax.operation(node)) and parts[1] == "+":
            return self.entries_per_unit(parts[0], function) or self.entries_per_unit(parts[2], function)
        measure = syntax.callee(node) if node.type in syntax.CALLS else node
        measured = receiver(measure) if last_name(measure) in SIZE_NAMES else None
        if text(measure) == "len":
            measured = next(iter(syntax.arguments(node)), None)
        if self.is_meant_by(measured, function) or self.is_own_instance(measured, function):
            return 1.0
        count = self.value_of(node, function) if is_counter(node, function) else None
        if not count or count < 0:
            return None
        return 1.0 if math.isclose(count, self.facts.entries, rel_tol=DRIFT) else self.facts.entries / count

    def value_of(self, node: Node, function: Function, depth: int = CALL_DEPTH) -> float | None:
        """0 stands for no limit, and None for a value that is not known."""
        node = function.resolved(node)
        if text(node) in NO_LIMIT or last_name(node) == "inf":
            return 0
        if node.type in ("integer", "float", "number"):
            with suppress(ValueError):
                return float(text(node))
        if (parts := syntax.operation(node)) and parts[1] in ARITHMETIC and depth:
            left, right = (self.value_of(side, function, depth - 1) for side in parts[::2])
            with suppress(ArithmeticError):
                return None if left is None or right is None else ARITHMETIC[parts[1]](left, right)
        if node.type in syntax.MEMBERS:
            is_ours = (
                self.is_own_instance(receiver(node), function) or text(receiver(node)) in self.facts.classes
            )
            return self.fields.get(plain_name(last_name(node))) if is_ours else None
        if self.is_in_home_file(function) and text(node) in self.facts.variables:
            return self.facts.variables[text(node)]
        constant = function.file.constant(text(node)) if node.type == "identifier" and depth else None
        return constant and self.value_of(constant, function, depth - 1)


class SharedContainer(Container):
    """Also as other code refers to it: through its module or its owner, or imported. That goes by name
    alone, so it can raise a doubt, but never show a bound.
    """

    def is_named_by(self, node: Node) -> bool:
        return last_name(node) == self.facts.attribute

    def is_meant_by(self, node: Node | None, function: Function) -> bool:
        if super().is_meant_by(node, function):
            return True
        node = node and function.resolved(node)
        if node is None or last_name(node) != self.facts.attribute:
            return False
        if node.type not in syntax.MEMBERS:
            return function.file.imports(self.facts.attribute)
        return text(receiver(node)) not in SELF

    def is_replaced_at(self, target: Node | None, function: Function) -> bool:
        """To set an attribute of that name is too common, unless the new value is made from the old."""
        value = syntax.assigned(target.parent)[1] if target and target.parent else None
        if target and target.type in syntax.MEMBERS and text(receiver(target)) not in SELF:
            is_rebuilt = text(target) in map(text, descendants(value, *syntax.MEMBERS))
            return is_rebuilt and self.is_meant_by(target, function)
        return super().is_replaced_at(target, function)


def stored_into(function: Node, line: int) -> Iterator[Node]:
    """What the line calls `append` on, or assigns an item of."""
    methods = (syntax.callee(each) for each in descendants(function, *syntax.CALLS))
    items = (syntax.assigned(each)[0] for each in descendants(function, *syntax.ASSIGNMENTS))
    stores = [each for each in methods if last_name(each) in STORING_METHODS]
    stores += [each for each in items if each and each.type in syntax.SUBSCRIPTS]
    on_the_line = [receiver(each) for each in stores if syntax.covers(each, line)]
    for call in descendants(function, *syntax.CALLS):
        if last_name(syntax.callee(call)) in STORING_FUNCTIONS and syntax.covers(call, line):
            on_the_line += syntax.arguments(call)[:1]
    if len({text(each) for each in on_the_line}) == 1:  # of two, either may be some other container
        yield from filter(None, on_the_line)


def is_counter(node: Node, function: Function) -> bool:
    if node.type not in ("identifier", *syntax.MEMBERS):
        return False
    increments = descendants(function.file.root, *syntax.INCREMENTS)
    return any(text(syntax.assigned(each)[0]) == text(node) for each in increments)
