"""What a result's rate amounts to."""

from leakbook.model.results import Result


def leaks_memory(result: Result) -> bool:
    """As opposed to descriptors or threads alone."""
    return result.verdict == "leak" and result.interval[0] > 0
