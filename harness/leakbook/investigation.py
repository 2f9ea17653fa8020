"""What notebooks and commands call: a case, and the runs that can be asked of it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leakbook.case.settings import CASE_FILE, Case, Variant, load_case
from leakbook.environments.cache import cache_root
from leakbook.environments.source_folders import import_roots, project_root
from leakbook.errors import CaseError
from leakbook.model.contracts import Progress, silent
from leakbook.model.run import Plan, Run
from leakbook.render.privacy import scrubbed, shareable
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
CASE_VARIABLE, FOLDER_VARIABLE = "LEAKBOOK_CASE", "LEAKBOOK_CASE_FROM"
EXAMPLE = "data/cases/agent-terminate"
SETS_APART = {"patch", "ref", "requirements"}
PLAN_OPTIONS = ("steps", "max_seconds", "max_memory")


@dataclass(frozen=True)
class Investigation:
    case: Case
    plan: Plan
    python: str | None = None
    requirements: tuple[str, ...] = ()
    progress: Progress = silent

    def variant(self, name: str) -> Variant:
        """As the case declares it, with the caller's interpreter and requirements laid over it."""
        declared = self.case.variant(name)
        named = {package_name(each): each for each in (*declared.requirements, *self.requirements)}
        changes = {"python": self.python or declared.python, "requirements": tuple(named.values())}
        return declared.model_copy(update=changes)

    def check(self, variant: str | None = None, **plan: Any) -> Run:
        """Measures afresh, and saves nothing."""
        name = variant or self.case.default_variant
        return runner.measure(self.case, name, self.variant(name), replace(self.plan, **plan), self.progress)

    def run(self, variant: str | None = None, *, fresh: bool = False, **plan: Any) -> Run:
        """A saved run with its capture and snapshots, measured only if there is none or it is out of date."""
        name, profiled = self.named(variant), replace(self.plan, profile=True, **plan)
        return runner.saved_run(self.case, name, self.variant(name), profiled, self.progress, fresh=fresh)

    def named(self, variant: str | None) -> str:
        """`bad` is a role: in a case with no such variant, it means the one under suspicion."""
        return self.case.default_variant if variant in (None, "bad") else str(variant)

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

    def has_besides(self, variant: str) -> bool:
        """Whether the case has that variant besides the suspect."""
        return variant in self.case.variants and variant != self.case.default_variant

    @property
    def fixed_variant(self) -> str | None:
        return "fixed" if self.has_besides("fixed") else None

    @property
    def monitored_variant(self) -> str:
        """The code as it stands, which is where a merged fix ends up. Failing that, the fix."""
        names = (self.case.default_variant, *self.case.variants)
        plain = (name for name in names if not self.case.variant(name).model_fields_set & SETS_APART)
        return next(plain, self.fixed_variant or names[0])

    @property
    def home(self) -> Path:
        """Where the case's notes, history and notebooks are. A bare scenario has a folder beside it."""
        target = Path(self.case.target)
        is_folder = target.suffix == ".toml" or (
            "::" not in self.case.target and self.case.settings.scenario != target.name
        )
        return self.case.folder if is_folder else self.case.folder / f"{self.case.name}.leakbook"

    @property
    def notes(self) -> Notes:
        from leakbook.render.notes import Notes

        file = self.home / NOTES_FILE
        return Notes(file.read_text("utf-8-sig", errors="replace") if file.is_file() else "")

    @property
    def target_path(self) -> tuple[Path, str]:
        """The target's folder or file, and the rest of a pytest node id."""
        path, separator, test = self.case.target.partition("::")
        if self.home == self.case.folder:
            return self.home / Path(path).name if path.endswith(".toml") else self.home, ""
        return self.case.folder / (path if separator else Path(path).name), separator + test

    @property
    def target(self) -> str:
        """As a page may show it."""
        path, test = self.target_path
        return shareable(path) + test

    def scrubbed(self, text: str) -> str:
        """Without the paths of this machine."""
        return scrubbed(text, [self.case.folder, project_root(self.case.folder), cache_root()])

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `load`, as a page may show them."""

        def shown(text: str) -> str:
            return shareable(Path(text)) if os.path.isabs(text) else re.sub(r"(?<=://)[^/]*@", "", text)

        options = {name: getattr(self.plan, name) for name in PLAN_OPTIONS}
        options |= {
            "python": self.python and shown(self.python),
            "requirements": [*map(shown, self.requirements)],
        }
        return {name: value for name, value in options.items() if value}

    def command(self, name: str, *arguments: str) -> str:
        """A leakbook command on this case, with the options in force and no path of this machine."""
        words = ["leakbook", name, self.target, *arguments]
        for option, value in self.options.items():
            flag = "--with" if option == "requirements" else "--" + option.replace("_", "-")
            words += [
                word for each in (value if isinstance(value, list) else [value]) for word in (flag, str(each))
            ]
        return shlex.join(words)

    def check_command(self, run: Run) -> str:
        arguments = ["--variant", run.variant] * bool(self.case.settings.variants)
        arguments += ["--stress"] * run.plan.stress
        arguments += ["--concurrency", str(run.plan.concurrency)] * (run.plan.concurrency > 1)
        return replace(self, plan=run.plan).command("check", *arguments)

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


def package_name(requirement: str) -> str:
    named = re.match(r"@?[A-Za-z0-9][\w./-]*", requirement)
    return re.sub(r"[-_.]+", "-", named[0]).lower() if named and "://" not in requirement else requirement


def default_case() -> Case:
    if target := os.environ.get(CASE_VARIABLE):
        with chdir(os.environ.get(FOLDER_VARIABLE, ".")):
            return load_case(target)
    for folder in (Path.cwd(), *Path.cwd().parents):
        for candidate in (folder, folder / EXAMPLE):
            if (candidate / CASE_FILE).is_file():
                return load_case(candidate)
    raise CaseError(
        "No case is set. Give its path as case_path, or open the notebook with `leakbook lab CASE`."
    )


def load(
    target: str | Path | None = None,
    *,
    python: str | Path | None = None,
    requirements: Sequence[str] = (),
    progress: Progress = silent,
    **plan: Any,
) -> Investigation:
    """`target` is a case folder, a scenario file, file.py:function or a pytest node id.

    Without one, it is the case that `leakbook lab` was opened on, or the one around the working folder.
    """
    case = default_case() if target is None else load_case(target)

    def from_here(text: str) -> str:
        return (
            os.path.abspath(text)
            if text.startswith(".") or (os.sep in text and os.path.exists(text))
            else text
        )

    return Investigation(
        case,
        Plan(accept=case.settings.accept, budget=case.settings.budget, **plan),
        from_here(str(python)) if python else None,
        tuple(map(from_here, requirements)),
        progress,
    )
