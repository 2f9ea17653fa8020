"""Convert one sensor reading to plain Python containers."""

import random

import msgspec


class Reading(msgspec.Struct, array_like=True):
    celsius: float


def step():
    plain = msgspec.to_builtins(Reading(random.uniform(10, 30)))
    assert len(plain) == 1
