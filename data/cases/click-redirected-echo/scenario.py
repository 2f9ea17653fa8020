"""Capture one command's output in a stream of its own."""

import contextlib
import io

import click


def step():
    with contextlib.redirect_stdout(io.StringIO()):
        click.echo("done")
