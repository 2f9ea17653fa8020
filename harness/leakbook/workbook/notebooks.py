"""Where the notebooks are. A case's own copies win over those that come with leakbook."""

from pathlib import Path

import nbformat
from nbformat import NotebookNode

from leakbook.case.subject import Subject
from leakbook.errors import LeakbookError

PACKAGE = Path(__file__).parent.parent
IN_A_WHEEL = (PACKAGE / "notebooks").is_dir()
SHIPPED = PACKAGE / "notebooks" if IN_A_WHEEL else PACKAGE.parent.parent / "notebooks"


class NotebookError(LeakbookError):
    """A notebook cannot be read, a cell raised, or its kernel died."""


def own_notebooks(subject: Subject) -> Path:
    return subject.home / "notebooks"


def notebook_for(subject: Subject, name: str) -> Path:
    own = own_notebooks(subject) / name
    return own if own.is_file() else SHIPPED / name


def read_notebook(path: Path) -> NotebookNode:
    try:
        notebook: NotebookNode = nbformat.read(path, as_version=4)  # type: ignore[no-untyped-call]
    except (ValueError, nbformat.ValidationError) as error:
        raise NotebookError(f"{path} is not a notebook: {error}. Mend it, or delete it.") from None
    return notebook


def shipped_cells(name: str) -> set[str]:
    """Their sources. Any other cell in a notebook of that name is the user's."""
    return {cell.source for cell in read_notebook(SHIPPED / name).cells}


def edited_parameters(path: Path) -> str:
    """The source of the cell tagged `parameters`, unless it is as it was shipped."""
    cells = (cell for cell in read_notebook(path).cells if "parameters" in cell.metadata.get("tags", ()))
    return "\n".join(cell.source for cell in cells if cell.source not in shipped_cells(path.name))


def copy_missing(folder: Path, pattern: str = "*.ipynb") -> list[str]:
    """The names of those copied. Outputs stay behind: they would be another case's."""
    folder.mkdir(parents=True, exist_ok=True)
    missing = [each.name for each in sorted(SHIPPED.glob(pattern)) if not (folder / each.name).exists()]
    for name in missing:
        notebook = read_notebook(SHIPPED / name)
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.update(outputs=[], execution_count=None)
        nbformat.write(notebook, folder / name)  # type: ignore[no-untyped-call]
    return missing
