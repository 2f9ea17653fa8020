from typing import Any

import click

import leakbook
from leakbook.cli.options import (
    TakesRunnerOptions,
    against_option,
    json_option,
    print_json,
    progress_line,
    run_options,
)


@click.command("check", cls=TakesRunnerOptions)
@click.argument("target")
@click.option("--variant", metavar="NAME", help="Default: bad, or the first that is neither good nor fixed.")
@against_option
@run_options
@click.option("--concurrency", type=click.IntRange(1), default=1, help="Run this many steps at once.")
@click.option("--stress", is_flag=True, help="Use the stock allocator, as a deployed program does.")
@json_option
def command(target: str, variant: str | None, as_json: bool, **options: Any) -> int:
    """Say whether it leaks, and what holds the memory.

    Exit status: 0 no leak, 1 leak, 2 could not run, 3 inconclusive.
    """
    from leakbook.model.results import EXIT_STATUS
    from leakbook.render.text import OTHER_RELEASES, describe

    with progress_line() as progress:
        case = leakbook.load(target, progress=progress, **options)
        run = case.check(variant and (case.case.variant_in_role(variant) or variant))
    if as_json:
        so_far = {"samples": run.samples} if run.result.verdict == "inconclusive" else {}
        print_json({**run.result.to_dict(), "variant": run.variant, **vars(run.provenance), **so_far})
    else:
        click.echo(describe(run.result))
        if commands := case.release_commands(run):
            click.echo("\n   ".join([f"\n{OTHER_RELEASES}", *commands]))
        if declared := list(case.case.settings.variants):
            click.echo(f"\n{which_variant(run.variant, declared)}")
    return EXIT_STATUS[run.result.verdict]


def which_variant(measured: str, declared: list[str]) -> str:
    sentence = f"Measured variant {measured}."
    if others := [name for name in declared if name != measured]:
        sentence += f" For {' or '.join(others)}, use --variant."
    return sentence
