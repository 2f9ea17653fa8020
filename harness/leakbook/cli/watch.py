import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import click

from leakbook.cli.options import LOG_SECONDS, json_option, print_json

if TYPE_CHECKING:
    from leakbook.views.watch import WatchView

ENDING = (signal.SIGINT, signal.SIGTERM)
PASSED_ON = (*ENDING, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH)


@click.command("watch")
@click.argument("words", nargs=-1, required=True, metavar="PID | -- COMMAND...")
@click.option(
    "--max-seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="Stop after this long. Default: 300.",
)
@click.option("--out", type=Path, metavar="DIR", help="Keep the recording there, for report and heap.")
@click.option(
    "--snapshots", is_flag=True, help="Node.js: also keep two full snapshots. Each stops the process."
)
@json_option
def command(
    words: tuple[str, ...], max_seconds: float | None, out: Path | None, snapshots: bool, as_json: bool
) -> int:
    """Watch a running process, or a command, under its own traffic.

    It ends once the verdict is clear, and Ctrl-C gives the verdict so far. A process is left running, and a
    command is stopped. Exit status: 0 no leak, 1 leak, 2 could not run, 3 inconclusive.
    """
    from leakbook.live import program_of, watch_program
    from leakbook.model.results import EXIT_STATUS
    from leakbook.workloads.live import StartedProgram

    if (is_pid := words[0].isdecimal()) and len(words) > 1:
        raise click.UsageError("Give one PID. Its children are watched too, so give the parent's.")
    stop, started = Event(), list[StartedProgram]()

    def on_signal(number: int, _: object) -> None:
        for each in started:
            each.pass_on(number)
        if number in ENDING:
            stop.set()

    for number in ENDING if is_pid else PASSED_ON:
        signal.signal(number, on_signal)
    with program_of(
        int(words[0]) if is_pid else words, out, snapshots=snapshots, output_to_stderr=as_json
    ) as program:
        started += [program] if isinstance(program, StartedProgram) else []
        with status_line(redrawn=is_pid and sys.stderr.isatty()) as show:
            view = watch_program(program, max_seconds, show, stop)
    if as_json:
        print_json({**view.watched.to_dict(), "remarks": view.remarks})
    else:
        click.echo(view.terminal())
    return EXIT_STATUS[view.verdict]


@contextmanager
def status_line(*, redrawn: bool) -> Iterator[Callable[[WatchView], None]]:
    """Whole lines in a log, or beside a command's own output."""
    from tqdm import tqdm

    last = time.monotonic()

    def show(view: WatchView) -> None:
        nonlocal last
        if redrawn:
            bar.set_description_str(view.status())
        elif time.monotonic() - last >= LOG_SECONDS:
            last = time.monotonic()
            click.echo(f"leakbook: {view.status()}", err=True)

    with tqdm(bar_format="{desc}", leave=False, dynamic_ncols=True, disable=not redrawn) as bar:
        yield show
