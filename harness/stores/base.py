"""What every kind of store offers."""

from collections.abc import Iterator
from typing import ClassVar, Protocol

from harness.scenario.format import FaultKind, Survivors
from harness.steps.poller import Poller
from harness.steps.proxy import Proxy
from harness.steps.step import Step
from harness.stores.folders import Folders


class Unsynced(Protocol):
    """Follows a store's steps, to know what of it a power cut could take."""

    def record(self, step: Step, *, failed: bool = False) -> None:
        """Call when a step is over."""

    def power_cuts(self) -> Iterator[tuple[Survivors, int]]:
        """What could survive a cut now, each with a key that is equal for equal results."""

    def cut_power(self, keep: Survivors) -> list[str]:
        """Call when the workers are dead. Gives notes on what was lost."""

    def unwritten(self) -> list[str]:
        """The files with data that a failed sync has left in the cache only."""
        return []

    def evict(self) -> None:
        """Drop that data."""
        return

    def close(self) -> None:
        return


class Store(Protocol):
    faults: ClassVar[tuple[FaultKind, ...]]  # how its steps can fail
    power_cut_means: ClassVar[str]
    # A server has a clock of its own, can lose its data, is slow to restart, cannot be copied, and needs
    # no system-call filter.
    is_server: ClassVar[bool]
    proxy: Proxy | None = None
    password: str = ""

    def __init__(self, folders: Folders, poller: Poller, timeout_s: float) -> None: ...

    def renew(self, *, watched: bool) -> str:
        """Empty it for a new run, and give the target's `store`. Steps are seen only if it is `watched`."""

    def wipe(self) -> None:
        """Lose all data under live handles."""

    def sync(self) -> Unsynced:
        """Make all so far durable."""

    def close(self) -> None:
        return
