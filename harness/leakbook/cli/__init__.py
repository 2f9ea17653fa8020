"""The `leakbook` command. Each subcommand is the `command` of the module of its name."""

import gc
import io
import json
import os
import pkgutil
import signal
import sys
from importlib import import_module

import click

import leakbook
from leakbook.case.launch import LAUNCH_VARIABLES
from leakbook.case.redaction import redacted
from leakbook.deferred_imports import DeferredImports
from leakbook.errors import LeakbookError

COULD_NOT_RUN = 2
INTERRUPTED = 130
OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""Most of a command's objects come from its imports, and are no garbage."""


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(__path__) if module.name != "options")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return (
            import_module(f"{__name__}.{cmd_name}").command if cmd_name in self.list_commands(ctx) else None
        )


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(leakbook.__version__, prog_name="leakbook")
def commands() -> None:
    """Find memory leaks, down to the line that stores them.

    A TARGET is a case folder, a scenario file, file.py:function, a pytest node id,
    or file.test.ts::"name of the test".
    """


def main() -> None:
    """Status 1 means a leak, so no failure may end with it."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    os.putenv("OPENBLAS_NUM_THREADS", "1")  # NumPy's threads would only spin. Programs get os.environ.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    sys.meta_path.insert(0, DeferredImports())
    for name in LAUNCH_VARIABLES:  # in JupyterLab's terminal, a command goes by its own working folder
        os.environ.pop(name, None)
    try:
        sys.exit(commands(prog_name="leakbook", standalone_mode=False))
    except click.Abort:
        sys.exit(INTERRUPTED)
    except Exception as error:
        message = redacted(error.format_message() if isinstance(error, click.ClickException) else str(error))
        if isinstance(error, click.ClickException):
            error.show(usage := io.StringIO())
            click.echo(redacted(usage.getvalue()), err=True, nl=False)
        elif isinstance(error, LeakbookError | OSError):
            click.echo(f"leakbook: {message}", err=True)
        else:
            from traceback import format_exc

            click.echo(redacted(format_exc()), err=True, nl=False)
        if "--json" in sys.argv:
            from leakbook.cli.options import plain

            click.echo(
                json.dumps(plain({"error": message, "samples": getattr(error, "samples", None) or {}}))
            )
        sys.exit(COULD_NOT_RUN)
