"""What the commands share: options, progress and JSON output."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from leakbook.model.contracts import Progress


QUIET_SECONDS, LOG_SECONDS = 2, 10

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document and nothing else."
)


class TakesRunnerOptions(click.Command):
    """Whatever follows -- is passed as `runner_options`, even where an argument before it is left out."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["runner_options"] = tuple(args[end + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- RUNNER OPTIONS]"]


def memory_size(text: str) -> int:
    from leakbook.case.options import memory_limit

    return memory_limit(text)


def run_options[Function: Callable[..., Any]](function: Function) -> Function:
    """The keywords of `leakbook.load`."""
    positive = click.FloatRange(0, min_open=True)
    options = [
        click.option("--with", "requirements", multiple=True, metavar="SPEC", help="Run with this package."),
        click.option("--python", metavar="EXE", help="The interpreter. Default: the active or project one."),
        click.option(
            "--steps", type=click.IntRange(1), help="Measure this many steps. Default: until clear."
        ),
        click.option("--max-seconds", type=positive, metavar="S", help="Stop a run after this long."),
        click.option(
            "--max-memory", type=memory_size, metavar="SIZE", help="Stop a run at this RSS, as 500MB."
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function


against_option = click.option(
    "--against", metavar="REF", help="Take this git ref as variant bad, and the working tree as fixed."
)
fresh_option = click.option(
    "--fresh", is_flag=True, help="Measure again, even where a saved run is up to date."
)


@contextmanager
def progress_line() -> Iterator[Progress]:
    """On standard error, once a run has gone on for a while: redrawn on a terminal, and seldom in a log."""
    if not sys.stderr.isatty():
        yield log_lines()
        return
    from tqdm import tqdm

    from leakbook.render.progress import activity_line

    layout = "{desc}, {elapsed}"
    with tqdm(bar_format=layout, delay=QUIET_SECONDS, mininterval=0.2, miniters=0, leave=False) as bar:

        def show(activity: str, steps: int) -> None:
            bar.set_description_str(activity_line(activity, steps), refresh=False)
            bar.update(0)

        yield show


def log_lines() -> Progress:
    """Whole lines, since a log cannot redraw one."""
    from leakbook.render.progress import activity_line

    began = last = time.monotonic()

    def show(activity: str, steps: int) -> None:
        nonlocal last
        if (now := time.monotonic()) - last >= LOG_SECONDS:
            last = now
            click.echo(f"{activity_line(activity, steps)}, {now - began:.0f} s", err=True)

    return show


def plain(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(document: object) -> None:
    click.echo(json.dumps(plain(document), indent=2))
