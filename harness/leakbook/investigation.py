"""What notebooks and commands call: a case, and the runs that can be asked of it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leakbook.case.launch import CASE_VARIABLE, report_context, shell_folder
from leakbook.case.options import names, with_options
from leakbook.case.privacy import scrubbed, shareable
from leakbook.case.settings import CASE_FILE, Case, load_case
from leakbook.case.subject import Reuse, Subject
from leakbook.environments.cache import cache_root
from leakbook.environments.source_folders import import_roots, project_root
from leakbook.errors import CaseError
from leakbook.model.contracts import Progress, silent
from leakbook.model.run import Plan, Run
from leakbook.render.progress import cell_progress
from leakbook.sampling import runner

if TYPE_CHECKING:  # `leakbook check` needs none of these, and should not wait for them
    from leakbook.render.blocks import Block
    from leakbook.render.notes import Notes
    from leakbook.views.commits import Commits
    from leakbook.views.explanation import Design, Explanation
    from leakbook.views.fix import Fix
    from leakbook.views.growth import Growth
    from leakbook.views.measurement import Measurement
    from leakbook.views.monitoring import Monitoring
    from leakbook.views.pull_request import PullRequest
    from leakbook.views.stress import Stress
    from leakbook.views.versions import Versions

NOTES_FILE = "notes.md"
EXAMPLE = "data/cases/agent-terminate"


class Investigation(Subject):
    """What `leakbook.load` gives. Each method runs what its question needs, and returns a view of it."""

    def check(self, variant: str | None = None, **options: Any) -> Run:
        """Measures afresh, and saves nothing."""
        name, plan = variant or self.case.default_variant, with_options(self.plan, **options)
        return runner.measure(self.case, name, self.variant(name), plan, self.progress)

    def run(self, variant: str | None = None, *, fresh: bool = False, **options: Any) -> Run:
        """A saved run with its capture and snapshots, measured only if there is none or it is out of date."""
        return runner.run_variant(
            replace(self, reuse=Reuse(fresh=True)) if fresh else self, variant, **options
        )

    def measure(self, variant: str | None = None, *, fresh: bool = False, **plan: Any) -> Measurement:
        """Is there a leak?"""
        from leakbook.views.measurement import Measurement

        run = self.run(variant, fresh=fresh, **plan)
        return Measurement(run, self.check_command(run))

    def reference(self) -> Measurement | None:
        """The variant named good, if there is one to set beside the suspect."""
        return self.measure("good") if self.has_besides("good") else None

    def growth(self, variant: str | None = None) -> Growth:
        """What grows?"""
        from leakbook.views.growth import Growth

        return Growth(self.run(variant))

    def explain(self, variant: str | None = None) -> Explanation:
        """Who holds it?"""
        from leakbook.views.explanation import Explanation

        return Explanation(self.run(variant), import_roots(project_root(self.case.folder)))

    def design(self) -> Design:
        """What will we change?"""
        from leakbook.views.explanation import Design

        fix = self.fix()
        return Design(fix.before, self.notes, shareable(self.home) + f"/{NOTES_FILE}", fix.gone)

    def fix(self) -> Fix:
        """Did it work?"""
        from leakbook.views.fix import Fix

        return Fix(self, self.run(), self.run(self.fixed_variant) if self.fixed_variant else None)

    def stress(self) -> Stress:
        """Does it hold?"""
        from leakbook.views.stress import Stress

        return Stress.of(self)

    def pull_request(self) -> PullRequest:
        """Can others see it?"""
        from leakbook.views.pull_request import PullRequest

        return PullRequest(self, self.fix(), self.stress())

    def monitoring(self, variant: str | None = None, history: Path | None = None) -> Monitoring:
        """Does it stay fixed? By default, for the variant that was monitored last."""
        from leakbook.store.monitoring import HISTORY_FILE, read_history
        from leakbook.views.monitoring import Monitoring

        records = read_history(history or self.home / HISTORY_FILE)
        name = variant or (records[-1].variant if records else self.monitored_variant)
        command = self.command("monitor", *["--variant", name] * (name != self.monitored_variant))
        return Monitoring([each for each in records if each.variant == name], command)

    @property
    def notes(self) -> Notes:
        from leakbook.render.notes import Notes

        file = self.home / NOTES_FILE
        return Notes(file.read_text("utf-8-sig", errors="replace") if file.is_file() else "")

    def scrubbed(self, text: str) -> str:
        """Without the paths of this machine."""
        return scrubbed(text, [self.case.folder, project_root(self.case.folder), cache_root()])

    def reproduce(self, phase: str | None = None) -> Block:
        """What a page ends with: the user's notes on that phase, and the command that writes it again."""
        from leakbook.render.blocks import Code, Group, Heading
        from leakbook.render.phases import phase_named

        note = self.notes.of_phase(phase_named(phase)) if phase else None
        notes = [Heading("Notes", 2), note] if note and note.text else []
        command = self.command("report", *(["--phase", phase] if phase else []))
        return Group(*notes, Heading("Reproduce", 2), Code(command))

    def compare(self, *variants: str, fresh: bool = False) -> Versions:
        """Which variants leak? By default, all of them are compared."""
        from leakbook.history.comparison import compare
        from leakbook.views.versions import Versions

        return Versions(compare(self, variants, fresh=fresh))

    def bisect(self, paths: Sequence[str] = (), terms: Sequence[str] = (), **where: Any) -> Commits:
        """Which commit did it? `where` is good, bad, repo, package or build, by default from the variants.

        `paths` and `terms` rank suspects even while the leak does not reproduce.
        """
        from leakbook.views.commits import investigate

        return investigate(self, paths, terms, where)


def default_case() -> Case:
    if target := os.environ.get(CASE_VARIABLE):
        return find_case(target)
    for folder in (Path.cwd(), *Path.cwd().parents):
        for candidate in (folder, folder / EXAMPLE):
            if (candidate / CASE_FILE).is_file():
                return load_case(candidate)
    raise CaseError(
        "No case is set. Give its path as case_path, or open the notebook with `leakbook lab CASE`."
    )


def find_case(target: str) -> Case:
    """From the working folder or, in a notebook, from where `lab` or `report` was typed."""
    is_here = Path(target.partition(":")[0]).expanduser().exists()
    if is_here and target != os.environ.get(CASE_VARIABLE):
        return load_case(target)
    with chdir(shell_folder()):
        return load_case(target)


def located(text: str) -> str:
    """A path is made absolute, in the same way. A name stays as it is."""
    if text.startswith(".") or os.sep in text:
        for folder in (Path.cwd(), shell_folder()):
            if os.path.exists(folder / text):
                return os.path.abspath(folder / text)
    return os.path.abspath(shell_folder() / text) if text.startswith(".") else text


def load(
    target: str | Path | None = None,
    *,
    python: str | Path | None = None,
    requirements: str | Sequence[str] = (),
    progress: Progress | None = None,
    **options: Any,
) -> Investigation:
    """`target` is a case folder, a scenario file, file.py:function or a pytest node id.

    Without one, it is the case that `leakbook lab` was opened on, or the one around the working folder.
    """
    case = default_case() if target is None else find_case(str(target))
    report = report_context()
    return Investigation(
        case,
        with_options(Plan(accept=case.settings.accept, budget=case.settings.budget), **options),
        located(str(python)) if python else None,
        tuple(map(located, names("requirements", requirements or ()))),
        progress or (silent if report else cell_progress()),
        Reuse(report.fresh, report.started) if report else Reuse(),
    )
