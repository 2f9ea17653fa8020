"""Attach one order to an async state machine, advance it and detach it."""

import asyncio

from transitions.extensions.asyncio import AsyncMachine


class Order:
    pass


def setup():
    return AsyncMachine(
        model=None,
        states=["new", "paid"],
        transitions=[["pay", "new", "paid"]],
        initial="new",
    )


async def step(machine):
    order = Order()
    machine.add_model(order)
    await asyncio.create_task(order.pay())
    assert order.state == "paid"
    machine.remove_model(order)
