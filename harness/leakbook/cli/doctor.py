from dataclasses import asdict

import click

from leakbook.cli.options import json_option, print_json


@click.command("doctor")
@click.option("--python", metavar="EXE", help="The interpreter. Default: the active or project one.")
@json_option
def command(python: str | None, as_json: bool) -> int:
    """Say what works on this machine, what does not, and the remedy.

    Exit status: 0 if Python programs can be measured, and otherwise 2.
    """
    from leakbook.diagnosis import diagnose

    observations = diagnose(python)
    works = all(each.state != "broken" for each in observations)
    if as_json:
        print_json({"works": works, **{each.topic: asdict(each) for each in observations}})
    else:
        for each in observations:
            click.echo(f"{each.topic:<12} {each.state:<8} {each.found}")
            for remark in filter(None, [each.problem, each.remedy]):
                click.echo(f"{'':<22}{remark}")
    return 0 if works else 2
