"""Everything leakbook raises on purpose. A message names the cause and the remedy."""


class LeakbookError(Exception):
    """The root: the command prints the message and exits with status 2."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of leakbook's own frames."""
        return [f"{type(self).__name__}: {self}"]


class CaseError(LeakbookError):
    """The case file, the target or an option cannot be used as given."""


class SetupError(LeakbookError):
    """A variant's environment, patch or checkout could not be prepared."""


class TargetError(LeakbookError):
    """The measured program raised, crashed or exited."""

    samples: dict[str, list[float]] | None = None
    """What was measured until then."""


class LimitReached(LeakbookError):
    """The measured program had to be stopped in mid-step, at the time or memory limit."""

    def __init__(self, message: str, option: str = "--max-seconds") -> None:
        super().__init__(message)
        self.option = option

    @property
    def is_memory(self) -> bool:
        return self.option == "--max-memory"


class StoreError(LeakbookError):
    """Something saved cannot be read or written."""
