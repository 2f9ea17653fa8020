"""The pages of a report, and what a report remembers of each."""

from __future__ import annotations

import difflib
import json
from dataclasses import dataclass
from pathlib import Path

from leakbook.errors import CaseError
from leakbook.render.blocks import Answer

ANSWERS = "answers.json"
"""In a draft, what the pages so far have said, for the later ones to cite."""


@dataclass(frozen=True)
class Phase:
    stem: str
    title: str
    question: str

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
    Phase("00_baseline", "Baseline", "Is there a leak?"),
    Phase("01_instrumentation", "Instrumentation", "What grows?"),
    Phase("02_root_cause", "Root cause", "Who holds it?"),
    Phase("03_fix_design", "Fix design", "What will we change?"),
    Phase("04_fix", "Fix", "Did it work?"),
    Phase("05_stress", "Stress", "Does it hold?"),
    Phase("06_pull_request", "Pull request", "Can others see it?"),
    Phase("07_monitoring", "Monitoring", "Does it stay fixed?"),
)
ON_REQUEST = (
    Phase("versions", "Versions", "Which variants leak?"),
    Phase("commits", "Commits", "Which commit did it?"),
)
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


def read_answers(draft: Path | None) -> dict[str, Answer]:
    saved = json.loads((draft / ANSWERS).read_bytes()) if draft else {}
    return {name: Answer(**fields) for name, fields in saved.items()}
