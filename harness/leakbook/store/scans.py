"""A saved scan, and the baseline of its findings that later scans do not fail on."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from leakbook.errors import StoreError
from leakbook.model.scan import Scan

FORMAT = 1
SCAN_FILE = "scan.json"


def is_scan(folder: Path) -> bool:
    return (folder / SCAN_FILE).is_file()


def encoded(kind: str, content: Any) -> str:
    return json.dumps({"format": FORMAT, kind: content}, indent=1) + "\n"


def decoded(file: Path, kind: str, remedy: str) -> Any:
    try:
        document = json.loads(file.read_bytes())
        version, content = document["format"], document[kind]
        is_newer = version > FORMAT
    except FileNotFoundError:
        raise StoreError(f"There is no {file}. {remedy}") from None
    except ValueError, LookupError, TypeError:
        raise StoreError(f"{file} is not a {kind}, or is damaged. {remedy}") from None
    if is_newer:
        raise StoreError(
            f"{file} is in format {version}, and this leakbook reads {FORMAT}. Upgrade leakbook."
        )
    return content


def encoded_scan(scan: Scan) -> str:
    return encoded("scan", scan.to_dict())


def load_scan(path: Path) -> Scan:
    file, remedy = path / SCAN_FILE if path.is_dir() else path, "Write one with `leakbook scan --out DIR`."
    try:
        return TypeAdapter(Scan).validate_python(decoded(file, "scan", remedy))
    except ValueError:
        raise StoreError(f"{file} is damaged. {remedy}") from None


def encoded_baseline(scan: Scan) -> str:
    """Sorted, and with no figure or line number, so that it changes only when a cause does."""
    names = {cause: each.name for each in (*scan.findings, *scan.suspects) for cause in each.causes}
    return encoded("baseline", dict(sorted(names.items())))


def load_baseline(file: Path) -> frozenset[str]:
    remedy = "Write one with `leakbook scan --save-baseline FILE`."
    if not isinstance(causes := decoded(file, "baseline", remedy), dict):
        raise StoreError(f"{file} is damaged. {remedy}")
    return frozenset(causes)
