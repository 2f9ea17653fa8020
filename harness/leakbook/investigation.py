"""What notebooks and commands call: a case, and the runs that can be asked of it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leakbook.measure import runner
from leakbook.measure.case import Case, Variant, load_case
from leakbook.model.contracts import Progress, silent
from leakbook.model.run import Plan, Run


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
        name, profiled = variant or self.case.default_variant, replace(self.plan, profile=True, **plan)
        return runner.saved_run(self.case, name, self.variant(name), profiled, self.progress, fresh=fresh)


def package_name(requirement: str) -> str:
    named = re.match(r"@?[A-Za-z0-9][\w./-]*", requirement)
    return re.sub(r"[-_.]+", "-", named[0]).lower() if named and "://" not in requirement else requirement


def load(
    target: str | Path,
    *,
    python: str | Path | None = None,
    requirements: Sequence[str] = (),
    progress: Progress = silent,
    **plan: Any,
) -> Investigation:
    """`target` is a case folder, a scenario file, file.py:function or a pytest node id."""
    case = load_case(target)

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
