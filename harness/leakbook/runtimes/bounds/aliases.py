"""The other names that a container goes by, once it is passed to a function or a constructor."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from tree_sitter import Node

from leakbook.runtimes.bounds import syntax
from leakbook.runtimes.bounds.syntax import Function, SourceFile, descendants, field, last_name, text

CONSTRUCTORS = ("__init__", "constructor")
INVOCATIONS = (*syntax.CALLS, "new_expression")


def called_name(call: Node) -> str:
    return last_name(field(call, "function", "constructor"))


def functions_called(call: Node, files: Sequence[SourceFile]) -> Iterator[Function]:
    name = called_name(call)
    for each in (function for file in files for function in file.functions):
        if name == (each.class_name if each.name in CONSTRUCTORS else each.name):
            yield each


def parameters(function: Function) -> list[str]:
    listed = field(function.node, "parameters", "parameter")
    declared = [] if listed is None else listed.named_children or [listed]
    names = [text(next(descendants(each, "identifier"), None)) for each in declared]
    return names[1:] if names[:1] in (["self"], ["cls"]) else names


def receiving_parameters(
    call: Node, function: Function, is_container: Callable[[Node], bool]
) -> Iterator[str]:
    names = parameters(function)
    for place, argument in enumerate(syntax.arguments(call)):
        if argument.type != "keyword_argument":
            yield from names[place : place + 1] if is_container(argument) else ()
        elif (value := field(argument, "value")) and is_container(value):
            yield text(field(argument, "name"))


def aliases_in(files: Sequence[SourceFile], is_container: Callable[[Node], bool]) -> dict[Function, set[str]]:
    """A parameter that receives it, and in every method of the class, an attribute that is set to that."""
    found: defaultdict[Function, set[str]] = defaultdict(set)
    for call in (each for file in files for each in descendants(file.root, *INVOCATIONS)):
        if not any(is_container(field(each, "value") or each) for each in syntax.arguments(call)):
            continue
        for function in functions_called(call, files):
            names = set(receiving_parameters(call, function, is_container))
            found[function] |= names
            assignments = map(syntax.assigned, descendants(function.node, *syntax.ASSIGNMENTS))
            kept = {
                text(left) for left, right in assignments if syntax.receiver(left) and text(right) in names
            }
            for method in function.file.functions if function.class_name else ():
                if method.class_name == function.class_name:
                    found[method] |= kept
    return dict(found)
