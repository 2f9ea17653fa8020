"""Reads a .heapsnapshot file a piece at a time, and checks it. The file's own `meta` gives the layout."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from leakbook.errors import StoreError
from leakbook.model.graph import Column
from leakbook.model.units import size
from leakbook.runtimes.v8.dump import NUMBERED_EDGES, Dump, among

LARGEST_FILE = 4_000_000_000
CHUNK_BYTES = 1 << 18
"""Its numbers then stay in the processor's cache while they are dealt into columns."""
LARGEST_NUMBER = 1 << 40
OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"snapshot"\s*:\s*')
SECTION = re.compile(rb'"(\w+)"\s*:\s*\[')
NODE_COLUMNS = {"type": "u1", "name": "i4", "id": "u4", "self_size": "i8", "edge_count": "i4"}
EDGE_COLUMNS = {"type": "u1", "name_or_index": "u4", "to_node": "u4"}


class Foreign(Exception):
    pass


class Truncated(Exception):
    pass


def parse(path: Path) -> Dump:
    try:
        if (length := path.stat().st_size) > LARGEST_FILE:
            raise StoreError(
                f"{path.name} is {size(length)}, and leakbook reads snapshots of up to {size(LARGEST_FILE)}. "
                "Take the snapshots earlier, while the heap is smaller."
            )
        with path.open("rb") as file:
            return Parser(file, length).dump()
    except OSError as error:
        raise StoreError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except Foreign:
        raise StoreError(
            f"{path.name} is not a V8 heap snapshot. Save one with v8.writeHeapSnapshot() or from the Memory "
            "panel of Chrome's DevTools, and unpack it if it is compressed."
        ) from None
    except Truncated:
        raise StoreError(
            f"{path.name} is truncated. The program may have run out of memory or disk while it wrote the "
            "snapshot, or a copy was cut short. Save or copy it again."
        ) from None
    except ValueError, LookupError, TypeError, RecursionError:
        raise StoreError(f"{path.name} is a damaged heap snapshot. Save or copy it again.") from None


def require(condition: object) -> None:
    if not condition:
        raise ValueError


class Parser:
    def __init__(self, file: IO[bytes], length: int) -> None:
        self.file, self.length = file, length
        self.pending = file.read(CHUNK_BYTES)

    def more(self) -> bytes:
        if chunk := self.file.read(CHUNK_BYTES):
            return chunk
        raise Truncated

    def until(self, end: bytes) -> Iterator[bytes]:
        while (position := self.pending.find(end)) < 0:
            yield self.pending
            self.pending = self.more()
        yield self.pending[:position]
        self.pending = self.pending[position:]

    def header(self) -> Any:
        if not (opening := OPENING.match(self.pending)):
            raise Foreign
        try:
            header, end = json.JSONDecoder().raw_decode(self.pending.decode("latin-1"), opening.end())
        except ValueError:
            raise (ValueError if b'"nodes"' in self.pending else Truncated) from None
        if not isinstance(header, dict) or "meta" not in header:
            raise Foreign
        self.pending = self.pending[end:]
        return header

    def next_section(self) -> str:
        for _ in self.until(b'"'):
            pass
        while len(self.pending) < 200 and b"[" not in self.pending:
            self.pending += self.more()
        if not (section := SECTION.match(self.pending)):
            raise ValueError
        self.pending = self.pending[section.end() :]
        return section[1].decode()

    def numbers(self) -> Iterator[Column]:
        last = b""
        for chunk in self.until(b"]"):
            whole, _, last = (last + chunk).rpartition(b",")
            require(len(last) < 200)
            yield np.fromstring(whole, np.uint64, sep=",")
        yield np.fromstring(last.strip(), np.uint64, sep=",")

    def table(self, fields: list[str], rows: int, wanted: Mapping[str, str]) -> dict[str, Column]:
        width = len(fields)
        if rows * width * 2 > self.length:  # before any memory is set aside for them
            raise Truncated
        columns = {name: np.empty(rows, code) for name, code in wanted.items()}
        done = 0
        for numbers in self.numbers():
            require(done + len(numbers) <= rows * width)
            for name, column in columns.items():
                row, skipped = divmod(done - fields.index(name) + width - 1, width)
                values = numbers[width - 1 - skipped :: width].copy()
                require(values.max(initial=0) <= min(np.iinfo(column.dtype).max, LARGEST_NUMBER))
                column[row : row + len(values)] = values
            done += len(numbers)
        require(done == rows * width)
        return columns

    def strings(self) -> list[str]:
        text = (b"[" + self.pending + self.file.read()).decode(errors="replace")
        if not re.search(r"\]\s*\}\s*$", text[-200:]):
            raise Truncated
        strings: list[str] = json.JSONDecoder(strict=False).raw_decode(text)[0]
        require(set(map(type, strings)) <= {str})
        return strings

    def dump(self) -> Dump:
        header = self.header()
        meta = header["meta"]
        node_fields, edge_fields = meta["node_fields"], meta["edge_fields"]
        traced = {"trace_node_id": "u4"} if header.get("trace_function_count") else {}
        found: dict[str, Any] = {}
        while (section := self.next_section()) != "strings":
            if section == "nodes":
                found[section] = self.table(node_fields, header["node_count"], NODE_COLUMNS | traced)
            elif section == "edges":
                found[section] = self.table(edge_fields, header["edge_count"], EDGE_COLUMNS)
            elif section.startswith("trace_"):
                found[section] = b"[" + b"".join(self.until(b'"')).rstrip(b", \r\n\t")
        strings, nodes, edges = self.strings(), found["nodes"], found["edges"]
        node_types = list(map(str, meta["node_types"][node_fields.index("type")]))
        edge_types = list(map(str, meta["edge_types"][edge_fields.index("type")]))

        count, numbered = len(nodes["id"]), among(edge_types, NUMBERED_EDGES, edges["type"])
        target = edges["to_node"] // len(node_fields)
        edge_name = edges["name_or_index"]
        edge_name *= ~numbered
        require(count and nodes["edge_count"].sum(dtype=np.int64) == len(target))
        require(nodes["type"].max() < len(node_types) and edges["type"].max(initial=0) < len(edge_types))
        require(max(nodes["name"].max(), edge_name.max(initial=0)) < len(strings))
        require(target.max(initial=0) < count)
        require(target.sum() * len(node_fields) == edges["to_node"].sum())  # so none had a remainder
        edge_name += numbered * np.uint32(len(strings))
        strings.append("")
        return Dump(
            node_types,
            edge_types,
            strings,
            type=nodes["type"],
            name=nodes["name"],
            id=nodes["id"],
            size=nodes["self_size"],
            trace=nodes.get("trace_node_id", np.empty(0, np.uint32)),
            first_edge=np.append(0, np.cumsum(nodes["edge_count"])).astype(np.int32),
            source=np.repeat(np.arange(count, dtype=np.int32), nodes["edge_count"]),
            target=target.view(np.int32),
            edge_type=edges["type"],
            edge_name=edge_name.view(np.int32),
            trace_fields=(meta.get("trace_function_info_fields", []), meta.get("trace_node_fields", [])),
            trace_text=(found.get("trace_function_infos", b"[]"), found.get("trace_tree", b"[]")),
        )
