"""Handle one request in its own task, keeping the current user in request-local state."""

import asyncio

from asgiref.local import Local

state = Local()


async def handle():
    state.user = "guest"
    await asyncio.sleep(0)
    assert state.user == "guest"


async def step():
    await asyncio.create_task(handle())
