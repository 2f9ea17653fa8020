"""Requests that are made from a service's own description."""

import json
import random
import select
import socket

import pytest

from leakbook.errors import CaseError
from leakbook.workloads.openapi.description import operations_in, parsed
from leakbook.workloads.openapi.known_ids import KnownIds
from support import check, leakbook, long, write

SERVICE = """
    import json, os
    from http.server import BaseHTTPRequestHandler, HTTPServer

    searches, LOG = {{}}, open("requests.log", "a", buffering=1)

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            (path, _, query), status, body = self.path.partition("?"), 200, b"{{}}"
            sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
            print(self.command, path, file=LOG)
            if path == "/openapi.json":
                body = open("openapi.json", "rb").read()
            elif self.headers["X-Key"] != "hunter2":
                status = 401
            elif path == "/api/books":
                body = b'{{"items": [{{"id": "war-and-peace"}}]}}'
                status = 200 if self.command == "GET" or "title" in json.loads(sent) else 422
            elif path == "/api/search":
                {search}
            elif path == "/api/old":
                status = 302
            elif path != "/api/books/war-and-peace":
                status = 404
            self.send_response(status)
            self.send_header("Location", "{elsewhere}")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_DELETE = answer

    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
FASTAPI = """
    from fastapi import FastAPI
    from pydantic import BaseModel

    app, receipts = FastAPI(), []

    class Payment(BaseModel):
        cents: int

    @app.get("/orders/{number}")
    async def order(number: int):
        return Payment(cents=number)

    @app.post("/orders/{number}/pay")
    async def pay(number: int, payment: Payment):
        receipts.append((payment, bytes(2000)))
"""


def parameter(name, place):
    return {"name": name, "in": place, "required": True, "schema": {"type": "string", "minLength": 1}}


def description(elsewhere):
    book = {"type": "object", "required": ["title"], "properties": {"title": {"type": "string"}}}
    body = {"required": True, "content": {"application/json": {"schema": book}}}
    paths = {
        "/books": {"get": {}, "post": {"requestBody": body}},
        "/books/{slug}": {"parameters": [parameter("slug", "path")], "get": {}, "delete": {}},
        "/search": {"get": {"parameters": [parameter("q", "query")]}},
        "/old": {"get": {}},
        "/split": {"get": {"parameters": [{"$ref": f"{elsewhere}/parts.json#/q"}]}},
    }
    info = {"title": "Books", "version": "1"}
    return {"openapi": "3.1.0", "info": info, "servers": [{"url": f"{elsewhere}/api"}], "paths": paths}


@pytest.fixture
def elsewhere():
    """The address of a second server of the test's own, which nothing may call."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert not select.select([listener], [], [], 0)[0]


def service(folder, elsewhere, search="pass", keys="headers = { X-Key = 'hunter2' }", source="/openapi.json"):
    write(folder / "app.py", SERVICE.format(search=search, elsewhere=elsewhere))
    write(folder / "openapi.json", json.dumps(description(elsewhere)))
    write(folder / "case.toml", f"[server]\ncommand = 'python app.py'\nopenapi = '{source}'\n{keys}")
    return folder


def methods_sent(folder):
    return {line.split()[0] for line in (folder / "requests.log").read_text().splitlines()}


def test_only_reads_are_sent_and_only_to_the_server(tmp_path, elsewhere):
    result = check(service(tmp_path, elsewhere, "searches[query] = bytes(5000)"), "--steps", 200)
    assert result["findings"][0]["triggers"] == ["GET /api/search"]
    assert methods_sent(tmp_path) == {"GET"}
    left_out = [each["name"] for each in result["routes_left_out"]]
    assert left_out == ["POST /api/books", "DELETE /api/books/{slug}", "GET /api/split"]
    assert result["routes_never_2xx"] == ["GET /api/old"]
    assert "war-and-peace" not in json.dumps(result["routes"])
    assert {each.name for each in tmp_path.iterdir()} == {
        "app.py",
        "case.toml",
        "openapi.json",
        "requests.log",
    }


@pytest.mark.long
def test_methods_allow_more_and_a_description_may_be_a_file(tmp_path, elsewhere):
    keys = "headers = { X-Key = 'hunter2' }\nmethods = ['get', 'POST']"
    search = "searches['last'] = bytes(5000)"
    result = check(service(tmp_path, elsewhere, search, keys, source="openapi.json"), "--steps", 600)
    assert result["verdict"] == "no-leak"
    assert methods_sent(tmp_path) == {"GET", "POST"}
    [posted] = [each for each in result["routes"] if each["name"] == "POST /api/books"]
    assert posted["answered_2xx"] == posted["requests"]


@pytest.mark.long
def test_fastapi(tmp_path):
    write(tmp_path / "app.py", FASTAPI)
    keys = "[server]\ncommand = 'python -m uvicorn app:app --port {port}'\nopenapi = '/openapi.json'\n"
    options = ["--with=fastapi", "--with=uvicorn", "--steps", 600]
    write(tmp_path / "case.toml", keys)
    assert check(tmp_path, *options)["verdict"] == "no-leak"
    write(tmp_path / "case.toml", keys + "methods = ['GET', 'POST']")
    assert check(tmp_path, *options)["findings"][0]["triggers"] == ["POST /orders/{number}/pay"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        long({"keys": ""}, "most got 401: give a login in `headers`"),
        long({"source": "/docs", "keys": ""}, "answered 401 for its description"),
        long({"source": "app.py"}, "app.py is no OpenAPI description"),
        long({"keys": "methods = 'PUT'"}, "has no route for PUT"),
    ],
)
def test_requests_that_do_no_work_are_never_called_clean(tmp_path, elsewhere, changes, cause):
    done = leakbook("check", service(tmp_path, elsewhere, **changes), "--steps", 30)
    assert done.returncode == 2, done.stdout
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("top", "template"),
    [
        ("swagger: '2.0'\nhost: shop.invalid\nbasePath: /v1/", "/v1/a"),
        ("openapi: 3.0.0\nservers: [{url: 'https://{h}:{p}/{v}', variables: {v: {default: v2}}}]", "/v2/a"),
        ("openapi: 3.0.0\nservers: [{url: '//shop.invalid'}]", "/a"),
        ("openapi: 3.0.0", "/a"),
    ],
)
def test_only_the_path_of_a_descriptions_server_is_used(top, template):
    document = parsed(f"{top}\npaths: {{/a: {{get: {{responses: {{200: {{}}}}}}}}}}".encode(), "it")
    assert [each.template for each in operations_in(document)] == [template]


def test_nothing_in_a_description_points_away_from_it():
    away = "http://shop.invalid/a"
    schema = {"$id": away, "$schema": away, "$ref": "a.json", "discriminator": {"mapping": {"a": away}}}
    kept = json.dumps(parsed(json.dumps({"openapi": "3.1.0", "x": [schema, {"$ref": "#/x"}]}).encode(), "it"))
    assert "invalid" not in kept and "a.json" not in kept and '"#/x"' in kept


@pytest.mark.parametrize("content", [b"", b"<html>", b"[1]", b"a: [", b"\xff\xfe\x00"])
def test_another_document_is_refused(content):
    with pytest.raises(CaseError, match="no OpenAPI description"):
        parsed(content, "it")


def test_a_route_that_takes_any_id_does_not_crowd_out_the_real_ones():
    known, chance = KnownIds(["/items", "/items/{id}", "/items/{id}/stock"]), random.Random(0)
    known.learn_answer("/items", b'[{"id": 71}]')
    for made_up in range(1000, 2000):
        known.learn_path("/items/{id}/stock", f"/items/{made_up}/stock")
    paths = [known.put_into("/items/{id}", "/items/0", chance) for _ in range(100)]
    assert paths.count("/items/71") > 50
