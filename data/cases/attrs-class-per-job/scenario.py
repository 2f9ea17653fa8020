"""Define a record class for one job, with a hook of its own."""

import attrs


def step():
    @attrs.define(on_setattr=lambda instance, field, value: value)
    class Row:
        total: int

    Row(1).total = 2
