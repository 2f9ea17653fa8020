"""Answer one request under a deadline on a server that has idle sessions open."""

import asyncio


async def setup():
    loop = asyncio.get_running_loop()
    return [loop.call_later(86_400, print, "idle") for _ in range(3000)]


async def step():
    async with asyncio.timeout(2 * 86_400):
        await asyncio.sleep(0)


async def teardown(sessions):
    for session in sessions:
        session.cancel()
