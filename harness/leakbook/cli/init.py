import shlex
from pathlib import Path

import click

from leakbook.cli.options import json_option, print_json


@click.command("init")
@click.argument("folder", metavar="DIR", type=Path)
@json_option
def command(folder: Path, as_json: bool) -> int:
    """Make a case that already runs, with notebooks to edit.

    It adds what is missing, and overwrites nothing.
    """
    from leakbook.workbook.scaffold import make_case

    written = make_case(folder)
    if as_json:
        print_json({"case": str(folder), "written": written})
        return 0
    target = shlex.quote(str(folder))
    names = dict.fromkeys(name.partition("/")[0] for name in written)
    click.echo(f"Wrote {', '.join(names)} in {folder}." if written else f"{folder} is already a whole case.")
    click.echo(
        "Put one unit of your work in the scenario's step(), "
        f"then run:\n  leakbook check {target}\n  leakbook report {target}"
    )
    return 0
