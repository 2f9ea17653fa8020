"""Encode an object whose fallback text is not ASCII."""

import ujson


class Place:
    def __init__(self, name):
        self.name = name


def step():
    ujson.dumps({"at": Place("Zürich")}, default=lambda place: f"place {place.name}")
