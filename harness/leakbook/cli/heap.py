from __future__ import annotations

from pathlib import Path

import click

import leakbook
from leakbook.cli.options import json_option, print_json


@click.command("heap")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE...")
@json_option
def command(files: tuple[Path, ...], as_json: bool) -> None:
    """Count a saved heap, or show what grew across several.

    Give .heapsnapshot files from Node.js or Chrome, oldest first, or the folder of a saved run.
    """
    from dataclasses import asdict

    from leakbook.views.holdings import heap_overview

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
