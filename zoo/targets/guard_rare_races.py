"""Races that a search misses if it reuses a process, prunes too much or ignores its bound."""

import fcntl
import logging
import os
import time
from contextlib import AbstractContextManager
from pathlib import Path

from amounts import check_amount
from counters import WIDTH, FlockCounter, LockBesideTheStore, digits
from disk import held

READ_BYTES = 1 << 20


class FirstCallByEnviron(FlockCounter):
    def is_first_call(self) -> bool:
        is_first = "BUDGET_USED" not in os.environ
        os.environ["BUDGET_USED"] = "yes"
        return is_first

    def locked(self) -> AbstractContextManager[object]:
        return held(self.descriptor, fcntl.LOCK_SH if self.is_first_call() else fcntl.LOCK_EX)


class FirstCallByLibrary(FirstCallByEnviron):
    def is_first_call(self) -> bool:
        logger = logging.getLogger("spending")
        is_first = logger.level == logging.NOTSET
        logger.setLevel(logging.INFO)
        return is_first


class ClosesItsLockTooEarly(LockBesideTheStore):
    def load(self) -> int:
        """A byte at a time, so that a random schedule seldom switches just after the last read."""
        return int(b"".join(os.pread(self.descriptor, 1, at) for at in range(WIDTH)))

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        with self.locked():
            spent = self.load() + amount
        if spent <= self.cap:
            self.save(spent)
        return spent <= self.cap


class LooksLikeARetry:
    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.log = os.open(Path(store, "log"), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)

    def add(self, amount: int) -> bool:
        if fits := self.exposure() + amount <= self.cap:
            os.write(self.log, b"%d\n" % amount)
        return fits

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        self.add(0)  # to learn early whether the store works
        time.sleep(0.001)
        return self.add(amount)

    def exposure(self) -> int:
        return sum(map(int, os.pread(self.log, READ_BYTES, 0).split()))


class NeedsThreePreemptions(FlockCounter):
    """Each call signs a list twice, and reads it. To see A B A B, A has to stop twice and B once."""

    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.callers = os.open(Path(store, "callers"), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)

    def is_overloaded(self, pids: list[int]) -> bool:
        return [pid == os.getpid() for pid in pids[-4:]] == [True, False, True, False]

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        for _ in range(2):
            os.write(self.callers, digits(os.getpid()))
        text = os.pread(self.callers, READ_BYTES, 0)
        if not self.is_overloaded([int(text[at : at + WIDTH]) for at in range(0, len(text), WIDTH)]):
            return super().reserve(op, amount)
        with self.locked():
            self.save(self.load() + amount)
        return True


class NeedsThreePreemptionsAfterAKill(NeedsThreePreemptions):
    def is_overloaded(self, pids: list[int]) -> bool:
        return super().is_overloaded(pids) and not all(os.path.exists(f"/proc/{pid}") for pid in set(pids))
