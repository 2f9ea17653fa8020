"""Files that lie beside the pages. In JupyterLab, where there is no report folder, they are downloads."""

from __future__ import annotations

import base64
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from leakbook.render import inline
from leakbook.render.blocks import Block

DRAFT_VARIABLE = "LEAKBOOK_DRAFT"
"""Names, in a report's kernel, the folder where that report is being put together."""


def draft_folder() -> Path | None:
    return Path(folder) if (folder := os.environ.get(DRAFT_VARIABLE)) else None


def attach(name: str, content: bytes) -> str:
    """Gives the address to link it by."""
    if not (folder := draft_folder()):
        return "data:application/octet-stream;base64," + base64.b64encode(content).decode()
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    return quote(name)


@dataclass(frozen=True)
class Attachment(Block):
    name: str
    content: str
    caption: str

    def html(self) -> Markup:
        address = attach(self.name, self.content.encode())
        download = "" if draft_folder() else Markup(' download="{}"').format(self.name)
        link = Markup('<p><a href="{}"{}>{}</a> {}</p>')
        return link.format(address, download, self.name, inline.html(self.caption))

    def markdown(self) -> str:
        return inline.markdown(f"{inline.code(self.name)} {self.caption}")
