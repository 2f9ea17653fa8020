"""Ask for a dataclass's schema, and load one record with it."""

from dataclasses import dataclass

import marshmallow_dataclass


@dataclass
class Note:
    text: str


def step():
    marshmallow_dataclass.class_schema(Note)().load({"text": "call back"})
