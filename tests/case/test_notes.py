"""Every line of a user's notes reaches a page, as it was written."""

import pytest
from markdown_it import MarkdownIt

from leakbook.case.notes import Notes
from leakbook.case.privacy import scrubbed
from leakbook.model.results import Finding
from leakbook.model.roadmap import phase_named
from leakbook.render.notes import Note
from leakbook.workbook.scaffold import NOTES

LISTENERS, SESSIONS = (
    Finding(f"shop.{name}", (), name, "", "", "", 1, {}) for name in ("listeners", "sessions")
)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Seen on two workers.\n---", "<p>Seen on two workers.</p>\n<hr />"),
        ("## Ask ops about the cron job", "<h3>Ask ops about the cron job</h3>"),
        ("The marker is `<!-- cut -->`.", "<code>&lt;!-- cut --&gt;</code>"),
        ("It emits <!-- first.\n\nKept.\n\nThen a --> b.", "first.</p>\n<p>Kept.</p>\n<p>Then a --&gt; b."),
        ("<!-- opens the page\n\nKept.\n\nThen a --> b.", "<p>Kept.</p>"),
        ("```\n<!-- cut -->\n## baseline\n```", "&lt;!-- cut --&gt;\n## baseline"),
        ("GET /home/feed is slow", "GET /home/feed is slow"),
    ],
)
def test_nothing_is_lost(text, shown):
    assert shown in scrubbed(str(Note(Notes(text).general()).html()))


def test_comments_stay_private():
    text = f"{NOTES}One <!-- secret --> two.\n<!--\n## fix\n\nsecret\n-->"
    assert (Notes(text).general(), Notes(text).of_phase(phase_named("fix"))) == ("One  two.", "")


def test_a_heading_of_any_level_ends_a_decision_and_can_start_one():
    notes = Notes("## shop.listeners\nRemove it.\n### Later\nTidy.\n### `sessions`\nExpire them.")
    assert (notes.decision(LISTENERS), notes.decision(SESSIONS)) == ("Remove it.", "Expire them.")
    assert "### Later\nTidy." in notes.general()


def test_a_phase_keeps_its_subheadings_and_rules():
    notes = Notes("baseline\n---\nIt doubled.\n---\n### Hosts\nTwo.\n## Other\nRest.")
    assert notes.of_phase(phase_named("baseline")) == "It doubled.\n---\n\n### Hosts\nTwo."
    assert notes.general() == "### Other\nRest."


def test_github_shows_a_note_as_the_page_does():
    note = Note(
        "**Call** `a<b>` in __init__ <img src=x>\n---\n- [PR](http://127.0.0.1/a_b?c=1)\n\n```\n<a_b>\n```"
    )
    assert MarkdownIt().render(note.markdown()) in note.html()
    assert "<img" not in MarkdownIt().render(Note("![](http://127.0.0.1/pixel.png)").markdown())
