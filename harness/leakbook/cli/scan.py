import os
from pathlib import Path
from typing import Any

import click

import leakbook
from leakbook.cli.options import TakesRunnerOptions, json_option, print_json, progress_line, run_options
from leakbook.errors import StoreError


@click.command("scan", cls=TakesRunnerOptions)
@click.argument("path", default=".")
@run_options
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Processes at once. Default: every core.")
@click.option(
    "--hang-seconds",
    type=click.FloatRange(0, min_open=True),
    default=30,
    metavar="S",
    help="Set a test aside once it has run this long. Default: 30.",
)
@click.option("--baseline", type=Path, metavar="FILE", help="Fail only on findings that it does not list.")
@click.option("--save-baseline", type=Path, metavar="FILE", help="Write this scan's findings as a baseline.")
@click.option("--sarif", type=Path, metavar="FILE", help="Write the findings as SARIF.")
@click.option("--out", type=Path, metavar="DIR", help="Write a page, the SARIF and the scan's data there.")
@json_option
def command(
    save_baseline: Path | None, sarif: Path | None, out: Path | None, as_json: bool, **options: Any
) -> int:
    """Find the leaks that a test suite shows, one finding for each cause.

    Options after -- go to the test runner. --max-seconds is for the whole scan, and --steps for each test
    that is looped. Exit status: 0 no leak, 1 leak, 2 could not run, 3 inconclusive.
    """
    from leakbook.case.privacy import scrubbed
    from leakbook.model.results import EXIT_STATUS
    from leakbook.render.sarif import sarif as encoded_sarif
    from leakbook.store.scans import encoded_baseline

    for file in filter(None, [save_baseline, sarif]):
        require_writable(file)
    if out:
        from leakbook.workbook.single_page import require_room_for_scan, write_scan_report

        require_room_for_scan(out)
    with progress_line() as progress:
        view = leakbook.scan(progress=progress, **options)
    for path, encode in ((save_baseline, encoded_baseline), (sarif, encoded_sarif)):
        if path:
            path.write_text(scrubbed(encode(view.scan)), "utf-8")
    if out:
        write_scan_report(view.scan, out)
    if as_json:
        print_json(view.scan.to_dict())
    else:
        click.echo(view.terminal() + (f"\n\nOpen {out / 'index.html'}" if out else ""))
    return EXIT_STATUS[view.verdict]


def require_writable(file: Path) -> None:
    """Before the scan, which may take minutes."""
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK):
        raise StoreError(f"{file} cannot be written as a file. Choose another path.")
