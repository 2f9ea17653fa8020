"""Where the notebooks are. A case's own copies win over those that come with leakbook."""

from __future__ import annotations

import shutil
from pathlib import Path

import leakbook
from leakbook.investigation import Investigation

PACKAGE = Path(leakbook.__file__).parent
IN_A_WHEEL = (PACKAGE / "notebooks").is_dir()
SHIPPED = PACKAGE / "notebooks" if IN_A_WHEEL else PACKAGE.parent.parent / "notebooks"


def own_notebooks(investigation: Investigation) -> Path:
    return investigation.home / "notebooks"


def notebook_for(investigation: Investigation, name: str) -> Path:
    own = own_notebooks(investigation) / name
    return own if own.is_file() else SHIPPED / name


def copy_missing(folder: Path) -> list[str]:
    """The names of those copied."""
    folder.mkdir(parents=True, exist_ok=True)
    missing = [each.name for each in sorted(SHIPPED.glob("*.ipynb")) if not (folder / each.name).exists()]
    for name in missing:
        shutil.copyfile(SHIPPED / name, folder / name)
    return missing
