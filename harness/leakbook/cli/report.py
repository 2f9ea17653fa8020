import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from leakbook.errors import CaseError, SetupError, TargetError

if TYPE_CHECKING:
    from leakbook.workbook.folder import Manifest

RANGE_OPTIONS: tuple[str, ...] = ("good", "bad", "repo", "package")


@click.command("report")
@click.argument("target")
@click.option("--phase", "names", multiple=True, metavar="NAME", help="Only this page: fix, 04, versions…")
@click.option("--out", type=Path, metavar="DIR", help="Default: reports/<case>.")
@click.option("--good", metavar="A", help="For the commits page: a ref or release without the leak.")
@click.option("--bad", metavar="B", help="For the commits page: a later one with it.")
@click.option("--repo", type=os.path.abspath, metavar="DIR", help="For the commits page: the repository.")
@click.option("--package", metavar="NAME", help="For the commits page: search this package's releases.")
@against_option
@run_options
@fresh_option
@json_option
def command(
    target: str, names: tuple[str, ...], out: Path | None, fresh: bool, as_json: bool, **options: Any
) -> int:
    """Run the notebooks into pages, charts and pull request text.

    TARGET may also be a recording. Runs are saved, so only what has changed is measured again.
    """
    from leakbook.model.roadmap import ROADMAP, phase_named
    from leakbook.store.recordings import is_recording

    if is_recording(recording := Path(target).expanduser()):
        if names or any(options.values()):
            raise CaseError("A recording has one page, and cannot be measured again. Give only --out.")
        return report_recording(recording, out or Path("reports", recording.resolve().stem), as_json)
    phases = [phase_named(name) for each in names for name in each.split(",")] or list(ROADMAP)
    given = {name: value for name, value in options.items() if value}
    if options["against"] is not None:  # an empty one, from an unset variable, is an error
        given["against"] = options["against"]
    if where := {name: given.pop(name) for name in RANGE_OPTIONS if name in given}:
        phases.append(phase_named("commits"))
    with progress_line() as progress:
        case = leakbook.load(target, progress=progress, **given)
        out = out or Path("reports", case.case.name)

        from leakbook.workbook.report import INDEX, Report

        report = Report(case, out, given, where, fresh)
        try:
            manifest = report.write(phases)
        except TargetError, SetupError:
            if (out / INDEX).exists():
                click.echo(f"Nothing was written: {out} still holds an earlier report.", err=True)
            raise
    (print_document if as_json else print_summary)(manifest, out / INDEX, report.written)
    return 0


def report_recording(recording: Path, out: Path, as_json: bool) -> int:
    from leakbook.render.inline import plain
    from leakbook.workbook.report import INDEX
    from leakbook.workbook.single_page import write_recording_report

    view = leakbook.open_recording(recording)
    answer, files = write_recording_report(recording, out)
    if as_json:
        page = {"out": str(out), "index": str(out / INDEX), "state": answer.state, "files": files}
        print_json({**view.watched.to_dict(), **page, "answer": plain(answer.sentence)})
    else:
        click.echo(f"{view.terminal()}\n\nOpen {out / INDEX}")
    return 0


def print_summary(manifest: Manifest, index: Path, written: str) -> None:
    from dataclasses import replace

    from leakbook.render.blocks import reuse_remark
    from leakbook.render.inline import plain
    from leakbook.render.pages import answers_of, overall

    summary = overall(manifest.pages)
    click.echo(replace(summary, next=None, runs=()).terminal() + "\n")
    for phase, answer in answers_of(manifest.pages).items():
        click.echo(f"{phase.title:<16} {plain(answer.sentence)}")
    runs = (run for entry in manifest.pages.values() if entry.written == written for run in entry.answer.runs)
    ending = [reuse_remark(runs), summary.next and f"Next: {summary.next}", f"Open {index}"]
    click.echo("\n" + plain("\n".join(filter(None, ending))))


def print_document(manifest: Manifest, index: Path, written: str) -> None:
    from leakbook.render.inline import plain
    from leakbook.render.pages import answers_of, overall

    summary = overall(manifest.pages)
    pages = [
        {
            "phase": phase.name,
            "page": phase.page,
            "state": answer.state,
            "answer": plain(answer.sentence),
            "kept": manifest.pages[phase.name].written != written,
            "age_seconds": max((run.age for run in answer.runs if run.age is not None), default=None),
        }
        for phase, answer in answers_of(manifest.pages).items()
    ]
    print_json(
        {
            "out": str(index.parent),
            "index": str(index),
            "state": summary.state,
            "answer": plain(summary.sentence),
            "next": summary.next and plain(summary.next),
            "phases": pages,
            "files": sorted(manifest.files),
        }
    )
