"""Takes a page's files from its executed notebook: charts, attachments and the images that cells link."""

import base64
import itertools
import mimetypes
import os
import re
from collections.abc import Callable, Iterator, Set
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from nbformat import NotebookNode

from leakbook.model.roadmap import Phase
from leakbook.render.attachments import detached
from leakbook.render.blocks import METADATA
from leakbook.render.pages import about, outputs_of

LINK = re.compile(r"""(?P<before>\]\( *|\]: +|\bsrc=)(?P<address><[^>\n]+>|"[^"\n]+"|'[^'\n]+'|[^\s)>]+)""")
"""In Markdown or HTML."""


class PageFiles:
    """Gives each file a name that no other has, in this page or another.

    A phase's own charts and attachments keep their plain names. Any other starts with its page's.
    """

    def __init__(self, phase: Phase, folder: Path, scrub: Callable[[str], str]) -> None:
        """Links are relative to `folder`."""
        self.phase, self.folder, self.scrub = phase, folder, scrub
        self.files: dict[str, bytes] = {}
        self.taken: set[str] = set()

    def collect(self, notebook: NotebookNode, shipped: Set[str]) -> dict[str, bytes]:
        """Points the notebook's links at the files. The cells that came with it have first pick of names."""
        for cell in sorted(notebook.cells, key=lambda cell: cell.source not in shipped):
            if cell.cell_type == "markdown":
                cell.source = self.with_images_copied(cell.source, cell.get("attachments", {}))
            for output in cell.get("outputs", ()):
                self.take(output)
        return self.files

    def take(self, output: NotebookNode) -> None:
        data = output.get("data", {})
        if chart := about(output, "chart"):
            name = self.claim(chart["name"])
            self.files[f"charts/{name}.png"] = base64.b64decode(data["image/png"])
            self.files[f"charts/{name}.svg"] = self.scrub(chart["svg"]).encode()
            self.files[f"charts/phone/{name}.svg"] = base64.b64decode(chart["phone"])
        elif METADATA in output.get("metadata", {}):
            data["text/html"] = detached(data["text/html"], self.attach)
        else:
            for kind in data.keys() & {"text/html", "text/markdown"}:
                data[kind] = self.with_images_copied(data[kind], {})

    def names_for(self, name: str) -> Iterator[str]:
        if any(fnmatchcase(name, pattern) for pattern in self.phase.files):
            yield name
        yield f"{self.phase.stem}-{name}"
        for number in itertools.count(2):
            yield f"{self.phase.stem}-{number}-{name}"

    def claim(self, wanted: str) -> str:
        name = next(
            each for each in self.names_for(re.sub(r"[^\w.-]", "_", wanted)) if each not in self.taken
        )
        self.taken.add(name)
        return name

    def attach(self, wanted: str, content: bytes) -> str:
        name = self.claim(wanted)
        # The flame graph has its paths taken out as it is made, and its scripts must stay whole.
        self.files[name] = content if name.endswith(".html") else self.scrub(content.decode()).encode()
        return name

    def with_images_copied(self, text: str, pasted: dict[str, dict[str, str]]) -> str:
        """`pasted` are the images that the cell itself holds."""

        def relink(link: re.Match[str]) -> str:
            written = link["address"].strip("<>\"'")
            address = unquote(written)
            if forms := pasted.get(address.removeprefix("attachment:")):
                content = base64.b64decode(next(iter(forms.values())))
            elif is_image(address) and os.path.isfile(self.folder / address):
                content = (self.folder / address).read_bytes()
            else:
                return link[0]
            name = f"images/{self.claim(Path(address.removeprefix('attachment:')).name)}"
            self.files[name] = content
            return link["before"] + link["address"].replace(written, name)

        return LINK.sub(relink, text)


def is_image(address: str) -> bool:
    return (mimetypes.guess_type(address)[0] or "").startswith("image/")


def drop_spare_charts(notebook: NotebookNode) -> None:
    """Once the page has them, the notebook needs each chart in one form only."""
    for output in outputs_of(notebook):
        if about(output, "chart"):
            del output.metadata[METADATA]
