"""JupyterLab, on this interpreter's kernel and one case."""

from __future__ import annotations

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
from leakbook.render.phases import ROADMAP
from leakbook.workbook.kernel import KERNEL_COMMAND
from leakbook.workbook.notebooks import IN_A_WHEEL, SHIPPED, copy_missing, own_notebooks


def write_kernel(folder: Path) -> None:
    spec = {"argv": KERNEL_COMMAND, "display_name": "Python 3 (leakbook)", "language": "python"}
    (folder / "kernels" / "python3").mkdir(parents=True)
    (folder / "kernels" / "python3" / "kernel.json").write_text(json.dumps(spec))


def open_lab(target: str | None, options: Sequence[str]) -> NoReturn:
    """Becomes the server. Notebooks inside an installed package are copied out, to be edited."""
    try:
        case = load(target)
    except CaseError:
        if target:
            raise
        raise CaseError("There is no case here. Name one, or make one with `leakbook init DIR`.") from None
    own = own_notebooks(case)
    folder = own if IN_A_WHEEL or any(own.glob("*.ipynb")) else SHIPPED
    copy_missing(folder)
    # First on Jupyter's path, it hides any `python3` kernel that the user has registered.
    kernels = built("kernels", KERNEL_COMMAND, write_kernel)
    env = {
        **os.environ,
        **kernel_variables(case.case.target),
        "JUPYTER_PATH": os.pathsep.join(filter(None, [str(kernels), os.environ.get("JUPYTER_PATH")])),
    }
    settings = [
        f"--ServerApp.root_dir={folder.parent}",
        f"--LabApp.default_url=/lab/tree/{folder.name}/{ROADMAP[0].notebook}",
        *["--allow-root"] * (os.geteuid() == 0),  # as in most containers
    ]
    os.execve(sys.executable, [sys.executable, "-P", "-m", "jupyterlab", *settings, *options], env)
