"""What notebooks and commands call: a case, and the runs that can be asked of it."""

import os
import time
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
from leakbook.environments.against import compared_with
from leakbook.environments.cache import cache_root
from leakbook.environments.source_folders import import_roots, project_root
from leakbook.errors import CaseError
from leakbook.model.contracts import Progress, silent
from leakbook.model.roadmap import phase_named
from leakbook.model.run import Plan, Run
from leakbook.render.progress import cell_progress
from leakbook.sampling import runner
from leakbook.sampling.profile import CAPTURE

if TYPE_CHECKING:  # `leakbook check` needs none of these, and should not wait for them
    from leakbook.case.notes import Notes
    from leakbook.render.blocks import Block
    from leakbook.views.commits import CommitsView
    from leakbook.views.design import DesignView
    from leakbook.views.fix import FixView
    from leakbook.views.growth import GrowthView
    from leakbook.views.measurement import VerdictView
    from leakbook.views.monitoring import MonitoringView
    from leakbook.views.pull_request import PullRequestView
    from leakbook.views.root_cause import RootCauseView
    from leakbook.views.stress import StressView
    from leakbook.views.versions import VersionsView

EXAMPLE = "data/cases/agent-terminate"
RANGE_OPTIONS = ("good", "bad", "repo", "package", "build")


class Investigation(Subject):
    """What `leakbook.load` gives. Each method runs what its question needs, and returns a view of it."""

    def check(self, variant: str | None = None, **options: Any) -> Run:
        """Measures afresh, and saves nothing."""
        name = (self.case.variant_in_role(variant) or variant) if variant else self.case.default_variant
        plan = with_options(self.plan, **options)
        return runner.measure(self.case, name, self.variant(name), plan, self.progress)

    def run(self, variant: str | None = None, *, fresh: bool = False, **options: Any) -> Run:
        """A saved run with its capture and snapshots, measured only if there is none or it is out of date."""
        run = self.page_run(variant, fresh=fresh, **options)
        if run.is_heap_partial:  # any question may be put to this run's heap
            return self.page_run(variant, fresh=fresh, **options | {"whole_heap": True})
        return run

    def page_run(self, variant: str | None = None, *, fresh: bool = False, **options: Any) -> Run:
        """As much of a run as a page needs."""
        subject = replace(self, reuse=Reuse(fresh=True)) if fresh else self
        return runner.run_variant(subject, variant, **options)

    def measure(self, variant: str | None = None, *, fresh: bool = False, **options: Any) -> VerdictView:
        """Is there a leak?"""
        from leakbook.views.measurement import VerdictView

        run = self.page_run(variant, fresh=fresh, **options)
        return VerdictView(run, self.check_command(run))

    def reference(self) -> VerdictView | None:
        """The variant named good, if there is one to set beside the suspect."""
        return self.measure(self.good_variant) if self.good_variant else None

    def growth(self, variant: str | None = None) -> GrowthView:
        """What grows?"""
        from leakbook.views.growth import GrowthView

        return GrowthView(self.page_run(variant))

    def explain(self, variant: str | None = None) -> RootCauseView:
        """Who holds it?"""
        from leakbook.views.root_cause import RootCauseView

        run, roots = self.page_run(variant), import_roots(project_root(self.case.folder))
        command, capture = self.check_command(run, "--json"), run.folder and run.folder / CAPTURE
        return RootCauseView(run, command, capture, roots, self.release_commands(run))

    def design(self) -> DesignView:
        """What will we change?"""
        from leakbook.case.notes import NOTES_FILE
        from leakbook.phases.fix import before_and_after
        from leakbook.views.design import DesignView

        return DesignView(before_and_after(self), self.notes, f"{shareable(self.home)}/{NOTES_FILE}")

    def fix(self) -> FixView:
        """Did it work?"""
        from leakbook.phases.fix import try_fix
        from leakbook.views.fix import FixView

        return FixView(self, try_fix(self))

    def stress(self) -> StressView:
        """Does it hold?"""
        from leakbook.phases.stress import run_stress
        from leakbook.views.stress import StressView

        return StressView(self, run_stress(self))

    def pull_request(self) -> PullRequestView:
        """Can others see it?"""
        from leakbook.case.steps import step_of
        from leakbook.views.pull_request import PullRequestView

        fix, stress = self.fix(), self.stress()
        origin = report.origin if (report := report_context()) else ()
        step = step_of(self.case)
        return PullRequestView(step, self.explain(), self.design(), fix, stress, self.monitoring(), origin)

    def monitoring(self, variant: str | None = None, history: str | Path | None = None) -> MonitoringView:
        """Does it stay fixed? By default, for the variant that was monitored last."""
        from leakbook.phases.monitoring import read_health
        from leakbook.views.monitoring import MonitoringView

        # It goes on after the fix is merged, when there is no ref left to compare with.
        lasting = replace(self, case=self.case.as_declared)
        return MonitoringView(lasting, read_health(lasting, variant, Path(history) if history else None))

    def compare(self, *variants: str, fresh: bool = False) -> VersionsView:
        """Which variants leak? By default, all of them are compared."""
        from leakbook.history.comparison import compare
        from leakbook.views.versions import VersionsView

        return VersionsView(compare(self, variants, fresh=fresh))

    def bisect(
        self, paths: str | Sequence[str] = (), terms: str | Sequence[str] = (), **where: Any
    ) -> CommitsView:
        """Which commit did it? `where` is good, bad, repo, package or build, by default from the variants.

        `paths` and `terms` rank suspects even while the leak does not reproduce.
        """
        from leakbook.phases.commits import search_commits
        from leakbook.views.commits import CommitsView

        if unknown := sorted(where.keys() - set(RANGE_OPTIONS)):
            raise CaseError(f"bisect has no option {unknown[0]}. It takes {', '.join(RANGE_OPTIONS)}.")
        if where.get("repo"):
            where["repo"] = located(os.path.join(".", os.path.expanduser(where["repo"])))
        where |= report.where if (report := report_context()) else {}
        return CommitsView(search_commits(self, names("paths", paths), names("terms", terms), where))

    @property
    def notes(self) -> Notes:
        from leakbook.case.notes import Notes

        return Notes.beside(self.home)

    def reproduce(self, phase: str | None = None) -> Block:
        """The notes on that phase, and the command that writes its page. By default, of the index."""
        from leakbook.views.closing import closing

        if not phase:
            return closing(self, self.notes.general(), ())
        named, report = phase_named(phase), report_context()
        arguments = ["--phase", phase]
        for option, value in report.where.items() if report and named.name == "commits" else ():
            arguments += [f"--{option}", shareable(Path(value)) if option == "repo" else value]
        return closing(self, self.notes.of_phase(named), arguments)

    def scrubbed(self, text: str) -> str:
        """Without the paths of this machine."""
        return scrubbed(text, [self.case.folder, project_root(self.case.folder), cache_root()])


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


def located(text: str, here: Path = Path()) -> str:
    """A path is made absolute, in the same way. A name stays as it is."""
    if text.startswith(".") or os.sep in text:
        for folder in (here, shell_folder()):
            if os.path.exists(folder / text):
                return os.path.abspath(folder / text)
    return os.path.abspath(shell_folder() / text) if text.startswith(".") else text


def load(
    target: str | Path | None = None,
    *,
    python: str | Path | None = None,
    requirements: str | Sequence[str] = (),
    against: str | None = None,
    runner_options: str | Sequence[str] = (),
    fresh: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Investigation:
    """`target` is a case folder, a scenario file, file.py:function or a pytest node id.

    Without one, it is the case that `leakbook lab` was opened on, or the one around the working folder.
    With `against`, that git ref is the bad variant and the working tree is the fixed one.
    With `fresh`, no run from before this call is reused.
    """
    case = default_case() if target is None else find_case(str(target))
    if runner_options:
        case = case.with_runner_options(names("runner_options", runner_options))
    if against is not None:
        case = compared_with(case, str(against))
    if report := report_context():
        reuse = Reuse(fresh or report.fresh, report.started)
    else:
        reuse = Reuse(fresh=True, since=time.time()) if fresh else Reuse()
    return Investigation(
        case,
        with_options(Plan(accept=case.settings.accept, budget=case.settings.budget), **options),
        located(str(python)) if python else None,
        tuple(map(located, names("requirements", requirements or ()))),
        progress or (silent if report else cell_progress()),
        reuse,
    )
