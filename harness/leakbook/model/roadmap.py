"""The phases of an investigation. Each is a notebook, and a page of the report."""

import difflib
from dataclasses import dataclass

from leakbook.errors import CaseError


@dataclass(frozen=True)
class Phase:
    stem: str
    title: str
    question: str
    files: tuple[str, ...] = ()
    """Patterns for the charts and attachments whose plain names are this phase's."""
    uses_fix: bool = True
    """Whether its page goes out of date when the fixed variant changes."""

    @property
    def name(self) -> str:
        return self.stem.lstrip("0123456789_")

    @property
    def page(self) -> str:
        return f"{self.stem}.html"

    @property
    def notebook(self) -> str:
        return f"{self.stem}.ipynb"


ROADMAP = (
    Phase("00_baseline", "Baseline", "Is there a leak?", ("baseline*",), uses_fix=False),
    Phase(
        "01_instrumentation", "Instrumentation", "What grows?", ("instrumentation*", "counts"), uses_fix=False
    ),
    Phase("02_root_cause", "Root cause", "Who holds it?", ("flamegraph.html",), uses_fix=False),
    Phase("03_fix_design", "Fix design", "What will we change?"),
    Phase("04_fix", "Fix", "Did it work?", ("before-after*", "test_*.py")),
    Phase("05_stress", "Stress", "Does it hold?", ("stress*",)),
    Phase("06_pull_request", "Pull request", "Can others see it?", ("pull-request*",)),
    Phase("07_monitoring", "Monitoring", "Does it stay fixed?", ("monitoring",)),
)
ON_REQUEST = (
    Phase("versions", "Versions", "Which variants leak?", ("versions",)),
    Phase("commits", "Commits", "Which commit did it?", ("commits",), uses_fix=False),
)
WATCH = Phase("watch", "Watch", "Does it leak under its own traffic?", ("watch*",))
"""The one page of a recording's report."""
SCAN = Phase("scan", "Scan", "Which leaks does the test suite show?")
PHASES = (*ROADMAP, *ON_REQUEST)


def find_phase(text: str) -> Phase | None:
    """By 04_fix, fix, 04 or 4, in any case, with spaces or hyphens for underscores."""
    wanted = text.strip().lower().removesuffix(".ipynb").replace("-", "_").replace(" ", "_")
    number = wanted.zfill(2) if wanted.isdigit() else None
    return next(
        (each for each in PHASES if wanted in (each.stem, each.name) or number == each.stem[:2]), None
    )


def phase_named(text: str) -> Phase:
    if phase := find_phase(text):
        return phase
    names = [each.name for each in PHASES]
    guess = "".join(f" Did you mean {name}?" for name in difflib.get_close_matches(text, names, 1))
    raise CaseError(f"There is no phase {text!r}.{guess} Choose from: {', '.join(names)}.")
