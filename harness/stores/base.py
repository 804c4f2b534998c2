"""What every kind of store offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from harness.scenario.format import FaultKind, Survivors
from harness.steps.poller import Poller
from harness.steps.proxy import Proxy
from harness.steps.step import Step
from harness.stores.folders import Folders


class Store(ABC):
    faults: ClassVar[tuple[FaultKind, ...]]  # how its steps can fail
    power_cut_means: ClassVar[str]
    # A server has a clock of its own, can lose its data, is slow to restart, cannot be copied, and needs
    # no system-call filter.
    is_server: ClassVar[bool]
    proxy: Proxy | None = None

    def __init__(self, folders: Folders, poller: Poller, timeout_s: float) -> None:
        self.folders = folders

    @abstractmethod
    def renew(self, *, watched: bool) -> str:
        """Empty it for a new run, and give the target's `store`. Steps are seen only if it is `watched`."""

    @abstractmethod
    def wipe(self) -> None:
        """Lose all data under live handles."""

    @abstractmethod
    def sync(self) -> None:
        """Make all so far durable, and from now on keep track of what is not."""

    @abstractmethod
    def before(self, step: Step) -> None:
        """Call for every step after `sync`."""

    @abstractmethod
    def after(self, step: Step, *, failed: bool) -> None:
        """Call when the step is over."""

    @abstractmethod
    def power_cuts(self) -> Iterator[tuple[Survivors, int]]:
        """What could survive a cut now, each with a key that is equal for equal results."""

    @abstractmethod
    def cut_power(self, keep: Survivors) -> list[str]:
        """Call when the workers are dead. Gives notes on what was lost."""

    def unwritten(self) -> list[str]:
        """The files with data that a failed sync has left in the cache only."""
        return []

    def evict(self) -> None:  # noqa: B027
        """Drop that data."""

    def without_password(self, text: str) -> str:
        return text

    @abstractmethod
    def close(self) -> None: ...
