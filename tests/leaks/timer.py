import asyncio


def expire():
    pass


async def step():
    asyncio.get_running_loop().call_later(3600, expire)  # stores


async def innocent():
    asyncio.get_running_loop().call_later(3600, expire).cancel()
    await asyncio.sleep(0)
