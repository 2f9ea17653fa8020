"""Whether a page from an earlier run of the report still holds."""

from leakbook.case.subject import Subject
from leakbook.environments import variants
from leakbook.environments.cache import digest
from leakbook.errors import LeakbookError
from leakbook.model.roadmap import Phase
from leakbook.render.pages import Entry
from leakbook.sampling.runner import workload_of
from leakbook.store.inputs import file_signature
from leakbook.store.monitoring import HISTORY_FILE
from leakbook.store.runs import still_holds
from leakbook.version import __version__


class Staleness:
    """A page rests on the case as it was declared, and on saved runs, which know the files that they read."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.variants = {name: self.identity(name) for name in subject.case.variants}

    def identity(self, name: str) -> object:
        try:
            return variants.identity(self.subject.case, self.subject.case.variant(name))
        except LeakbookError as error:  # it may be one that no page uses
            return str(error)

    def basis(self, phase: Phase) -> str:
        case, history = self.subject.case, file_signature(self.subject.home / HISTORY_FILE)
        if phase.name == "monitoring":
            return digest(history)
        ignored = None if phase.uses_fix else self.subject.fixed_variant
        return digest(
            __version__,
            workload_of(case),
            case.settings.model_dump(include={"accept", "budget"}),
            {name: each for name, each in self.variants.items() if name != ignored},
            case.settings.stress.model_dump() if phase.name in ("stress", "pull_request") else None,
        )

    def is_outdated(self, phase: Phase, entry: Entry) -> bool:
        if entry.outdated or entry.basis != self.basis(phase):
            return True
        return not all(still_holds(run.name, run.started) for run in entry.answer.runs)
