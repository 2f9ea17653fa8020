"""Send one GET for a missing page to a local aiohttp server."""

import aiohttp
from aiohttp import web


@web.middleware
async def stamp(request, handler):
    response = await handler(request)
    response.headers["X-Served-By"] = "shop"
    return response


async def home(request):
    return web.Response(text="welcome")


async def setup():
    app = web.Application(middlewares=[stamp])
    app.router.add_get("/", home)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    port = runner.addresses[0][1]
    return runner, aiohttp.ClientSession(f"http://127.0.0.1:{port}")


async def step(ctx):
    _, session = ctx
    async with session.get("/favicon.ico") as response:
        await response.read()
        assert response.status == 404


async def teardown(ctx):
    runner, session = ctx
    await session.close()
    await runner.cleanup()
