import os
from pathlib import Path
from typing import Any

import click

import leakbook
from leakbook.cli.options import json_option, print_json, progress_line, run_options


@click.command("monitor")
@click.argument("target")
@click.option("--variant", metavar="NAME", help="Default: the code as it stands, or else fixed.")
@click.option("--history", type=Path, metavar="FILE", help="Default: history.jsonl beside the case.")
@click.option("--summary", type=Path, metavar="FILE", help="Append the outcome to this file, as Markdown.")
@run_options
@json_option
def command(
    target: str,
    variant: str | None,
    history: Path | None,
    summary: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Measure afresh, add to the case's history, and fail on a leak.

    Exit status: 0 no leak, 1 leak, 2 could not run, 3 inconclusive.
    """
    from leakbook.model.results import EXIT_STATUS
    from leakbook.render.blocks import Code, Group, Heading
    from leakbook.render.inline import plain
    from leakbook.render.text import describe
    from leakbook.store.monitoring import (
        HISTORY_FILE,
        append,
        damage_warning,
        read_history,
        record_of,
        unreadable_lines,
    )

    with progress_line() as progress:
        case = leakbook.load(target, progress=progress, **options)
        history = history or case.home / HISTORY_FILE
        read_history(history)  # a later format is refused before the wait
        run = case.check(variant or case.monitored_variant)
    append(history, record := record_of(case.case, run))
    monitoring = case.monitoring(run.variant, history)
    answer = monitoring.answer()
    if warning := damage_warning(history):
        click.echo(f"leakbook: {warning}", err=True)
    if summary:
        text = Group(
            Heading(case.case.title, 2), answer, Code(describe(run.result), "text"), monitoring.table()
        )
        with summary.open("a", encoding="utf-8") as file:
            file.write(case.scrubbed(text.markdown()) + "\n\n")
            if warning:
                file.write(f"{warning}\n\n")
    if as_json:
        health = {
            "state": answer.state,
            "health": plain(answer.sentence),
            "measurements": len(monitoring.records),
            "unreadable_lines": unreadable_lines(history),
        }
        print_json(
            {
                **run.result.to_dict(),
                "variant": run.variant,
                "commit": record.commit,
                **health,
                "history": str(history),
            }
        )
    else:
        click.echo(
            f"{describe(run.result)}\n\n{plain(answer.sentence)}\nVariant {run.variant} was added to "
            f"{os.path.relpath(history)}."
        )
    return EXIT_STATUS[run.result.verdict]
