from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import leakbook
from leakbook.cli.options import json_option, print_json, progress_line, run_options
from leakbook.errors import SetupError, TargetError


@click.command("report")
@click.argument("target")
@click.option("--phase", "names", multiple=True, metavar="NAME", help="Only this page: fix, 04, versions…")
@click.option("--out", type=Path, metavar="DIR", help="Default: reports/<case>.")
@run_options
@json_option
def command(target: str, names: tuple[str, ...], out: Path | None, as_json: bool, **options: Any) -> int:
    """Run the notebooks into pages, charts and pull request text.

    Runs are saved, so only what has changed is measured again.
    """
    from leakbook.render.inline import plain
    from leakbook.render.phases import PHASES, ROADMAP, phase_named

    phases = [phase_named(name) for each in names for name in each.split(",")] or ROADMAP
    given = {
        name: list(value) if isinstance(value, tuple) else value for name, value in options.items() if value
    }
    with progress_line() as progress:
        investigation = leakbook.load(target, progress=progress, **given)  # type: ignore[arg-type]
        out = out or Path("reports", investigation.case.name)

        from leakbook.render.pages import overall
        from leakbook.workbook.report import INDEX, Report

        try:
            manifest = Report(investigation, out, given).write(phases)
        except (TargetError, SetupError):
            if (out / INDEX).exists():
                click.echo(f"Nothing was written: {out} still holds an earlier report.", err=True)
            raise
    answers = {phase: manifest.pages[phase.name].answer for phase in PHASES if phase.name in manifest.pages}
    summary = overall(manifest.pages)
    if as_json:
        pages = [
            {"phase": phase.name, "page": phase.page, "state": answer.state, "answer": plain(answer.sentence)}
            for phase, answer in answers.items()
        ]
        about = {
            "state": summary.state,
            "answer": plain(summary.sentence),
            "next": summary.next and plain(summary.next),
        }
        print_json(
            {
                "out": str(out),
                "index": str(out / INDEX),
                **about,
                "phases": pages,
                "files": sorted(manifest.files),
            }
        )
        return 0
    for phase, answer in answers.items():
        click.echo(f"{phase.title:<16} {plain(answer.sentence)}")
    click.echo(f"\nNext: {plain(summary.next)}" if summary.next else "")
    click.echo(f"Open {out / INDEX}")
    return 0
