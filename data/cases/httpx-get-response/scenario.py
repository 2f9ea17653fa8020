"""Fetch a 100 kB document through an in-process HTTP transport."""

import httpx


def serve(request):
    return httpx.Response(200, stream=httpx.ByteStream(b"x" * int(request.url.params["n"])))


def setup():
    return httpx.Client(transport=httpx.MockTransport(serve))


def step(client):
    assert len(client.get("http://app.test/report?n=100000").content) == 100_000


def teardown(client):
    client.close()
