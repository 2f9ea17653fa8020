"""Send one message on an open WebSocket to a local echo server and read the reply."""

import contextlib
import threading

import httpx
from httpx_ws import connect_ws
from websockets.sync.server import serve


def echo(connection):
    with contextlib.suppress(Exception):
        for message in connection:
            connection.send(message)


def setup():
    stack = contextlib.ExitStack()
    server = stack.enter_context(serve(echo, "127.0.0.1", 0))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    port = server.socket.getsockname()[1]
    client = stack.enter_context(httpx.Client(trust_env=False, timeout=None))
    ws = stack.enter_context(connect_ws(f"http://127.0.0.1:{port}/", client))
    return stack, ws


def step(ctx):
    _, ws = ctx
    ws.send_text("ping")
    assert ws.receive_text(timeout=5) == "ping"


def teardown(ctx):
    ctx[0].close()
