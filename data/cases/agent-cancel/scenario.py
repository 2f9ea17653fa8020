"""An example: one long-lived agent, whose every run is cancelled."""

from itertools import count

from agent_gauges import gauges  # noqa: F401
from agent_loop import Agent, FakeModel

tickets = count()


def setup():
    return Agent(FakeModel())


async def step(agent):
    await agent.run(f"summarise ticket {next(tickets)}")
    agent.cancel()
