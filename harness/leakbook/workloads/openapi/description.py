"""Reads an OpenAPI description, and takes out all that points away from it."""

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from leakbook.case.settings import HTTP_METHODS
from leakbook.errors import CaseError

REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
ADDRESSES = ("$id", "$schema", "jsonSchemaDialect", "externalValue")
"""A library may fetch what these name, or resolve references against them."""
NOWHERE = "#/outside-the-description"
TEMPLATE = re.compile(r"/[^\s?#]*")


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    """As the description has it."""
    base: str

    @property
    def template(self) -> str:
        return self.base + self.path

    @property
    def name(self) -> str:
        return f"{self.method} {self.template}"


def parsed(content: bytes, source: str) -> dict[str, Any]:
    import yaml

    try:
        try:
            document = json.loads(content)
        except ValueError:  # YAML has dates, and keys that are numbers
            document = json.loads(json.dumps(yaml.safe_load(content), default=str))
    except yaml.YAMLError, ValueError, TypeError:
        document = None
    if not (isinstance(document, dict) and document.keys() & {"openapi", "swagger"}):
        raise CaseError(
            f"{source} is no OpenAPI description. Set openapi to the JSON or YAML document itself, "
            "such as /openapi.json, and not to a page that shows it."
        )
    contained: dict[str, Any] = self_contained(document)
    return contained


def self_contained(node: Any) -> Any:
    if isinstance(node, list):
        return list(map(self_contained, node))
    if not isinstance(node, dict):
        return node
    kept: dict[str, Any] = {}
    for key, value in node.items():
        if key in REFERENCES and isinstance(value, str):
            kept[key] = value if value.startswith("#") else NOWHERE
        elif key == "discriminator" and isinstance(value, dict) and isinstance(value.get("mapping"), dict):
            local = {name: to for name, to in value["mapping"].items() if re.fullmatch(r"#.*|\w+", str(to))}
            kept[key] = {**self_contained(value), "mapping": local}
        elif not (isinstance(value, str) and (key in ADDRESSES or (key == "id" and "://" in value))):
            kept[key] = self_contained(value)
    return kept


def base_path(*levels: dict[str, Any]) -> str:
    """Of the nearest `servers`, the path alone. Its host is never used."""
    path = str(levels[-1].get("basePath", ""))
    servers = next((each["servers"] for each in levels if each.get("servers")), None)
    if isinstance(servers, list) and isinstance(servers[0], dict):
        url, variables = str(servers[0].get("url", "")), servers[0].get("variables")
        for name, variable in variables.items() if isinstance(variables, dict) else ():
            url = url.replace(f"{{{name}}}", str(isinstance(variable, dict) and variable.get("default", "")))
        path = urlsplit(re.sub(r"^[^/]*//[^/]*", "", url)).path
    return "".join(f"/{quote(each, safe='%')}" for each in path.split("/") if each.strip("."))


def operations_in(document: dict[str, Any]) -> list[Operation]:
    paths = document.get("paths")
    items = (
        {path: followed(item, document) for path, item in paths.items()} if isinstance(paths, dict) else {}
    )
    return [
        Operation(method, path, base_path(operation, item, document))
        for path, item in items.items()
        for method in HTTP_METHODS
        if TEMPLATE.fullmatch(path) and isinstance(operation := item.get(method.lower()), dict)
    ]


def followed(item: Any, document: dict[str, Any]) -> dict[str, Any]:
    """A path's item may be a reference."""
    if isinstance(item, dict) and isinstance(reference := item.get("$ref"), str):
        item = document
        for key in reference.split("/")[1:]:
            item = item.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(item, dict) else None
    return item if isinstance(item, dict) else {}


def unread_paths(document: dict[str, Any]) -> list[str]:
    """Those that are described in another file."""
    paths = document.get("paths")
    items = paths.items() if isinstance(paths, dict) else ()
    return [path for path, item in items if isinstance(item, dict) and item.get("$ref") == NOWHERE]
