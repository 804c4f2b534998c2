"""What a store does: it loads, and it saves atomically and durably. It knows no rules."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from budget.errors import LedgerError, LedgerNotFound, LockTimeout, UnknownFormat
from budget.records import AuditEntry, Call, Change, View, Wallet

FORMAT_VERSION = 1
LATER_TURNS = 100  # how many a view shows after a turn whose time is in the future
APPLICATION_ID = int.from_bytes(b"BDGT")
_EAGER_TRIES = range(20, 500)  # beyond these, one holder is taking long and haste is no use


class Settings(NamedTuple):
    name: str
    timeout_s: float
    accept_data_loss: bool


class Scan(NamedTuple):
    wallet: Wallet
    audit: Sequence[AuditEntry]
    calls: Iterable[Call]  # in no order; good until `release`


class Store(ABC):
    """One connection to one budget, used by one thread at a time and disconnected after any error."""

    driver_errors: tuple[type[Exception], ...]

    def __init__(self, place: str, settings: Settings) -> None:
        self.place = place  # for messages, so without a password
        self.settings = settings

    @abstractmethod
    def create(self, wallet: Wallet) -> None:
        """Store the wallet durably, unless one of this name is there."""

    @abstractmethod
    def load(self, ops: Sequence[str], evidence: Sequence[str], *, to_write: bool) -> View:
        """Connect if need be and begin a step, which `save` or `release` ends."""

    @abstractmethod
    def save(self, view: View, change: Change, before_commit: Callable[[], None]) -> bool:
        """Write the change. False: the view had gone stale, and nothing was written."""

    @abstractmethod
    def scan(self, states: Sequence[str]) -> Scan:
        """Connect if need be and begin reading the calls in these states; all states, at one moment."""

    @abstractmethod
    def release(self) -> None:
        """End a step that writes nothing."""

    @abstractmethod
    def disconnect(self) -> None:
        """Close the connection, if any, and so abandon any step."""

    @abstractmethod
    def explain(self, error: Exception) -> LedgerError:
        """Our error for one of `driver_errors`."""

    def __str__(self) -> str:
        return f"ledger {self.settings.name!r} at {self.place}"

    def not_found(self) -> LedgerNotFound:
        return LedgerNotFound(f"there is no {self}: it was never created, or the store has lost it")

    def calls_lost(self) -> LedgerNotFound:
        return LedgerNotFound(f"the {self} has lost its calls: restore it from a backup")

    def timed_out(self) -> LockTimeout:
        return LockTimeout(f"the {self} stayed busy for {self.settings.timeout_s:g} s")

    def wait_for(self, succeeds: Callable[[], bool]) -> None:
        """Try again, after a pause, until the timeout."""
        patience, tries = Patience(self.settings.timeout_s), 0
        while patience(tries):
            if succeeds():
                return
            tries += 1
        raise self.timed_out()

    def require_format(self, version: int) -> None:
        if version != FORMAT_VERSION:
            raise UnknownFormat(
                f"the {self} has format {version} and this release reads {FORMAT_VERSION}: "
                "upgrade budget-harness"
            )


class Patience:
    """Pauses between tries, and says whether to try again. It also serves as SQLite's busy handler, whose own
    backs off to 100 ms and so starves whoever has waited longest."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._deadline = 0.0

    def __call__(self, earlier_tries: int) -> bool:
        if earlier_tries == 0:
            self._deadline = time.monotonic() + self._timeout_s
        elif time.monotonic() >= self._deadline:
            return False
        pause_briefly(earlier_tries)
        return True


def pause_briefly(earlier_tries: int = 0) -> None:
    """Sleep up to 2 ms, and less after many tries, so that whoever has waited long is likelier to win."""
    jitter = time.monotonic_ns() % 1999 / 1999
    longest_s = 0.0004 if earlier_tries in _EAGER_TRIES else 0.002
    time.sleep(longest_s * (0.05 + 0.95 * jitter))
