"""Reports of one page: a notebook runs on a recording or a scan, and its page is published."""

import tempfile
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import nbformat

from leakbook.case.launch import ReportContext, kernel_variables
from leakbook.case.privacy import scrubbed, shareable
from leakbook.environments.cache import cache_root, digest
from leakbook.model.roadmap import SCAN, WATCH, Phase
from leakbook.model.scan import Scan
from leakbook.render.blocks import Answer
from leakbook.render.pages import answer_of, cells_html, render
from leakbook.render.sarif import sarif
from leakbook.store.scans import SCAN_FILE, encoded_scan
from leakbook.workbook.folder import Manifest, ReportFolder, checksum
from leakbook.workbook.kernel import started_kernel
from leakbook.workbook.notebooks import SHIPPED, shipped_cells
from leakbook.workbook.outputs import PageFiles, drop_spare_charts
from leakbook.workbook.report import INDEX
from leakbook.workbook.sharing import shareable_notebook

SARIF_FILE = "scan.sarif"


def executed(
    phase: Phase, parameter: str, source: Path, shown: str, title: str
) -> tuple[Answer, dict[str, bytes]]:
    """The page's answer and its files. The notebook that is shared has `shown` in place of the source."""
    shipped, path = shipped_cells(phase.notebook), SHIPPED / phase.notebook
    scrub = partial(scrubbed, folders=[source, cache_root()])
    with started_kernel(kernel_variables(str(source))) as kernel:
        notebook = kernel.execute(path, {parameter: str(source)}, ReportContext(time.time()))
    files = PageFiles(phase, path.parent, scrub).collect(notebook, shipped)
    notebook = shareable_notebook(notebook, {parameter: shown}, scrub)
    written = datetime.now(UTC).strftime("%Y-%m-%d at %H:%M:%S UTC")
    page = render("page.html.j2", {}, title=title, body=cells_html(notebook, shipped), written=written)
    drop_spare_charts(notebook)
    files |= {INDEX: page.encode(), phase.notebook: nbformat.writes(notebook).encode()}  # type: ignore[no-untyped-call]
    return answer_of(notebook), files


def publish(out: Path, phase: Phase, source: Path, files: Mapping[str, bytes]) -> None:
    folder, listed = ReportFolder(out), {name: (phase.name, checksum(each)) for name, each in files.items()}
    with folder.lock():
        folder.publish(Manifest(case=digest(source), files=listed), files)


def write_recording_report(recording: Path, out: Path) -> tuple[Answer, list[str]]:
    """Gives the page's answer, and the files' names."""
    recording = recording.resolve()
    ReportFolder(out).require_room_for([INDEX, WATCH.notebook])
    answer, files = executed(WATCH, "recording", recording, shareable(recording), recording.name)
    publish(out, WATCH, recording, files)
    return answer, sorted(files)


def require_room_for_scan(out: Path) -> None:
    ReportFolder(out).require_room_for([INDEX, SCAN.notebook, SCAN_FILE, SARIF_FILE])


def write_scan_report(scan: Scan, out: Path) -> None:
    data = {SCAN_FILE: scrubbed(encoded_scan(scan)).encode(), SARIF_FILE: scrubbed(sarif(scan)).encode()}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, SCAN_FILE).write_bytes(data[SCAN_FILE])
        _, files = executed(SCAN, "saved", Path(folder), ".", scan.project)
    publish(out, SCAN, out.resolve(), files | data)
