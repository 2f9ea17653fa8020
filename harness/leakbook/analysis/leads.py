"""An unconfirmed finding. Two snapshots show what grew; only the whole run shows what goes on."""

from dataclasses import dataclass

from leakbook.model.bounds import Bound, EvictionHint
from leakbook.model.contracts import Watch
from leakbook.model.results import Finding, Stack
from leakbook.model.samples import HOLDER


@dataclass(frozen=True)
class Lead:
    finding: Finding
    watch: Watch | None = None
    link: tuple[str, Stack] | None = None
    """A variable or attribute whose assignment is the storing line, and the code to look for it in."""
    resource: str | None = None
    only_hidden: bool = False
    is_chain: bool = False
    inner: tuple[Lead, ...] = ()
    """What grows inside its entries. Its own rates include these."""

    count: int = 0
    """How many objects or entries the rates rest on, in so many `steps` and `seconds`."""
    steps: int = 1
    seconds: float = 0.0
    population: int = 0
    """For a chain, how many objects of the kept type the whole heap has."""
    found_at: int = 0
    """The step from which its length is followed."""
    table_share: float = 0.0
    """Of its bytes, those in the container's own table. Removing entries frees them for reuse, unseen."""
    sockets: tuple[str, float] | None = None
    """The type of those that it keeps, and how many a step."""
    is_repeated: bool = False
    """Two long comparisons in a row showed it. That stands in for a length, where it has none."""

    entries: int | None = None
    watched_share: float = 1.0
    """Of its containers, the share that `entries` covers."""
    gained: float = 0.0
    """The entries that it is known to have gained."""
    stack: Stack = ()
    """Of the store, if that was seen."""
    bound: Bound | None = None
    hints: tuple[EvictionHint, ...] = ()
    is_backlog: bool = False
    """It shrinks while no step runs."""

    @property
    def name(self) -> str:
        """What the probe knows it by."""
        return self.finding.fingerprint

    @property
    def column(self) -> str:
        """The series that follows it, if the samples have one of that name."""
        return self.resource or HOLDER + self.name

    @property
    def is_traceable(self) -> bool:
        """Its stores can be watched for."""
        return self.watch is not None and not self.watch.links and not self.resource

    def with_inner(self) -> tuple[Lead, ...]:
        return (self, *self.inner)
