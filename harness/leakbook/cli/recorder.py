from pathlib import Path

import click

from leakbook.errors import CaseError

HEADING = "The recorder of leakbook"


@click.command("recorder")
@click.argument("file", type=Path, default="leakbook_recorder.py")
def command(file: Path) -> None:
    """Write the recorder as one file with no dependencies.

    FILE ends in .py for Python, or in .cjs for Node.js. Default: leakbook_recorder.py.
    """
    from leakbook.runtimes.recorders import node_recorder, python_recorder

    if file.suffix not in (".py", ".cjs"):
        raise CaseError(f"{file} must end in .py for Python, or in .cjs for Node.js.")
    if file.exists() and HEADING.encode() not in file.read_bytes()[:100]:
        raise CaseError(f"{file} exists, and is no recorder. Choose another name.")
    file.write_text(python_recorder() if file.suffix == ".py" else node_recorder(), "utf-8")
    start = f"python {file} COMMAND" if file.suffix == ".py" else f"node --require {file.absolute()} SCRIPT"
    click.echo(f"Wrote {file}. Import it first thing, or start your program with: {start}")
    click.echo("Then `kill -URG PID` records five minutes into ./leakbook-recording, for `leakbook report`.")
