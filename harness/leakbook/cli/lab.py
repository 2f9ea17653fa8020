import click


@click.command("lab", context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[TARGET] [JUPYTER OPTIONS]")
def command(arguments: tuple[str, ...]) -> None:
    """Open JupyterLab on the notebooks, set to a case.

    Other options, such as --no-browser or --port=9000, go to JupyterLab.
    """
    from leakbook.workbook.lab import open_lab, split_arguments

    open_lab(*split_arguments(arguments))
