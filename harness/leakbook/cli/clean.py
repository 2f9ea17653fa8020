import click

from leakbook.cli.options import json_option, print_json


@click.command("clean")
@json_option
def command(as_json: bool) -> None:
    """Delete saved runs and cached environments.

    Cases, notes, histories and reports stay.
    """
    from leakbook.environments.cache import trim
    from leakbook.model.units import size

    freed = trim(0, idle_seconds=0)
    if as_json:
        print_json({"bytes_freed": freed})
    else:
        click.echo(f"Freed {size(freed)}.")
