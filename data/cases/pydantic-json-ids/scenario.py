"""Validate one JSON event that has its own identifier."""

import itertools

from pydantic import BaseModel

numbers = itertools.count(10_000_000)


class Event(BaseModel):
    id: str


def step():
    event = Event.model_validate_json(b'{"id": "evt-%d"}' % next(numbers))
    assert event.id.startswith("evt-")
