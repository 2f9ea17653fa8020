"""JupyterLab, on this interpreter's kernel and one case."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from leakbook.case.launch import kernel_variables
from leakbook.environments.cache import built
from leakbook.errors import CaseError
from leakbook.investigation import load
from leakbook.model.roadmap import ROADMAP, SCAN, WATCH
from leakbook.store.recordings import is_recording
from leakbook.store.scans import is_scan
from leakbook.workbook.kernel import KERNEL_COMMAND
from leakbook.workbook.notebooks import copy_missing, own_notebooks


def write_kernel(folder: Path) -> None:
    spec = {"argv": KERNEL_COMMAND, "display_name": "Python 3 (leakbook)", "language": "python"}
    (folder / "kernels" / "python3").mkdir(parents=True)
    (folder / "kernels" / "python3" / "kernel.json").write_text(json.dumps(spec))


def split_arguments(arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    """The target, wherever it stands, and JupyterLab's options."""
    targets: list[str] = []
    options: list[str] = []
    previous = ""
    for word in arguments:
        (options if word.startswith("-") or takes_a_value(previous) else targets).append(word)
        previous = word
    if len(targets) > 1:
        raise CaseError(
            f"lab opens one case, and was given {' and '.join(targets)}. Quote a path with spaces."
        )
    return targets[0] if targets else None, options


def takes_a_value(word: str) -> bool:
    """As --port does and --no-browser does not."""
    if not word.startswith("-") or "=" in word:
        return False
    from jupyterlab.labapp import LabApp

    flags = {name for names in LabApp.flags for name in (names if isinstance(names, tuple) else [names])}
    return word.lstrip("-") not in flags


def first_notebook(target: str | None) -> tuple[str, Path]:
    """With the target's full name. The notebooks are copied beside the case, or into a recording or scan."""
    if target and (folder := Path(target).expanduser().resolve()).is_dir():
        for phase in (phase for phase, holds in ((WATCH, is_recording), (SCAN, is_scan)) if holds(folder)):
            copy_missing(folder / "notebooks", phase.notebook)
            return str(folder), folder / "notebooks" / phase.notebook
    try:
        case = load(target)
    except CaseError:
        if target:
            raise
        raise CaseError("There is no case here. Name one, or make one with `leakbook init DIR`.") from None
    copy_missing(own_notebooks(case))
    return case.case.target, own_notebooks(case) / ROADMAP[0].notebook


def open_lab(target: str | None, options: Sequence[str]) -> NoReturn:
    """Becomes the server. It opens the case's own copies of the notebooks, since it saves as it goes."""
    target, notebook = first_notebook(target)
    folder = notebook.parent
    # First on Jupyter's path, it hides any `python3` kernel that the user has registered.
    kernels = built("kernels", KERNEL_COMMAND, write_kernel)
    env = {
        **os.environ,
        **kernel_variables(target),
        "JUPYTER_PATH": os.pathsep.join(filter(None, [str(kernels), os.environ.get("JUPYTER_PATH")])),
    }
    settings = [
        f"--ServerApp.root_dir={folder.parent}",
        f"--LabApp.default_url=/lab/tree/{folder.name}/{notebook.name}",
    ]
    if os.geteuid() == 0:  # as in most containers
        settings.append("--allow-root")
    os.execve(sys.executable, [sys.executable, "-P", "-m", "jupyterlab", *settings, *options], env)
