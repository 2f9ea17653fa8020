"""An example, written for leakbook: a small agent loop that leaks as such loops do."""

import asyncio
from functools import lru_cache

DELIVERY_TIMEOUT = 300

seen_response_ids = set()


@lru_cache(maxsize=8192)
def count_tokens(prompt):
    """Grows for thousands of prompts, but has a bound."""
    return len(prompt.split())


class AbortSignal:
    """One for the whole process: it stops every agent at shutdown."""

    def __init__(self):
        self.listeners = []

    def add_listener(self, listener):
        self.listeners.append(listener)

    def remove_listener(self, listener):
        self.listeners.remove(listener)

    def abort(self):
        for listener in list(self.listeners):
            listener()


shutdown = AbortSignal()


class FakeModel:
    """Streams a reply, and then keeps the stream open, as a real model does while it thinks."""

    def __init__(self):
        self.responses = 0

    async def stream(self, prompt):
        self.responses += 1
        response_id = f"response-{self.responses}"
        for word in prompt.split():
            await asyncio.sleep(0)
            yield response_id, word
        await asyncio.Event().wait()


class Agent:
    def __init__(self, model):
        self.model = model
        self.generation = 0
        self.pending_aborts = set()
        self.delivery_timers = []
        self.transcript = []
        self.stream_task = None
        self.response_id = None
        self.terminated = False

    async def run(self, prompt):
        """Starts a reply, and returns once the prompt's last word has been answered."""
        if self.terminated:
            raise RuntimeError("this agent has been terminated")
        self.generation += 1
        self.transcript = []
        shutdown.add_listener(self.cancel)
        loop = asyncio.get_running_loop()
        self.delivery_timers.append(loop.call_later(DELIVERY_TIMEOUT, self.cancel))
        answered = asyncio.Event()
        self.stream_task = loop.create_task(self.consume(prompt, self.generation, answered))
        await answered.wait()

    async def consume(self, prompt, generation, answered):
        try:
            async for response_id, word in self.model.stream(prompt):
                if generation != self.generation:
                    return
                self.response_id = response_id
                seen_response_ids.add(response_id)
                self.transcript.append(word)
                if len(self.transcript) == count_tokens(prompt):
                    answered.set()
        finally:
            self.pending_aborts.discard(generation)

    def cancel(self):
        """Stops the current run. The agent can run again."""
        if self.terminated or self.stream_task is None:
            return
        self.pending_aborts.add(self.generation)
        self.generation += 1
        self.stream_task.cancel()
        self.stream_task = None
        self.delivery_timers = []

    def terminate(self):
        """Ends the agent for good."""
        self.terminated = True
        self.cancel()
