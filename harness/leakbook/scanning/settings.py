"""What a project's pyproject.toml says under [tool.leakbook]."""

import tomllib
from pathlib import Path

from leakbook.case.options import names
from leakbook.errors import CaseError


def accepted_in(root: Path) -> tuple[str, ...]:
    if not (file := root / "pyproject.toml").is_file():
        return ()
    try:
        settings = tomllib.loads(file.read_text("utf-8-sig")).get("tool", {}).get("leakbook", {})
    except ValueError as error:
        raise CaseError(f"{file} is not valid TOML in UTF-8: {error}. Mend it.") from None
    if not isinstance(settings, dict) or settings.keys() - {"accept"}:
        raise CaseError(f'[tool.leakbook] in {file} takes only accept, as in accept = ["app.cache"].')
    return names(f"accept in {file}", settings.get("accept", ()))
