"""One kernel, in this interpreter, that papermill runs every notebook of a report in."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager
from jupyter_core.utils import run_sync

from leakbook.errors import LeakbookError
from leakbook.process.supervisor import socket_folder

if TYPE_CHECKING:
    from nbformat import NotebookNode

KERNEL_COMMAND = [sys.executable, "-P", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
PRIVATE_OPTIONS = [
    "--InteractiveShellApp.ignore_cwd=True",
    "--HistoryManager.enabled=False",
    "--InteractiveShellApp.exec_lines=import leakbook.investigation, leakbook.render.charts",
]
START_SECONDS = 120
ENGINE = "leakbook"


class NotebookError(LeakbookError):
    """A cell raised, or its kernel died."""


class OurPython(KernelSpecManager):
    """A registered `python3` kernel may belong to any environment."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        return KernelSpec(argv=KERNEL_COMMAND + PRIVATE_OPTIONS, language="python")


@contextmanager
def started_kernel(env: Mapping[str, str]) -> Iterator[Kernel]:
    """Returns at once, so that the kernel starts while the runs are measured."""
    with socket_folder() as folder:
        manager = KernelManager(
            kernel_spec_manager=OurPython(),
            client_class="jupyter_client.asynchronous.AsyncKernelClient",
            transport="ipc",
            ip=f"{folder}/socket",
            connection_file=f"{folder}/kernel.json",
        )
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        manager.start_kernel(env={**os.environ, **env, "IPYTHONDIR": folder}, **quiet)
        client = manager.client()
        try:
            client.start_channels(hb=False)
            yield Kernel(manager, client)
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


class Kernel:
    def __init__(self, manager: KernelManager, client: Any) -> None:
        self.manager, self.client = manager, client
        self.used = False

    def execute(self, path: Path, parameters: Mapping[str, object]) -> NotebookNode:
        """In an empty namespace. papermill is given no paths, since it reads braces in them as fields."""
        import nbformat
        import papermill  # type: ignore[import-untyped]
        from nbclient.exceptions import DeadKernelError
        from papermill.engines import papermill_engines  # type: ignore[import-untyped]

        try:
            source = nbformat.read(path, as_version=4)  # type: ignore[no-untyped-call]
        except (ValueError, nbformat.ValidationError) as error:
            raise NotebookError(f"{path} is not a notebook: {error}. Mend it, or delete it.") from None
        papermill_engines.register(ENGINE, self.engine())
        if not self.used:
            run_sync(self.client.wait_for_ready)(START_SECONDS)
        self.used = True
        run_sync(self.client.execute_interactive)("get_ipython().reset()", silent=True)
        try:
            executed: NotebookNode = papermill.execute_notebook(
                source,
                None,
                dict(parameters),
                ENGINE,
                kernel_name="python3",
                language="python",
                progress_bar=False,
            )
        except papermill.PapermillExecutionError as error:
            raise NotebookError(f"{path.name} failed. {cause_of(error)}") from None
        except DeadKernelError:
            raise NotebookError(
                f"The kernel died in {path.name}. Run it in `leakbook lab` to see where."
            ) from None
        return executed

    def engine(self) -> type:
        """papermill's own would connect anew for each notebook, and never disconnect."""
        from papermill.clientwrap import PapermillNotebookClient  # type: ignore[import-untyped]
        from papermill.engines import Engine

        def execute(notebook_manager: Any, kernel_name: str, **_: object) -> None:
            runner = PapermillNotebookClient(notebook_manager, km=self.manager, kernel_name=kernel_name)
            runner.kc = self.client
            runner.execute()

        return type("SharedKernel", (Engine,), {"execute_managed_notebook": staticmethod(execute)})


def cause_of(error: Any) -> str:
    from nbconvert.filters import strip_ansi

    ours = {kind.__name__ for kind in LeakbookError.__subclasses__()}
    return str(error.evalue if error.ename in ours else strip_ansi("\n".join(["", *error.traceback])))  # type: ignore[no-untyped-call]
