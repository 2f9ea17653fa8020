from pathlib import Path
from typing import Any

import click

import leakbook
from leakbook.cli.options import json_option, print_json, progress_line, run_options
from leakbook.errors import CaseError

MOST_SHOWN = 25


@click.command("suspects")
@click.argument("target", required=False)
@click.option("--good", metavar="A", required=True, help="A ref without the leak.")
@click.option("--bad", metavar="B", default="HEAD", help="A later one with it. Default: HEAD.")
@click.option("--repo", metavar="DIR", help="Default: the repository around the case, or around here.")
@click.option("--path", "paths", multiple=True, metavar="GLOB", help="A file or folder that you suspect.")
@click.option("--term", "terms", multiple=True, metavar="TEXT", help="Text to look for in the diffs.")
@run_options
@json_option
def command(
    target: str | None,
    good: str,
    bad: str,
    repo: str | None,
    paths: tuple[str, ...],
    terms: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> int:
    """Rank commits by their diffs, as a hypothesis.

    With a TARGET they are ranked against its finding. Without one, give --path or --term.
    """
    from leakbook.case.settings import Variant
    from leakbook.history.bisection import finding_to_follow
    from leakbook.history.span import commit_span, find_span
    from leakbook.history.suspects import rank
    from leakbook.views.commits import ranking

    if target:
        with progress_line() as progress:
            case = leakbook.load(target, progress=progress, **options)
            span = find_span(case, good, bad, repo, commits=True)
            finding = finding_to_follow(case, span)
    elif paths or terms:
        span, finding = commit_span(Variant(), Path(repo or ".").expanduser().resolve(), good, bad), None
    else:
        raise CaseError("There is nothing to rank by. Give a TARGET that leaks, or --path or --term.")
    assert span.repository
    suspects = rank(span.repository, span.good.id, span.revisions, finding, paths, terms)
    if as_json:
        print_json({"hypothesis": True, "suspects": [each.to_dict() for each in suspects]})
    else:
        click.echo(ranking(suspects, MOST_SHOWN).terminal())
    return 0
