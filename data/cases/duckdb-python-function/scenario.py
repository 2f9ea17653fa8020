"""Run one small query that calls a Python function for each row."""

import duckdb


def label(number):
    return f"parcel-{number:06d}"


def setup():
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    database.create_function("label", label, ["BIGINT"], "VARCHAR")
    return database


def step(database):
    rows = database.execute("select label(n) from range(5) t(n)").fetchall()
    assert len(rows) == 5


def teardown(database):
    database.close()
