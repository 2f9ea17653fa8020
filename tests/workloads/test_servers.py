"""Servers, started unmodified and measured from the inside."""

import json
import os
import sys

import pytest

from support import CASES, check, conda, leakbook, long, write

PLAIN = """
    import os, sys
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    seen, served = [], [0]

    class Visit:
        pass

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served[0] += 1
            status = 200
            {handle}
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()

    print("booting the shop")
    {before}
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
VIEWS = """
    seen = []

    class Visit:
        pass

    def visit(path):
        visit = Visit()
        if path == "leak":
            seen.append(visit)
        return "ok"
"""
FASTAPI = """
    from fastapi import FastAPI
    from views import visit

    app = FastAPI()
    app.get("/{path}")(visit)
"""
FLASK = """
    from flask import Flask
    from views import visit

    app = Flask(__name__)
    app.get("/<path>")(visit)
"""
AIOHTTP = """
    import os
    from aiohttp import web
    from views import visit

    async def view(request):
        return web.Response(text=visit(request.match_info["path"]))

    app = web.Application()
    app.router.add_get("/{path}", view)
    web.run_app(app, host="127.0.0.1", port=int(os.environ["PORT"]))
"""
FRAMEWORKS = ["--with=fastapi", "--with=uvicorn", "--with=flask", "--with=gunicorn", "--with=aiohttp"]
SEND = """
    import http.client, sys

    for _ in range(int(sys.argv[2])):
        connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
        connection.request("GET", "/")
        connection.getresponse().read()
    print(sys.argv[2], file=open("batches", "a"))
"""


def server_case(folder, handle="pass", before="", **keys):
    write(folder / "app.py", PLAIN.format(handle=handle, before=before))
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"command": "python app.py", **keys}.items()]
    write(folder / "case.toml", "\n".join(["[server]", *lines]))
    return folder


def refusal(*arguments):
    done = leakbook("check", *arguments)
    assert done.returncode == 2, done.stdout
    return done.stderr


def test_the_example_posts_its_body_and_names_the_storing_line():
    finding = check(CASES / "orders-server", "--steps", 300)["findings"][0]
    assert finding["holder"] == "__main__.in_flight"
    assert finding["stored_at"]["source"] == "in_flight[id(order)] = order"
    assert check(CASES / "orders-server", "--variant", "fixed", "--steps", 300)["verdict"] == "no-leak"


@pytest.mark.parametrize(
    ("app", "command"),
    [
        long(FASTAPI, "python -m uvicorn app:app --port {port}"),
        (FLASK, "gunicorn --workers 3 --bind 127.0.0.1:{port} app:app"),
        long(AIOHTTP, "python app.py"),
    ],
    ids=["uvicorn", "gunicorn's workers", "aiohttp"],
)
def test_real_servers(tmp_path, app, command):
    write(server_case(tmp_path, command=command, url="/leak") / "app.py", app)
    write(tmp_path / "views.py", VIEWS)
    [finding] = check(tmp_path, *FRAMEWORKS, "--steps", 400)["findings"]
    assert finding["holder"] == "views.seen"
    assert finding["stored_at"]["source"] == "seen.append(visit)"
    assert finding["objects_per_step"]["Visit"] == pytest.approx(1, rel=0.1)

    write(server_case(tmp_path, command=command, url="/clean") / "app.py", app)
    assert check(tmp_path, *FRAMEWORKS, "--steps", 600)["verdict"] == "no-leak"


def test_one_step_is_one_request_however_many_clients(tmp_path):
    server_case(tmp_path, "seen.append(Visit())", concurrency=4)
    assert check(tmp_path, "--steps", 400)["objects_per_step"]["Visit"] == pytest.approx(1, rel=0.05)


def test_method_headers_and_body_arrive_as_written(tmp_path):
    body = 'self.rfile.read(int(self.headers["Content-Length"])).decode()'
    seen = f'(self.path, self.headers["X-Key"], {body})'
    handle = f"""status = 200 if {seen} == ("/a?b={{c}}", "k", '{{"café": 1}}') else 400"""
    request = {"method": "PUT", "url": "http://localhost:{port}/a?b={c}", "body": '{"café": 1}'}
    server_case(tmp_path, handle, "Handler.do_PUT = Handler.do_GET; del Handler.do_GET", **request)
    with (tmp_path / "case.toml").open("a") as case:
        case.write('\nheaders = { x-key = "k" }')
    assert check(tmp_path, "--steps", 100)["verdict"] == "no-leak"


def test_the_users_own_sitecustomize_still_runs(tmp_path):
    write(tmp_path / "site" / "sitecustomize.py", "MARK = 1")
    server_case(tmp_path, before="import sitecustomize; sitecustomize.MARK")
    env = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    assert check(tmp_path, "--steps", 100, env=env)["verdict"] == "no-leak"


def test_the_channel_is_private(tmp_path):
    mode = 'oct(os.stat(os.path.dirname(os.environ["LEAKBOOK_CHANNEL"])).st_mode)'
    assert "0o40700" in refusal(server_case(tmp_path, before=f"sys.exit({mode})"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"before": "sys.exit(0)"}, "exited with status 0 during start-up"),
        ({"before": "import time; time.sleep(99)", "startup_seconds": 2}, "never listened"),
        ({"before": "os.environ['PORT'] = '0'", "startup_seconds": 2}, "pass it {port}"),
        ({"handle": "served[0] < 30 or os._exit(3)"}, "exited with status 3 during"),
        ({"handle": "status = 200 if served[0] < 30 else 500"}, "answered 500"),
        ({"handle": "status = 302"}, "answered 302"),
        ({"handle": "1 / 0"}, "ZeroDivisionError"),
        ({"status": 201}, "answered 200, not 201"),
        ({"command": "python -u -I app.py"}, "probe did not enter"),
        (
            {"before": "os.fork() and [os.wait(), __import__('time').sleep(99)]", "handle": "os._exit(0)"},
            "no proper",
        ),
    ],
)
def test_a_failing_server_gives_its_cause_and_its_log(tmp_path, changes, cause):
    message = refusal(server_case(tmp_path, **changes), "--steps", 100)
    assert cause in message
    assert "booting the shop" in message


def test_recycled_workers_are_never_called_clean(tmp_path):
    command = "gunicorn --max-requests 20 --bind 127.0.0.1:{port} app:app"
    write(server_case(tmp_path, command=command, url="/leak") / "app.py", FLASK)
    write(tmp_path / "views.py", VIEWS)
    assert "--max-requests" in refusal(tmp_path, *FRAMEWORKS, "--steps", 100)


@pytest.mark.parametrize(
    "url", ["http://shop.invalid:{port}/", "http://127.0.0.1/", "http://127.0.0.1:{port}@shop.invalid/", ""]
)
def test_a_url_of_any_other_server_is_refused_before_anything_starts(tmp_path, url):
    server_case(tmp_path, before="open('started', 'w')", url=url)
    assert "only to the server that leakbook starts" in refusal(tmp_path)
    assert not (tmp_path / "started").exists()


def test_an_outside_load_sends_exactly_the_steps_in_few_batches(tmp_path):
    write(tmp_path / "send.py", SEND)
    server_case(tmp_path, "seen.append(Visit())", load=[sys.executable, "send.py", "{port}", "{steps}"])
    assert check(tmp_path, "--steps", 105)["steps"] == 105
    batches = list(map(int, (tmp_path / "batches").read_text().split()))
    assert batches[:10] == [10] * 9 + [15]
    assert len(batches) < 25


@pytest.mark.parametrize(
    ("load", "handle", "cause"),
    [
        ("true {steps}", "pass", "got 0 answers"),
        ("false {steps}", "pass", "load command exited with status 1"),
        ("python send.py {port} {steps}", "status = 500", "answered 500"),
        ("python send.py {port} 10", "pass", "must take {steps}"),
        ("no-such-tool {steps}", "pass", "no program no-such-tool"),
    ],
)
def test_a_load_that_does_no_work_is_never_called_clean(tmp_path, load, handle, cause):
    write(tmp_path / "send.py", SEND)
    assert cause in refusal(server_case(tmp_path, handle, load=load), "--steps", 100)


def test_k6(tmp_path):
    script = CASES / "xstate-server" / "load.js"
    load = [str(conda("k6") / "k6"), "run", "-e", "PORT={port}", "-e", "REQUESTS={steps}", str(script)]
    result = check(server_case(tmp_path, "seen.append(bytearray(5000))", load=load), "--steps", 100)
    assert result["findings"][0]["holder"] == "__main__.seen"
    assert result["bytes_per_step"] == pytest.approx(5100, rel=0.15)
