"""Takes this machine's paths, and the credentials in URLs, out of an executed notebook."""

from collections.abc import Callable, Mapping
from typing import Any

import nbformat
from nbformat import NotebookNode

from leakbook.case.redaction import redacted
from leakbook.render.blocks import METADATA

IN_BASE64 = ("image/png", "image/jpeg", "image/gif", "phone", "attachments")


def shareable_notebook(
    notebook: NotebookNode, parameters: Mapping[str, object], scrub: Callable[[str], str]
) -> NotebookNode:
    """`parameters` are shown in place of those that it ran with."""
    from papermill.translators import translate_parameters  # type: ignore[import-untyped]

    notebook.metadata.papermill = {"parameters": parameters}
    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.get("tags", ()):
            cell.source = translate_parameters("python3", "python", parameters)
        if cell.cell_type == "code":
            cell.source = redacted(cell.source)
            # leakbook's own outputs are redacted as they are made, and the links in notes are meant to work.
            cell.outputs = [
                each if METADATA in each.get("metadata", {}) else rewritten(each, redacted)
                for each in cell.outputs
            ]
    cleaned: NotebookNode = nbformat.from_dict(rewritten(notebook, scrub))  # type: ignore[no-untyped-call]
    return cleaned


def rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: each if key in IN_BASE64 else rewritten(each, rewrite) for key, each in value.items()}
    if isinstance(value, list):
        return [rewritten(each, rewrite) for each in value]
    return rewrite(value) if isinstance(value, str) else value
