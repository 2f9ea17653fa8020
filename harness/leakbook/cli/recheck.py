from typing import Any

import click

from leakbook.cli.options import against_option, json_option, print_json, run_options


@click.command("recheck")
@click.argument("target")
@click.option("--near", metavar="FILE", required=True, help="Also look for TARGET above this file.")
@click.option("--variant", metavar="NAME", help="Default: none, but the code as it stands.")
@against_option
@run_options
@click.option("--min-steps", type=click.IntRange(0), metavar="N", help="The fewest steps of a clean run.")
@json_option
def command(target: str, as_json: bool, **options: Any) -> int:
    """Check the code as it stands. A report's regression test calls this.

    Exit status: 0 no leak, 1 leak, 2 could not run, 3 inconclusive.
    """
    from leakbook.model.results import EXIT_STATUS
    from leakbook.regression import describe, recheck

    result = recheck(target, **options)
    if as_json:
        print_json({**result.to_dict(), "text": describe(result)})
    else:
        click.echo(describe(result))
    return EXIT_STATUS[result.verdict]
