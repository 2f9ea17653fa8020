"""A file inside a cell's output. JupyterLab offers it as a download, and a report takes it out."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass
from html import unescape
from urllib.parse import quote

from markupsafe import Markup

from leakbook.render import inline
from leakbook.render.blocks import Block

LINK = '<a class="attachment" href="data:application/octet-stream;base64,{}" download="{}">'
LINKS = re.compile(LINK.format('(?P<content>[^"]*)', '(?P<name>[^"]*)'))


@dataclass(frozen=True)
class Attachment(Block):
    name: str
    content: str
    caption: str

    def html(self) -> Markup:
        link = Markup(LINK).format(base64.b64encode(self.content.encode()).decode(), self.name)
        return Markup("<p>{}{}</a> {}</p>").format(link, self.name, inline.html(self.caption))

    def markdown(self) -> str:
        return inline.markdown(f"{inline.code(self.name)} {self.caption}")


def detached(html: str, keep: Callable[[str, bytes], str]) -> str:
    """With links to files in place of their content. `keep` takes each one, and gives its final name."""

    def link(found: re.Match[str]) -> str:
        return f'<a href="{quote(keep(unescape(found["name"]), base64.b64decode(found["content"])))}">'

    return LINKS.sub(link, html)
