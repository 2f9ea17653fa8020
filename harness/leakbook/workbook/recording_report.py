"""Runs the watch notebook on a recording, and publishes its page."""

import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import nbformat

from leakbook.case.launch import ReportContext, kernel_variables
from leakbook.case.privacy import scrubbed, shareable
from leakbook.environments.cache import cache_root, digest
from leakbook.model.roadmap import WATCH
from leakbook.render.blocks import Answer
from leakbook.render.pages import answer_of, cells_html, render
from leakbook.workbook.folder import Manifest, ReportFolder, checksum
from leakbook.workbook.kernel import started_kernel
from leakbook.workbook.notebooks import SHIPPED, shipped_cells
from leakbook.workbook.outputs import PageFiles, drop_spare_charts
from leakbook.workbook.report import INDEX
from leakbook.workbook.sharing import shareable_notebook


def write_recording_report(recording: Path, out: Path) -> tuple[Answer, list[str]]:
    """Gives the page's answer, and the files' names."""
    folder, recording, shipped = ReportFolder(out), recording.resolve(), shipped_cells(WATCH.notebook)
    folder.require_room_for([INDEX, WATCH.notebook])
    path, scrub = SHIPPED / WATCH.notebook, partial(scrubbed, folders=[recording, cache_root()])
    with started_kernel(kernel_variables(str(recording))) as kernel:
        notebook = kernel.execute(path, {"recording": str(recording)}, ReportContext(time.time()))
    files = PageFiles(WATCH, path.parent, scrub).collect(notebook, shipped)
    notebook = shareable_notebook(notebook, {"recording": shareable(recording)}, scrub)
    written = datetime.now(UTC).strftime("%Y-%m-%d at %H:%M:%S UTC")
    page = render(
        "page.html.j2", {}, title=recording.name, body=cells_html(notebook, shipped), written=written
    )
    drop_spare_charts(notebook)
    files |= {INDEX: page.encode(), WATCH.notebook: nbformat.writes(notebook).encode()}  # type: ignore[no-untyped-call]
    listed = {name: (WATCH.name, checksum(content)) for name, content in files.items()}
    with folder.lock():
        folder.publish(Manifest(case=digest(recording), files=listed), files)
    return answer_of(notebook), sorted(files)
