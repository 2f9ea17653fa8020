from typing import Any

import click

import leakbook
from leakbook.cli.options import (
    against_option,
    fresh_option,
    json_option,
    print_json,
    progress_line,
    run_options,
)

jobs_option = click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Measure this many at once. Default: one a core."
)


@click.command("compare")
@click.argument("target")
@click.option("--variant", "names", multiple=True, metavar="NAME", help="Only these. Default: all.")
@against_option
@run_options
@jobs_option
@fresh_option
@json_option
def command(
    target: str, names: tuple[str, ...], jobs: int | None, fresh: bool, as_json: bool, **options: Any
) -> int:
    """Put every variant side by side: rates, findings and counts by type.

    Exit status: 0 done, 2 a variant could not run.
    """
    from leakbook.cli import COULD_NOT_RUN
    from leakbook.history.comparison import compare
    from leakbook.views.versions import VersionsView

    with progress_line() as progress:
        comparison = compare(
            leakbook.load(target, progress=progress, **options), names, jobs=jobs, fresh=fresh
        )
    if as_json:
        print_json(comparison.to_dict())
    else:
        click.echo(VersionsView(comparison).overview().terminal())
        for name, why in comparison.failures.items():
            click.echo(f"\n{name} could not run: {why}")
    return COULD_NOT_RUN if comparison.failures else 0
