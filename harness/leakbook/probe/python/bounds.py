"""How many entries a container will hold at most: as it declares, or as its eviction code shows."""

from __future__ import annotations

import ast
import re
from collections import deque
from typing import Any

from .heap import introspect as look

LIMIT_NAME = re.compile(
    r"(^|_)(max_?(size|len|length|entries|items|count)|(size_?)?limit|capacity)$", flags=re.IGNORECASE
)
EVICTING_CALLS = {"pop", "popitem", "popleft", "clear", "remove", "discard"}


def is_limit(value: object) -> bool:
    return type(value) is int and 0 < value < 2**31 - 1


def declared_bound(container: Any, owner: object) -> int | None:
    if type(container) is look.LruCache:
        return look.cache_info(container).maxsize or None
    if look.is_a(type(container), deque) and vars(deque)["maxlen"].__get__(container):
        return int(vars(deque)["maxlen"].__get__(container))
    if look.role_of(type(container)) == "buffer":
        return None
    for candidate in (container, owner):
        if is_collection(candidate):
            for name, value in look.attributes(candidate).items():
                if type(name) is str and LIMIT_NAME.search(name) and is_limit(value):
                    return int(value)
    return None


def is_collection(candidate: object) -> bool:
    """A `limit` on any other object is as likely to be a page size, or a number of retries."""
    ancestors = map(look.class_namespace, look.lineage(type(candidate)))
    return any("__len__" in names or "qsize" in names for names in ancestors)


def last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def evicts(branch: ast.AST) -> bool:
    return any(
        isinstance(node, ast.Delete)
        or (isinstance(node, ast.Call) and last_name(node.func) in EVICTING_CALLS)
        or (isinstance(node, ast.Call) and re.search("evict|cull|prune|trim|flush", last_name(node.func)))
        for node in ast.walk(branch)
    )


def evicts_at(file: str, attribute: str, module_names: dict[str, Any], instance: object) -> int | None:
    """The limit in `if len(container) >= LIMIT: evict`, anywhere in the file that stores into it."""
    try:
        with open(file, "rb") as source:
            tree = ast.parse(source.read())
    except (OSError, SyntaxError, ValueError):
        return None
    known = dict(module_names)
    for ancestor in reversed(look.lineage(type(instance))):
        known.update(look.class_namespace(ancestor))
    known.update(look.attributes(instance))

    def measures_container(node: ast.AST) -> bool:
        if not (isinstance(node, ast.Call) and last_name(node.func) == "len" and node.args):
            return False
        name = last_name(node.args[0])
        return name == attribute or (name == "self" and look.length_of(type(instance)) is not None)

    for branch in ast.walk(tree):
        if isinstance(branch, (ast.If, ast.While)) and evicts(branch):
            for test in ast.walk(branch.test):
                sides = [test.left, *test.comparators] if isinstance(test, ast.Compare) else []
                if any(map(measures_container, sides)):
                    for side in sides:
                        limit = side.value if isinstance(side, ast.Constant) else known.get(last_name(side))
                        if is_limit(limit) and limit > 1:  # type: ignore[operator]
                            return int(limit)  # type: ignore[arg-type]
    return None
