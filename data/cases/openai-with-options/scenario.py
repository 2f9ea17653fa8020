"""List models with a per-call timeout, against an in-process fake API."""

import httpx
import openai


def fake_api(request):
    return httpx.Response(200, json={"object": "list", "data": []})


def setup():
    return openai.OpenAI(
        api_key="not-a-key",
        base_url="http://127.0.0.1/v1",
        http_client=httpx.Client(transport=httpx.MockTransport(fake_api), trust_env=False),
    )


def step(client):
    assert client.with_options(timeout=5).models.list().data == []


def teardown(client):
    client.close()
