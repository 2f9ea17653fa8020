"""What a page ends with: the user's notes, and the command that writes it again."""

from collections.abc import Sequence

from leakbook.case.privacy import is_nearby
from leakbook.case.subject import Subject
from leakbook.render.blocks import NOTHING, Block, Code, Group, Heading, Paragraph
from leakbook.render.inline import code
from leakbook.render.notes import Note


def closing(case: Subject, notes: str, arguments: Sequence[str]) -> Block:
    path, _ = case.target_path
    place = (
        "" if is_nearby(path) else f"Run these pages' commands in the folder that holds {code(path.name)}."
    )
    return Group(
        Group(Heading("Notes", 2), Note(notes)) if notes else NOTHING,
        Heading("Reproduce", 2),
        Code(case.command("report", *arguments)),
        Paragraph(place),
    )
