"""Package indexes made to order: a folder for uv, and a local registry for npm."""

import io
import json
import tarfile
import textwrap
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

PACKAGE = "leakbook-test-shop"


def publish(index, version, text="", yanked=False):
    """A wheel with the one module `shop`."""
    name = f"leakbook_test_shop-{version}"
    (folder := index / PACKAGE).mkdir(parents=True, exist_ok=True)
    files = {
        "shop.py": textwrap.dedent(text).lstrip("\n"),
        f"{name}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {PACKAGE}\nVersion: {version}\n",
        f"{name}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(wheel := folder / f"{name}-py3-none-any.whl", "w") as archive:
        for path, content in files.items():
            archive.writestr(path, content)
        archive.writestr(f"{name}.dist-info/RECORD", "".join(f"{path},,\n" for path in files))
    with (folder / "index.html").open("a") as page:
        page.write(f'<a href="{wheel.name}"{" data-yanked" if yanked else ""}>{wheel.name}</a>\n')


def tarball(name, version):
    manifest = json.dumps({"name": name, "version": version}).encode()
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        (entry := tarfile.TarInfo("package/package.json")).size = len(manifest)
        archive.addfile(entry, io.BytesIO(manifest))
    return content.getvalue()


@contextmanager
def registry(name=None, versions=(), token=None):
    """Gives its host and port, and the list of paths that it is asked for. Anything unknown is a 404."""
    asked, pages = [], {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(path := unquote(self.path))
            allowed = not token or self.headers["Authorization"] == f"Bearer {token}"
            page = pages.get(path) if allowed else None
            self.send_response(200 if page else 404)
            self.end_headers()
            self.wfile.write(page or b"{}")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        host = f"127.0.0.1:{server.server_port}"
        listed = {
            each: {"name": name, "version": each, "dist": {"tarball": f"http://{host}/{each}.tgz"}}
            for each in versions
        }
        if name:
            listing = {"name": name, "versions": listed, "dist-tags": {"latest": versions[-1]}}
            pages[f"/{name}"] = json.dumps(listing).encode()
        pages |= {f"/{each}.tgz": tarball(name, each) for each in versions}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield host, asked
        finally:
            server.shutdown()
