"""Request a two-event stream from a local uvicorn server and read it to the end."""

import asyncio
import socket

import uvicorn
from sse_starlette.sse import EventSourceResponse
from starlette.applications import Starlette
from starlette.routing import Route


async def progress(request):
    async def events():
        yield {"data": "started"}
        yield {"data": "finished"}

    return EventSourceResponse(events())


app = Starlette(routes=[Route("/progress", progress)])


async def setup():
    sock = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off"))
    serving = asyncio.create_task(server.serve(sockets=[sock]))
    while not server.started:
        await asyncio.sleep(0.01)
    return server, serving, sock.getsockname()[1]


async def step(ctx):
    reader, writer = await asyncio.open_connection("127.0.0.1", ctx[2])
    writer.write(b"GET /progress HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
    assert b"finished" in await reader.read()
    writer.close()
    await writer.wait_closed()


async def teardown(ctx):
    server, serving, _ = ctx
    server.should_exit = True
    await serving
