"""The Python API for a program under its own traffic: watch one, or open a recording."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from leakbook.case.launch import CASE_VARIABLE, shell_folder
from leakbook.errors import CaseError, StoreError, TargetError
from leakbook.sampling import watching
from leakbook.store.recordings import copy_recording, recording_files
from leakbook.views.watch import WatchView
from leakbook.workloads.live import LiveProgram, RunningProgram, StartedProgram

REDRAW_SECONDS = 2.0
SHORTEST_RUN_SECONDS = 5.0
"""A command that fails sooner did not get to run."""


@contextmanager
def program_of(
    target: int | Sequence[str], out: Path | None, *, snapshots: bool = False, output_to_stderr: bool = False
) -> Iterator[LiveProgram]:
    """Whatever happens, the program is left, and what was recorded is kept in `out`."""
    if snapshots and not out:
        raise CaseError("Snapshots are kept with the recording, so give its folder with --out.")
    if out:
        try:
            out.mkdir(0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=out).close()
        except OSError as error:
            raise StoreError(
                f"{out} cannot be written to: {error.strerror}. Choose another with --out."
            ) from None
    with tempfile.TemporaryDirectory(prefix="leakbook-watch-", ignore_cleanup_errors=True) as scratch:
        folder, program = Path(scratch), None
        try:
            yield (
                program := (
                    RunningProgram(target, folder, snapshots=snapshots)
                    if isinstance(target, int)
                    else StartedProgram(
                        target, folder, snapshots=snapshots, output_to_stderr=output_to_stderr
                    )
                )
            )
        finally:
            try:
                if out:
                    copy_recording(folder, out)
            finally:
                if program:
                    program.leave()
        if out and snapshots:
            keep_snapshots(folder, out)


def keep_snapshots(folder: Path, out: Path) -> None:
    """As graphs, since V8's own files hold every string."""
    from leakbook.heaps import read_heaps

    for file in sorted(folder.glob("*.heapsnapshot")):
        next(read_heaps([file])).save(out / file.with_suffix(".npz").name)


def watch_program(
    program: LiveProgram, max_seconds: float | None, show: Callable[[WatchView], None], stop: Event
) -> WatchView:
    watched = watching.watch(program, max_seconds, lambda so_far: show(WatchView(so_far)), stop)
    remarks = [f"{each} It was followed by its RSS alone." for each in program.refusals.values()]
    if isinstance(program, StartedProgram) and not program.was_signalled:
        remarks += ending_of(program.child.poll(), watched.seconds)
    return WatchView(watched, [*remarks, *watched.remarks])


def ending_of(status: int | None, seconds: float) -> list[str]:
    if status is None:
        return []
    how = f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
    if status and seconds < SHORTEST_RUN_SECONDS:
        raise TargetError(f"The command {how} before it could be watched. Check that it runs by itself.")
    return [f"The command {how} after {seconds:.0f} s."]


def watch(
    target: int | Sequence[str], *, max_seconds: float | None = None, out: str | Path | None = None
) -> WatchView:
    """Watches a process, by its PID, or a command, as a list of words. A notebook shows a live chart.

    Interrupt it to get the verdict so far. `out` is a folder for the recording.
    """
    if isinstance(target, str):
        raise CaseError(
            "watch takes a PID, or a command as a list of words, such as ['python', 'worker.py']."
        )
    with program_of(target, Path(out) if out else None) as program, live_chart() as show:
        return watch_program(program, max_seconds, show, Event())


@contextmanager
def live_chart() -> Iterator[Callable[[WatchView], None]]:
    """Nothing outside a Jupyter kernel."""
    if not hasattr("IPython" in sys.modules and sys.modules["IPython"].get_ipython(), "kernel"):
        yield lambda _: None
        return
    from IPython.display import DisplayHandle

    from leakbook.render.charts import Chart

    line, picture = DisplayHandle(), DisplayHandle()  # type: ignore[no-untyped-call]
    drawn = 0.0

    def show(view: WatchView) -> None:
        nonlocal drawn
        line.update({"text/plain": view.status()}, raw=True)  # type: ignore[no-untyped-call]
        if time.monotonic() - drawn >= REDRAW_SECONDS and isinstance(chart := view.plot(), Chart):
            picture.update(
                {"image/png": chart.encoded("png")}, metadata={"image/png": {"width": 700}}, raw=True
            )  # type: ignore[no-untyped-call]
            drawn = time.monotonic()

    for each in (line, picture):
        each.display({"text/plain": ""}, raw=True)  # type: ignore[no-untyped-call]
    try:
        yield show
    finally:
        for each in (line, picture):
            each.update({"text/plain": ""}, raw=True)  # type: ignore[no-untyped-call]


def open_recording(path: str | Path | None = None) -> WatchView:
    """A folder that `watch --out` or the recorder wrote. By default, the one that `leakbook lab` opened."""
    if not (path := path or os.environ.get(CASE_VARIABLE)):
        raise CaseError("No recording is set. Give its folder, or the PID of a process to watch.")
    folder = Path(path).expanduser()
    folder = folder if folder.exists() else shell_folder() / folder
    if not recording_files(folder):
        raise CaseError(
            f"{path} has no recording. Make one with `leakbook watch PID --out DIR`, "
            "or send SIGURG to a process that has the recorder."
        )
    watched = watching.Recording(folder).judge()
    return WatchView(watched, watched.remarks)
