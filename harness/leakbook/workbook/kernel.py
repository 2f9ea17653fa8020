"""One kernel, in this interpreter, that papermill runs every notebook of a report in."""

import ast
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager
from jupyter_core.utils import run_sync

from leakbook.case.launch import REPORT_VARIABLE, ReportContext
from leakbook.errors import LeakbookError
from leakbook.process.supervisor import socket_folder
from leakbook.workbook.notebooks import NotebookError, read_notebook

if TYPE_CHECKING:
    from nbformat import NotebookNode

KERNEL_COMMAND = [
    *(sys.executable, "-P", "-m", "ipykernel_launcher", "-f", "{connection_file}"),
    # Modules beside the notebook come last, so that none can hide a library from leakbook.
    "--InteractiveShellApp.exec_lines=__import__('sys').path.append('')",
]
PRIVATE_OPTIONS = [
    "--HistoryManager.enabled=False",
    "--InteractiveShellApp.exec_lines=import leakbook.investigation, leakbook.render.charts",
]
ENTER = "import os; os.chdir({folder!r}); os.environ.update({variables!r}); get_ipython().reset()"
OPTIONS_AS_JSON = "import json; options = json.dumps(dict(globals().get('options') or ()), default=str)"
START_SECONDS = 120
ENGINE = "leakbook"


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
    """Runs one notebook after another, since a kernel takes seconds to start and import."""

    def __init__(self, manager: KernelManager, client: Any) -> None:
        self.manager, self.client = manager, client
        self.used = False

    def enter(self, path: Path, variables: Mapping[str, str]) -> None:
        """An empty namespace in the notebook's folder, as JupyterLab would give it."""
        if not self.used:
            run_sync(self.client.wait_for_ready)(START_SECONDS)
        self.used = True
        script = ENTER.format(folder=str(path.parent), variables=variables)
        run_sync(self.client.execute_interactive)(script, silent=True)

    def saved_options(self, path: Path, parameters: str) -> dict[str, Any]:
        """What a notebook's parameters cell sets `options` to."""
        self.enter(path, {})
        script = f"{parameters}\n{OPTIONS_AS_JSON}"
        reply = run_sync(self.client.execute_interactive)(
            script, user_expressions={"options": "options"}, output_hook=lambda _: None, stop_on_error=False
        )["content"]
        if reply["status"] != "ok":
            raise NotebookError(f"The parameters of {path.name} failed. {reply['ename']}: {reply['evalue']}")
        return dict(json.loads(ast.literal_eval(reply["user_expressions"]["options"]["data"]["text/plain"])))

    def execute(self, path: Path, parameters: Mapping[str, object], context: ReportContext) -> NotebookNode:
        """papermill is given no paths, since it reads braces in them as fields."""
        import papermill  # type: ignore[import-untyped]
        from nbclient.exceptions import DeadKernelError
        from papermill.engines import papermill_engines  # type: ignore[import-untyped]

        source = read_notebook(path)
        papermill_engines.register(ENGINE, self.engine())
        self.enter(path, {REPORT_VARIABLE: json.dumps(asdict(context))})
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
