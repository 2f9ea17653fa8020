"""Python, JavaScript and TypeScript source, seen through the few constructs that they have in common."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser, Query, QueryCursor

PYTHON, JAVASCRIPT = Language(tree_sitter_python.language()), Language(tree_sitter_javascript.language())
TYPESCRIPT = Language(tree_sitter_typescript.language_typescript())
TSX = Language(tree_sitter_typescript.language_tsx())
DIALECTS = {".ts": TYPESCRIPT, ".mts": TYPESCRIPT, ".cts": TYPESCRIPT, ".tsx": TSX}
FUNCTIONS = {
    PYTHON: "[(function_definition) (lambda)]",
    **dict.fromkeys(
        (JAVASCRIPT, TYPESCRIPT, TSX),
        "[(function_declaration) (function_expression) (arrow_function) (method_definition)]",
    ),
}
CLASSES = ("class_definition", "class_declaration", "abstract_class_declaration", "class")
GUARDS = ("if_statement", "elif_clause", "while_statement", "ternary_expression")
LOOPS = ("for_statement", "for_in_statement")
UNPACKINGS = ("pattern_list", "tuple_pattern", "array_pattern")
CALLS = ("call", "call_expression")
MEMBERS = ("attribute", "member_expression")
SUBSCRIPTS = ("subscript", "subscript_expression")
ASSIGNMENTS = ("assignment", "assignment_expression", "variable_declarator", "default_parameter")
INCREMENTS = ("augmented_assignment", "augmented_assignment_expression", "update_expression")
EXITS = ("return_statement", "raise_statement", "throw_statement", "continue_statement")
OPERATIONS = ("binary_operator", "binary_expression", "comparison_operator", "boolean_operator")
TYPE_ASSERTIONS = ("as_expression", "satisfies_expression", "non_null_expression")
WRAPPERS = ("parenthesized_expression", "export_statement", "expression_statement", *TYPE_ASSERTIONS)


def text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def field(node: Node, *names: str) -> Node | None:
    """The first of these that it has, without parentheses."""
    found = next(filter(None, map(node.child_by_field_name, names)), None)
    return bare(found) if found else None


def bare(node: Node) -> Node:
    while node.type in WRAPPERS and node.named_children:
        node = node.named_children[0]
    return node


def descendants(node: Node | None, *types: str) -> Iterator[Node]:
    """The node itself is among them."""
    pending = [node] if node else []
    while pending:
        each = pending.pop()
        if each.type in types:
            yield each
        pending += reversed(each.named_children)


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def last_name(node: Node | None) -> str:
    """`items`, of `self.store.items`"""
    return text(field(node, "attribute", "property") if node and node.type in MEMBERS else node)


def receiver(node: Node | None) -> Node | None:
    """What stands before the dot or the bracket."""
    return field(node, "object", "value") if node and node.type in (*MEMBERS, *SUBSCRIPTS) else None


def callee(call: Node) -> Node | None:
    return field(call, "function")


def arguments(call: Node) -> list[Node]:
    listed = call.child_by_field_name("arguments")
    return listed.named_children if listed else []


def operation(node: Node) -> tuple[Node, str, Node] | None:
    """Its left side, operator and right side."""
    if node.type not in OPERATIONS or len(node.named_children) < 2:
        return None
    return bare(node.named_children[-2]), node.children[-2].type, bare(node.named_children[-1])


def assigned(node: Node) -> tuple[Node | None, Node | None]:
    """The target and the value of an assignment or an increment."""
    return field(node, "left", "name", "argument"), field(node, "right", "value")


def deleted(node: Node | None) -> Iterator[Node]:
    """The subscripts after `del` or `delete`."""
    for each in descendants(node, "delete_statement", "unary_expression"):
        if each.children[0].type in ("del", "delete"):
            listed = each.named_children[0]
            targets = listed.named_children if listed.type == "expression_list" else [listed]
            yield from (target for target in targets if target.type in SUBSCRIPTS)


def covers(node: Node | None, line: int) -> bool:
    return node is not None and node.start_point[0] < line <= node.end_point[0] + 1


@dataclass(frozen=True, eq=False)
class Function:
    node: Node
    name: str
    class_name: str
    file: SourceFile

    def resolved(self, node: Node) -> Node:
        """A local variable that is assigned once stands for its value."""
        values = (
            values_of(text(node), descendants(self.node, *ASSIGNMENTS)) if node.type == "identifier" else []
        )
        return values[0] if len(values) == 1 else node


def values_of(name: str, assignments: Iterator[Node]) -> list[Node]:
    return [value for target, value in map(assigned, assignments) if value and text(target) == name]


class SourceFile:
    def __init__(self, path: str, source: str, language: Language) -> None:
        self.path = path
        self.root = Parser(language).parse(source.encode(errors="replace")).root_node
        found = QueryCursor(Query(language, f"{FUNCTIONS[language]} @function")).captures(self.root)
        self.functions = [self.function(node) for node in found.get("function", [])]

    def function(self, node: Node) -> Function:
        """One without a name goes by what it is assigned to."""
        name = field(node, "name") or (node.parent and field(node.parent, "name", "left", "key", "property"))
        owner = next((each for each in ancestors(node) if each.type in CLASSES), None)
        return Function(node, last_name(name), text(owner and field(owner, "name")), self)

    def functions_at(self, line: int) -> list[Function]:
        """The innermost. Several may share a line."""
        around = {
            f: f.node.end_point[0] - f.node.start_point[0] for f in self.functions if covers(f.node, line)
        }
        return [function for function, lines in around.items() if lines == min(around.values())]

    def imports(self, name: str) -> bool:
        """Or takes it from what `require` gives."""
        statements = descendants(self.root, "import_from_statement", "import_statement", "object_pattern")
        kinds = ("identifier", "shorthand_property_identifier_pattern")
        return any(name in map(text, descendants(each, *kinds)) for each in statements)

    def constant(self, name: str) -> Node | None:
        statements = map(bare, self.root.named_children)
        declared = (each for statement in statements for each in (statement, *statement.named_children))
        values = values_of(name, (each for each in declared if each.type in ASSIGNMENTS))
        return values[0] if len(values) == 1 else None


@lru_cache(maxsize=32)
def parse(path: str, source: str, language: Language) -> SourceFile:
    return SourceFile(path, source, DIALECTS.get(os.path.splitext(path)[1], language))
