"""Large heaps of several shapes, each with one listener leaked a step. SHAPE and SCALE choose."""

import json
import os
import time

SHAPE = os.environ.get("SHAPE", "records")
SCALE = float(os.environ.get("SCALE", 1))


class Record:
    def __init__(self, number):
        self.number = 1000 + number
        self.name = f"record {number}"
        self.price = number / 7
        self.tags = [f"tag {number}", f"group {number % 1000}"]
        self.details = {"rank": 2000 + number}


class Link:
    def __init__(self, previous):
        self.previous = previous


def many(count):
    return range(int(count * SCALE))


def records():
    return [Record(number) for number in many(250_000)]


def shards():
    return [{number: Record(number) for number in range(100)} for _ in many(2500)]


def chain():
    head = None
    for _ in many(1_000_000):
        head = Link(head)
    return head


def dictionary():
    return {f"key {number}": number for number in many(2_000_000)}


def types():
    return [type(f"Type{number}", (), {})() for number in many(50_000)]


def science():
    import pandas
    import scipy.stats

    return pandas, scipy


def keyed():
    return {f"id {number}": Record(number) for number in many(250_000)}


def web():
    import fastapi
    import pandas
    import sqlalchemy.orm

    return fastapi, pandas, sqlalchemy


def algebra():
    import sympy

    return sympy


def service():
    """A FastAPI application on SQLAlchemy, which has served requests."""
    import sqlalchemy
    from fastapi import FastAPI
    from fastapi.testclient import TestClient

    app, engine = FastAPI(), sqlalchemy.create_engine("sqlite://", poolclass=sqlalchemy.StaticPool)

    async def total(order: int) -> dict[str, int]:
        with engine.connect() as connection:
            return {"total": connection.scalar(sqlalchemy.select(sqlalchemy.literal(order) * 2))}

    for number in range(200):
        app.get(f"/orders-{number}/{{order}}")(total)
    with TestClient(app) as client:
        return app, [client.get(f"/orders-{number}/7").json() for number in range(200)]


def serving():
    """The same, and each step is a request, so that none of its libraries lies dormant."""
    from fastapi.testclient import TestClient

    return TestClient(service()[0]).__enter__()


def nothing():
    pass


class Bus:
    def __init__(self):
        self.listeners = []


class Cart:
    def __init__(self):
        self.buffer = bytearray(200)
        bus.listeners.append(lambda: self.buffer)


bus = Bus()
heap = globals()[SHAPE]()
holders = type("Holders", (), {f"queue_{number}": [] for number in range(1000)})
queues = [each for each in vars(holders).values() if isinstance(each, list)]


def step():
    Cart()
    if SHAPE == "keyed":
        mixed()
    elif SHAPE == "serving":
        heap.get("/orders-0/7")


def small_holders():
    for queue in queues:
        queue.append(None)


def slow():
    time.sleep(1)
    Cart()


def clean():
    return sorted({str(number): [number] for number in range(20)})


def mixed():
    order = {"id": 7, "lines": [{"name": f"item {number}", "price": number / 7} for number in range(10)]}
    return sum(line["price"] for line in json.loads(json.dumps(order))["lines"])
