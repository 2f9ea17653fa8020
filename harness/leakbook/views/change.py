"""What was measured: one step, and the change from the suspect to its fix."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from leakbook.case.steps import Step
from leakbook.case.subject import Subject
from leakbook.model.difference import Difference, FileDiff
from leakbook.model.run import Run
from leakbook.render.blocks import Block, Code, Group, Paragraph, Table, View
from leakbook.render.findings import site_of
from leakbook.render.inline import code, counted, listed, marked, plain
from leakbook.views.versions import differing_packages

MOST_DIFF_LINES, MOST_DIFF_CHARACTERS = 150, 10_000
"""About three screens. A reviewer reads more than that in the pull request's own tab of files."""
MOST_FILES = 15
SHOWN_HASH = 8
STEP_SENTENCES = {
    "call": "One step is one call of {}.",
    "test": "One step is one run of the test {}, with its fixtures.",
    "request": "One step is one request, {}.",
    "load": "One step is one of the requests that {} sends.",
    "traffic": "One step is the requests that one call of {} sends.",
    "openapi": "One step is one request, to each route of {} in turn.",
    "command": "There are no steps: the whole command {} was measured, run after run.",
}


def step_sentence(step: Step) -> str:
    sentence, words = STEP_SENTENCES[step.kind].format(code(step.name)), plain(step.description)
    if not words:
        return sentence
    return f"{sentence.removesuffix('.')}: “{words if words.count('`') % 2 else marked(words)}”"


def upgrade(before: Run, after: Run) -> str:
    """Which releases the fix is, where it is other releases."""
    now, was = differing_packages(after, [before]), differing_packages(before, [after])
    if before.provenance.runtime != after.provenance.runtime and before.provenance.runtime:
        now, was = [*now, after.provenance.runtime], [*was, before.provenance.runtime]
    in_place = f" in place of {listed(map(code, was))}" if was else ""
    return f"The fix uses {listed(map(code, now))}{in_place}." if any(now) else ""


@dataclass(frozen=True, repr=False)
class ChangeView(View):
    case: Subject
    before: Run
    after: Run
    difference: Difference

    def blocks(self) -> Iterable[Block]:
        difference = self.difference
        remarks = [self.refs(), upgrade(self.before, self.after), *self.other_settings()]
        yield Paragraph(" ".join(filter(None, remarks)))
        yield self.files(difference.between_refs)
        for variant, files in difference.patches.items():
            patch = Path(self.case.variant(variant).patch or "").name
            yield Group(Paragraph(f"Variant {code(variant)} has {code(patch)} applied."), self.files(files))

    def refs(self) -> str:
        difference, before, after = self.difference, self.before.variant, self.after.variant
        if difference.commits.get(before) == difference.commits.get(after):
            return ""
        text = f"Variant {code(before)} is {self.source(before)}, and {code(after)} is {self.source(after)}."
        if difference.shared:
            text += f" Both ran today's {listed(map(code, difference.shared))}."
        if difference.behind:
            text += f" The fix lacks {counted(difference.behind, 'commit')} of {code(before)}"
            text += ", which the diff shows as undone."
        return text

    def source(self, name: str) -> str:
        variant, commit = self.case.variant(name), self.difference.commits.get(name)
        if not (commit and variant.ref):
            return "the code as it stands" if variant.requirements else "the working tree"
        short = code(commit[:SHOWN_HASH])
        return f"commit {short}" if commit.startswith(variant.ref) else f"{code(variant.ref)} at {short}"

    def other_settings(self) -> Iterable[str]:
        was, now = (self.case.variant(run.variant) for run in (self.before, self.after))
        names = sorted(name for name in was.env | now.env if was.env.get(name) != now.env.get(name))
        if names:  # by name alone, since a value may be a secret
            yield f"The variants differ in {listed(map(code, names))}, in their environment."
        if was.build != now.build:
            yield f"Each variant has its own {code('build')}."

    def files(self, files: Sequence[FileDiff]) -> Block:
        """Whole files for as long as they fit, starting with those that a finding names. Then the rest."""
        sites = [site.file for each in self.before.result.findings if (site := site_of(each))]
        text, rows = "", []
        for file in sorted(files, key=lambda file: (not file.name.endswith(tuple(sites)), not file.hunks)):
            longer = f"{text}--- a/{file.name}\n+++ b/{file.name}\n{file.hunks}"
            if file.hunks and longer.count("\n") <= MOST_DIFF_LINES and len(longer) <= MOST_DIFF_CHARACTERS:
                text = longer
            else:
                why = "not imported" if file.hunks is None else "too long" if file.hunks else "no text"
                rows.append([code(file.name), f"+{file.added:,}", f"-{file.removed:,}", why])
        heading = "Also changed" if text else "Changed"
        stat = Table([heading, "Lines added", "Removed", "Why it is not shown"], rows, MOST_FILES)
        return Group(Code(text, "diff"), stat) if text else stat
