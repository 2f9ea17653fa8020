"""Runs the notebooks of a case, and publishes their pages."""

import os
import time
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import nbformat
from markupsafe import Markup

from leakbook.case.launch import ReportContext, kernel_variables
from leakbook.case.options import names
from leakbook.case.subject import Reuse
from leakbook.environments.cache import digest
from leakbook.investigation import Investigation, load, located
from leakbook.model.roadmap import ON_REQUEST, ROADMAP, Phase, phase_named
from leakbook.render.pages import (
    Entry,
    answer_of,
    cells_html,
    index_html,
    leading_phase,
    marked_outdated,
    page_html,
)
from leakbook.workbook.folder import Manifest, ReportFolder, checksum
from leakbook.workbook.kernel import Kernel, started_kernel
from leakbook.workbook.notebooks import edited_parameters, notebook_for, shipped_cells
from leakbook.workbook.outputs import PageFiles, drop_spare_charts
from leakbook.workbook.prefetch import VARIANT_PHASES, prefetch
from leakbook.workbook.sharing import shareable_notebook
from leakbook.workbook.staleness import Staleness

INDEX = "index.html"
INDEX_CHARTS = {"monitoring": "monitoring", "stress": "stress", "fix": "before-after", "baseline": "baseline"}
"""By the phase that heads the index."""
MONITORING = phase_named("monitoring")


@dataclass(frozen=True)
class Page:
    phase: Phase
    entry: Entry
    body: Markup
    files: dict[str, bytes]


class Report:
    """One run of `leakbook report`. Pages that it does not write stay, marked if they are out of date."""

    def __init__(
        self,
        case: Investigation,
        out: Path,
        options: Mapping[str, Any],
        where: Mapping[str, str],
        fresh: bool,
    ) -> None:
        """`options` are the keywords that `case` was loaded with, and `where` is the commits page's range."""
        self.case, self.folder, self.options = case, ReportFolder(out), options
        self.context = ReportContext(time.time(), fresh, dict(where))
        self.staleness = Staleness(case)
        self.identity = digest(case.case.folder, case.case.name)
        self.written = datetime.now(UTC).strftime("%Y-%m-%d at %H:%M:%S UTC")

    def write(self, wanted: Collection[Phase]) -> Manifest:
        """Nothing in the folder changes unless every phase succeeds."""
        monitoring = self.earlier(wanted).pages.get(MONITORING.name)
        if monitoring and monitoring.outdated:  # it measures nothing, and a regression must head the index
            wanted = [*wanted, MONITORING]
        # The pull request cites the pages that come on request, so those go first.
        phases = [phase for phase in (*ON_REQUEST, *ROADMAP) if phase in wanted]
        self.folder.require_room_for(
            [INDEX, *(name for each in phases for name in (each.page, each.notebook))]
        )
        with started_kernel(kernel_variables(self.case.case.target)) as kernel:
            options = {phase: self.options_for(phase, kernel) for phase in phases}
            entries, pages, waiting = self.earlier(phases).pages, [], deque(phases)

            def write_next() -> None:
                phase = waiting.popleft()
                self.case.progress(f"writing {phase.page}", 0)
                pages.append(self.page(phase, options[phase], kernel, origin(entries)))
                entries[phase.name] = pages[-1].entry

            def write_early() -> None:
                if waiting and waiting[0].name in VARIANT_PHASES:
                    write_next()

            prefetch({phase.name: self.loaded(options[phase]) for phase in phases}, write_early)
            while waiting:
                write_next()
        with self.folder.lock():
            return self.publish(pages)

    def options_for(self, phase: Phase, kernel: Kernel) -> dict[str, Any]:
        """The command's options, over those saved in the notebook. Each has its paths from its own folder."""
        path = notebook_for(self.case, phase.notebook)
        source = edited_parameters(path)
        saved = kernel.saved_options(path, source) if source else {}
        return with_absolute_paths(saved, path.parent) | with_absolute_paths(self.options, Path())

    def loaded(self, options: Mapping[str, Any]) -> Investigation:
        """As the kernel will load it."""
        case = load(self.case.case.target, progress=self.case.progress, **options)
        return replace(case, reuse=Reuse(self.context.fresh or case.reuse.fresh, self.context.started))

    def page(self, phase: Phase, options: dict[str, Any], kernel: Kernel, cited: list[str]) -> Page:
        case, path, shipped = (
            self.case,
            notebook_for(self.case, phase.notebook),
            shipped_cells(phase.notebook),
        )
        basis = self.staleness.basis(phase)
        parameters = {"case_path": case.case.target, "options": options}
        notebook = kernel.execute(path, parameters, replace(self.context, origin=cited))
        files = PageFiles(phase, path.parent, case.scrubbed).collect(notebook, shipped)
        shown = {"case_path": case.target, "options": options | self.loaded(options).options}
        notebook = shareable_notebook(notebook, shown, case.scrubbed)
        body = cells_html(notebook, shipped)
        drop_spare_charts(notebook)
        files[phase.notebook] = nbformat.writes(notebook).encode()  # type: ignore[no-untyped-call]
        return Page(phase, Entry(answer_of(notebook), self.written, basis), body, files)

    def earlier(self, replaced: Collection[Phase]) -> Manifest:
        """What stays of the report in the folder: this case's other pages."""
        saved, kept = self.folder.manifest(), Manifest(case=self.identity)
        files = {name: about for name, about in saved.files.items() if (self.folder.path / name).exists()}
        for phase in (*ROADMAP, *ON_REQUEST):
            entry = saved.pages.get(phase.name)
            if entry and saved.case == self.identity and phase.page in files and phase not in replaced:
                kept.pages[phase.name] = replace(entry, outdated=self.staleness.is_outdated(phase, entry))
        kept.files = {name: about for name, about in files.items() if about[0] in kept.pages}
        return kept

    def publish(self, pages: Sequence[Page]) -> Manifest:
        manifest = self.earlier([page.phase for page in pages])
        title = self.case.scrubbed(self.case.case.title)
        written = {
            name: self.outdated_page(name, manifest) for name, each in manifest.pages.items() if each.outdated
        }
        manifest.pages |= {page.phase.name: page.entry for page in pages}
        for page in pages:
            html = page_html(title, page.phase, page.body, manifest.pages)
            written[page.phase.name] = page.files | {page.phase.page: html.encode()}
        contents = {name: content for files in written.values() for name, content in files.items()}
        for phase, files in written.items():
            manifest.files |= {name: (phase, checksum(content)) for name, content in files.items()}
        ending = Markup(self.case.scrubbed(str(self.case.reproduce().html())))
        contents[INDEX] = index_html(
            title, manifest.pages, self.index_chart(manifest, contents), ending
        ).encode()
        manifest.files[INDEX] = ("", checksum(contents[INDEX]))
        self.folder.publish(manifest, contents)
        return manifest

    def outdated_page(self, phase: str, manifest: Manifest) -> dict[str, bytes]:
        """With a warning at its top, unless the user has edited it."""
        name = phase_named(phase).page
        if not self.folder.is_unchanged(name, manifest.files[name][1]):
            return {}
        return {name: marked_outdated((self.folder.path / name).read_text("utf-8")).encode()}

    def index_chart(self, manifest: Manifest, contents: Mapping[str, bytes]) -> list[bytes]:
        """The wide form, and the phone's."""
        for phase in (leading_phase(manifest.pages), "baseline"):
            if phase in INDEX_CHARTS and phase in manifest.pages and not manifest.pages[phase].outdated:
                forms = [f"charts/{INDEX_CHARTS[phase]}.png", f"charts/phone/{INDEX_CHARTS[phase]}.svg"]
                if all(name in manifest.files for name in forms):
                    return [contents.get(name) or (self.folder.path / name).read_bytes() for name in forms]
        return []


def origin(entries: Mapping[str, Entry]) -> list[str]:
    found = (entries[phase.name] for phase in ON_REQUEST if phase.name in entries)
    return [each.answer.sentence for each in found if not each.outdated and each.answer.tone != "waiting"]


def with_absolute_paths(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    if "python" in given:
        given["python"] = located(os.fspath(given["python"]), folder)
    if "requirements" in given:
        given["requirements"] = [
            located(each, folder) for each in names("requirements", given["requirements"])
        ]
    return given
