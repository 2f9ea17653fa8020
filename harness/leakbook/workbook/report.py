"""Runs the notebooks of a case, and publishes their pages."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leakbook.environments.cache import digest
from leakbook.investigation import Investigation
from leakbook.render.attachments import DRAFT_VARIABLE
from leakbook.render.blocks import NOTHING, Group, Heading
from leakbook.render.pages import Entry, answer_of, cells_html, index_html, page_html
from leakbook.render.phases import ANSWERS, ON_REQUEST, ROADMAP, Phase
from leakbook.workbook.folder import Manifest, ReportFolder, checksum
from leakbook.workbook.kernel import Kernel, started_kernel
from leakbook.workbook.notebooks import notebook_for
from leakbook.workbook.prefetch import prefetch

if TYPE_CHECKING:
    from markupsafe import Markup
    from nbformat import NotebookNode

INDEX = "index.html"
INDEX_CHARTS = ("charts/before-after.png", "charts/baseline.png")


@dataclass(frozen=True)
class Page:
    phase: Phase
    entry: Entry
    body: Markup
    files: dict[str, bytes]


class Report:
    def __init__(self, investigation: Investigation, out: Path, options: Mapping[str, object]) -> None:
        """`options` are the keywords that `investigation` was loaded with."""
        self.investigation, self.folder, self.options = investigation, ReportFolder(out), options
        case = investigation.case
        self.identity = digest(case.folder, case.name)
        self.written = datetime.now(UTC).strftime("%Y-%m-%d at %H:%M:%S UTC")

    def write(self, phases: Sequence[Phase]) -> Manifest:
        """Nothing in the folder changes unless every phase succeeds."""
        # The pull request cites the pages that come on request, so those go first.
        phases = [phase for phase in (*ON_REQUEST, *ROADMAP) if phase in phases]
        self.folder.require_room_for(
            [INDEX, *(name for each in phases for name in (each.page, each.notebook))]
        )
        with (
            tempfile.TemporaryDirectory(prefix="leakbook-") as draft,
            started_kernel({DRAFT_VARIABLE: draft}) as kernel,
        ):
            prefetch(self.investigation, {phase.name for phase in phases})
            pages: list[Page] = []
            for phase in phases:
                self.investigation.progress(f"writing {phase.page}", 0)
                entries = self.earlier(()).pages | {page.phase.name: page.entry for page in pages}
                answers = {name: asdict(entry.answer) for name, entry in entries.items()}
                Path(draft, ANSWERS).write_text(json.dumps(answers))
                pages.append(self.page(phase, kernel, Path(draft)))
        with self.folder.lock():
            return self.publish(pages)

    def page(self, phase: Phase, kernel: Kernel, draft: Path) -> Page:
        import nbformat

        parameters = {"case_path": self.investigation.case.target, "options": dict(self.options)}
        notebook = self.shareable(
            kernel.execute(notebook_for(self.investigation, phase.notebook), parameters)
        )
        files = {phase.notebook: nbformat.writes(notebook).encode()}  # type: ignore[no-untyped-call]
        for file in sorted(draft.rglob("*")):
            if file.is_file() and file.name != ANSWERS:
                is_text = file.suffix in (".md", ".py")
                content = (
                    self.investigation.scrubbed(file.read_text("utf-8")).encode()
                    if is_text
                    else file.read_bytes()
                )
                files[file.relative_to(draft).as_posix()] = content
                file.unlink()
        return Page(phase, Entry(answer_of(notebook), self.written), cells_html(notebook), files)

    def shareable(self, notebook: NotebookNode) -> NotebookNode:
        import nbformat
        from papermill.translators import translate_parameters  # type: ignore[import-untyped]

        def clean(value: Any) -> Any:
            if isinstance(value, dict):
                return {
                    key: each if key in ("image/png", "image/jpeg") else clean(each)
                    for key, each in value.items()
                }
            if isinstance(value, list):
                return list(map(clean, value))
            return self.investigation.scrubbed(value) if isinstance(value, str) else value

        shown = {"case_path": self.investigation.target, "options": self.investigation.options}
        notebook.metadata.papermill = {"parameters": shown}
        for cell in notebook.cells:
            if "injected-parameters" in cell.metadata.get("tags", ()):
                cell.source = translate_parameters("python3", "python", shown)
        cleaned: NotebookNode = nbformat.from_dict(clean(notebook))  # type: ignore[no-untyped-call]
        return cleaned

    def earlier(self, replaced: Sequence[str]) -> Manifest:
        """What stays of the report in the folder: this case's other pages."""
        saved = self.folder.manifest()
        files = {name: about for name, about in saved.files.items() if (self.folder.path / name).exists()}
        staying = {phase for name, (phase, _) in files.items() if name.endswith(f"{phase}.html")} - {
            *replaced
        }
        staying = staying if saved.case == self.identity else set()
        return Manifest(
            case=self.identity,
            pages={name: entry for name, entry in saved.pages.items() if name in staying},
            files={name: about for name, about in files.items() if about[0] in staying},
        )

    def publish(self, pages: Sequence[Page]) -> Manifest:
        manifest, title = (
            self.earlier([page.phase.name for page in pages]),
            self.investigation.scrubbed(self.investigation.case.title),
        )
        manifest.pages |= {page.phase.name: page.entry for page in pages}
        contents: dict[str, bytes] = {}
        for page in pages:
            files = page.files | {
                page.phase.page: page_html(title, page.phase, page.body, manifest.pages).encode()
            }
            manifest.files |= {name: (page.phase.name, checksum(content)) for name, content in files.items()}
            contents |= files
        charts = (
            contents.get(name) or (self.folder.path / name).read_bytes()
            for name in INDEX_CHARTS
            if name in manifest.files
        )
        notes = self.investigation.notes.general()
        ending = Group(
            Group(Heading("Notes", 2), notes) if notes.text else NOTHING, self.investigation.reproduce()
        )
        index = index_html(title, manifest.pages, next(charts, b""), ending)
        contents[INDEX] = self.investigation.scrubbed(index).encode()
        manifest.files[INDEX] = ("", checksum(contents[INDEX]))
        self.folder.publish(manifest, contents)
        return manifest
