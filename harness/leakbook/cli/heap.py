from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import leakbook
from leakbook.cli.options import json_option, print_json


@click.command("heap")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE...")
@json_option
def command(files: tuple[Path, ...], as_json: bool) -> None:
    """Count a saved heap, or show what grew across several.

    Give .heapsnapshot files from Node.js or Chrome, oldest first, or a saved run or a recording.
    """
    from leakbook.store.recordings import is_recording
    from leakbook.views.holdings import heap_overview

    if any(map(is_recording, files)):
        if len(files) > 1:
            raise click.UsageError("Give one recording. It has its own first and last census.")
        return show_recording(files[0], as_json)
    heap = leakbook.open_heap(*files)
    several = len(heap.files) > 1
    holdings = heap.growth() if several else heap.biggest()
    if not as_json:
        click.echo(heap_overview(heap.changes() if several else heap.counts(), holdings, several).terminal())
        return
    snapshots = [
        {"file": file.name, "objects": counts.total(), "bytes": sizes.total()}
        for file, (counts, sizes) in zip(heap.files, heap.tallies, strict=True)
    ]
    census = list(map(asdict, heap.counts().rows))
    found = {"findings" if several else "retainers": list(map(asdict, holdings.holdings))}
    print_json({"snapshots": snapshots, "census": census, **found})
    return None


def show_recording(path: Path, as_json: bool) -> None:
    view = leakbook.open_recording(path)
    if not as_json:
        return click.echo(view.heap().terminal())
    grown = view.findings or view.result.suspects
    lists: dict[str, tuple[Any, ...]] = {
        "census": view.watched.types,
        "retainers": view.watched.largest,
        "findings": grown,
    }
    return print_json({name: list(map(asdict, rows)) for name, rows in lists.items()})
