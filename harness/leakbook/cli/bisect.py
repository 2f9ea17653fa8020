from typing import Any

import click

import leakbook
from leakbook.cli.compare import jobs_option
from leakbook.cli.options import fresh_option, json_option, print_json, progress_line, run_options


@click.command("bisect")
@click.argument("target")
@click.option("--good", metavar="A", help="A ref or release without the leak. Default: the good variant's.")
@click.option("--bad", metavar="B", help="A later one with it. Default: the bad variant's, or HEAD.")
@click.option("--repo", metavar="DIR", help="Search its commits. Default: the repository around the case.")
@click.option("--package", metavar="NAME", help="Search the published releases of this pip or npm package.")
@click.option("--build", metavar="COMMAND", help="Run this in each checkout. Default: the bad variant's.")
@click.option("--follow", metavar="HOLDER", help="Part of a finding's name. Default: the largest new one.")
@click.option("--revert/--no-revert", default=True, help="Prove the answer by undoing it on a copy of bad.")
@run_options
@jobs_option
@fresh_option
@json_option
def command(target: str, as_json: bool, **options: Any) -> int:
    """Find the first commit or release that has the leak.

    Run it again after an interruption, and it takes up where it stopped.
    """
    from leakbook.history.bisection import find_culprit
    from leakbook.history.span import find_span
    from leakbook.phases.commits import CommitSearch
    from leakbook.views.commits import CommitsView

    where = {name: options.pop(name) for name in ("good", "bad", "repo", "package", "build")}
    how = {name: options.pop(name) for name in ("follow", "revert", "jobs", "fresh")}
    with progress_line() as progress:
        case = leakbook.load(target, progress=progress, **options)
        bisection = find_culprit(case, find_span(case, **where), **how)
    if as_json:
        print_json(bisection.to_dict())
    else:
        click.echo(CommitsView(CommitSearch(bisection, bisection.suspects)).overview().terminal())
    return 0
