"""An example: each step makes an agent, lets it answer once, and terminates it."""

from itertools import count

from agent_gauges import gauges  # noqa: F401
from agent_loop import Agent, FakeModel

tickets = count()


def setup():
    return FakeModel()


async def step(model):
    agent = Agent(model)
    await agent.run(f"summarise ticket {next(tickets)}")
    agent.terminate()
