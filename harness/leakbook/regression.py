"""What a regression test from a report calls, through `leakbook recheck`.

Tests that leakbook 0.2.0 wrote import `recheck` and `describe` from here.
"""

import os
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any

from leakbook.case.settings import CASE_FILE, Variant
from leakbook.errors import CaseError
from leakbook.investigation import Investigation, load
from leakbook.model.results import Result
from leakbook.phases.regression import VARIANT_VARIABLE
from leakbook.render.text import describe

__all__ = ["describe", "recheck"]


def recheck(target: str, *, near: str, variant: str | None = None, **options: Any) -> Result:
    """Measures the code as it stands, afresh, or the variant that is named here or in LEAKBOOK_VARIANT."""
    folder, found = locate(target, Path(near).resolve())
    with chdir(folder):
        case = load(found, **options)
    variant = variant or os.environ.get(VARIANT_VARIABLE)
    return (case.check(variant) if variant else as_it_stands(case).check()).result


def locate(target: str, near: Path) -> tuple[Path, str]:
    """From the working folder, or from one above the test. Its first folders may have been left behind."""
    path, separator, test = target.partition("::")
    parts = Path(path).parts
    ends = [Path(*parts[start:]) for start in range(len(parts))]
    places = [(Path.cwd(), ends[0]), *((folder, end) for folder in near.parents for end in ends)]
    places += [(folder, Path(CASE_FILE)) for folder in (*near.parents, Path.cwd()) if not ends[0].suffix]
    for folder, end in places:
        file = folder / end.with_name(end.name.partition(":")[0])
        if file.is_file() or (file / CASE_FILE).is_file():
            return folder, f"{end}{separator}{test}"
    raise CaseError(f"There is no {target} here or above {near.name}. Set CASE in that file to its path.")


def as_it_stands(case: Investigation) -> Investigation:
    """Without the patch, ref or pinned packages that set the variants apart."""
    suspect = case.case.variant(case.case.default_variant)
    shared = all(each.requirements == suspect.requirements for each in case.case.variants.values())
    dropped = {"patch", "ref", "repo", "build", *(() if shared else ("requirements",))}
    plain = suspect.model_copy(update=Variant().model_dump(include=dropped))
    settings = case.case.settings.model_copy(update={"variants": {"current": plain}})
    return replace(case, case=replace(case.case.as_declared, settings=settings))
