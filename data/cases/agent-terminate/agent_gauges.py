"""The agent loop's own counters, which leakbook reads at every sample."""

import asyncio

import agent_loop


async def gauges():
    scheduled = asyncio.get_running_loop()._scheduled
    return {
        "abort listeners": len(agent_loop.shutdown.listeners),
        "response ids": len(agent_loop.seen_response_ids),
        "delivery timers": sum(not timer.cancelled() for timer in scheduled),
        "stream tasks": len(asyncio.all_tasks()) - 1,
    }
