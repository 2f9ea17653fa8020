import asyncio


async def poll():
    await asyncio.sleep(3600)


async def step():
    asyncio.ensure_future(poll())  # stores  # noqa: RUF006


async def innocent():
    task = asyncio.ensure_future(poll())
    await asyncio.sleep(0)
    task.cancel()
