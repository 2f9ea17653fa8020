"""Servers under traffic of several routes: which route feeds a finding, and what a report says of them."""

import json
import sys

import pytest

from support import check, leakbook, long, need, write

SHOP = """
    import ctypes, json, os, re, threading, time
    from functools import lru_cache
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    receipts, carts, USERS = [], [], {{"alice": 1}}

    class Receipt:
        def __init__(self):
            self.text = bytes(3000)

    @lru_cache(maxsize=4)
    def price(key):
        return Receipt()

    def pay(request):
        {pay}

    def show_user(request):
        price(request.path)

    def open_cart(request):
        {open_cart}

    def close_cart(request):
        {close_cart}

    ROUTES = {{
        ("POST", "/orders/(?P<order>[0-9]+)/pay"): pay,
        ("GET", "/users/[^/]+"): show_user,
        ("POST", "/carts"): open_cart,
        ("DELETE", "/carts/[^/]+"): close_cart,
    }}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def setup(self):
            super().setup()
            {on_connection}

        def answer(self):
            path, self.status = self.path.partition("?")[0], 404
            for (method, pattern), handler in ROUTES.items():
                if method == self.command and re.fullmatch(pattern, path):
                    self.status = 200
                    handler(self)
            self.send_response(self.status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_GET = do_POST = do_DELETE = answer

    print("booting the shop")
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
JOURNEY = """
    import http.client, itertools, sys
    from urllib.parse import urlsplit

    numbers = itertools.count(770001)

    def setup(url):
        return urlsplit(url).port

    def step(port):
        number, connection = next(numbers), http.client.HTTPConnection("127.0.0.1", port)
        for method, path in [
            ("POST", "/carts"),
            ("POST", f"/orders/{number}/pay?card=hunter2"),
            ("GET", f"/users/alice?n={number}"),
            ("GET", "/nowhere/bob@mail.test"),
            ("DELETE", "/carts/blue-teapot"),
        ]:
            connection.request(method, path)
            connection.getresponse().read()
        connection.close()

    if __name__ == "__main__":
        for _ in range(0, int(sys.argv[2]), 5):
            step(int(sys.argv[1]))
"""
NODE_SHOP = r"""
    const http = require("node:http");
    const receipts = [];
    const carts = new Map();
    class Receipt { text = new Array(1000).fill(0); }
    http.createServer((request, response) => {
      const path = request.url.split("?")[0];
      if (/^\/orders\/\d+\/pay$/.test(path)) { PAY }
      else if (path === "/carts") carts.set("open", new Receipt());
      else if (path.startsWith("/carts/")) carts.delete("open");
      else if (!path.startsWith("/users/")) response.statusCode = 404;
      response.end();
    }).listen(process.env.PORT, "127.0.0.1");
"""
NODE_JOURNEY = """
    let number = 770001;
    export async function step(url) {
      const paths = ["/carts", `/orders/${number++}/pay`, "/users/alice", "/carts/blue-teapot"];
      for (const [index, path] of paths.entries()) {
        const method = ["POST", "POST", "GET", "DELETE"][index];
        await (await fetch(url + path, { method })).arrayBuffer();
      }
    }
"""
PAY = "POST /orders/{order}/pay"
KEEP = "receipts.append(Receipt())"
CHAIN = "new = Receipt(); new.before, new.text = USERS['alice'], bytes(20_000); USERS['alice'] = new"
VALUES = ("7700", "hunter2", "alice", "bob", "teapot", "nowhere")
HANDLERS = {
    "pay": "Receipt()",
    "open_cart": "carts.append(Receipt())",
    "close_cart": "carts.pop()",
    "on_connection": "pass",
}
LOAD = {"traffic": None, "load": [sys.executable, "-S", "journey.py", "{port}", "{steps}"]}


def shop(folder, journey=JOURNEY, **changes):
    handlers = {name: changes.pop(name, usual) for name, usual in HANDLERS.items()}
    write(folder / "app.py", SHOP.format(**handlers))
    write(folder / "journey.py", journey)
    keys = {"command": "python app.py", "traffic": "journey.py", **changes}
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None]
    write(folder / "case.toml", "\n".join(["[server]", *lines]))
    return folder


def refusal(*arguments):
    done = leakbook("check", *arguments)
    assert done.returncode == 2, done.stdout
    return done.stderr


def triggers(result):
    assert result["verdict"] == "leak"
    return result["findings"][0]["triggers"]


@pytest.mark.parametrize(
    "keys", [{}, long(LOAD), long({"concurrency": 4})], ids=["traffic", "load", "several clients"]
)
def test_a_finding_names_its_route_and_none_of_the_values(tmp_path, keys):
    result = check(shop(tmp_path, pay=KEEP, **keys), "--steps", 200 if "load" in keys else 100)
    assert triggers(result) == [PAY]
    rates = {each["name"]: each["bytes_per_request"] for each in result["routes"]}
    assert rates.pop(PAY) == pytest.approx(3200, rel=0.2)
    assert rates == {"POST /carts": 0, "DELETE /carts/{id}": 0, "GET /users/{id}": 0, "GET /{id}/{id}": 0}
    assert result["routes_never_2xx"] == ["GET /{id}/{id}"]
    shown = json.dumps([result[key] for key in ("routes", "routes_never_2xx", "routes_left_out")])
    assert not [value for value in VALUES if value in shown]


def test_the_same_traffic_with_nothing_kept_is_clean(tmp_path):
    done = leakbook("check", shop(tmp_path, routes=["/users/{name}"]), "--steps", 200)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "GET /users/{name}" in done.stdout
    assert "Never answered 2xx, so their work was not measured: GET /{id}/{id} (404)" in done.stdout


@pytest.mark.long
@pytest.mark.parametrize(
    ("changes", "allowed"),
    [
        ({"pay": KEEP, "open_cart": KEEP, "close_cart": "pass"}, [{PAY, "POST /carts"}]),
        ({"pay": KEEP, "open_cart": KEEP, "close_cart": "receipts.pop()"}, [set(), {PAY}]),
        ({"pay": f"threading.Timer(0.03, lambda: {KEEP}).start()"}, [set(), {PAY}]),
        ({"on_connection": KEEP}, [set()]),
        ({"pay": CHAIN}, [{PAY}]),
        ({"pay": "os.open(os.devnull, os.O_RDONLY)"}, [{PAY}]),
    ],
    ids=["two routes", "one gives back", "put off", "a connection", "a chain", "descriptors"],
)
def test_no_innocent_route_is_named(tmp_path, changes, allowed):
    assert set(triggers(check(shop(tmp_path, **changes), "--steps", 100))) in allowed


@pytest.mark.long
def test_native_growth_has_its_route_in_the_table(tmp_path):
    first, *others = check(shop(tmp_path, pay="ctypes.CDLL(None).malloc(50_000)"), "--steps", 100)["routes"]
    assert (first["name"], first["bytes_per_request"]) == (PAY, pytest.approx(50_000, rel=0.1))
    assert {each["bytes_per_request"] for each in others} == {0}


@pytest.mark.long
def test_node_traffic_for_a_python_server(tmp_path):
    need("node")
    write(shop(tmp_path, pay=KEEP, traffic="journey.mjs") / "journey.mjs", NODE_JOURNEY)
    assert triggers(check(tmp_path, "--steps", 100)) == [PAY]


@pytest.mark.long
def test_growth_that_follows_the_clock_names_no_route(tmp_path):
    tick = f"threading.Thread(target=lambda: [({KEEP}, time.sleep(0.005)) for _ in iter(int, 1)]).start()"
    pay = f"USERS.pop('alice', 0) and {tick}"
    assert triggers(check(shop(tmp_path, pay=pay), "--steps", 1000)) == []


@pytest.mark.long
@pytest.mark.parametrize("traffic", ["journey.py", "journey.mjs"])
def test_a_node_server_under_traffic_in_either_language(tmp_path, traffic):
    need("node")
    shop(tmp_path, command="node app.cjs", traffic=traffic)
    write(tmp_path / "journey.mjs", NODE_JOURNEY)
    write(tmp_path / "app.cjs", NODE_SHOP.replace("PAY", "receipts.push(new Receipt());"))
    assert triggers(check(tmp_path, "--steps", 200)) == ["POST /orders/{id}/pay"]
    write(tmp_path / "app.cjs", NODE_SHOP.replace("PAY", "new Receipt();"))
    assert check(tmp_path, "--steps", 1000)["verdict"] == "no-leak"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"journey": "def step(): pass"}, "answered no request in"),
        ({"journey": "def step(url): 1 / 0"}, "journey.py failed during step 1"),
        long({"journey": "def walk(): pass"}, "journey.py has no function step()"),
        long({"journey": "import os\ndef step(): os._exit(4)"}, "journey.py exited with status 4"),
        long({"pay": "request.status = 500"}, "answered 500"),
        long({"pay": "os._exit(3)"}, "exited with status 3"),
        long({"status": 201}, "not 201"),
    ],
)
def test_traffic_that_does_no_work_is_never_called_clean(tmp_path, changes, cause):
    assert cause in refusal(shop(tmp_path, **changes), "--steps", 100)


@pytest.mark.long
def test_the_report_has_the_table_and_a_changed_journey_is_measured_again(tmp_path):
    case, out = shop(tmp_path / "shop", pay=KEEP), tmp_path / "out"

    def page():
        done = leakbook("report", case, "--steps", 100, "--phase", "root_cause", "--out", out)
        assert done.returncode == 0, done.stderr
        return (out / "02_root_cause.html").read_text()

    first = page()
    assert "Growth by route" in first and f"<code>{PAY}</code>" in first and "Never answered 2xx" in first
    assert not [value for value in ("hunter2", "bob@", "teapot") if value in first]
    write(case / "journey.py", JOURNEY.replace("/nowhere/", "/users/"))
    assert "Never answered 2xx" not in page()
