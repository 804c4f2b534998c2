"""File guards whose locking has one hole."""

import fcntl
import mmap
import os
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime, timedelta
from typing import IO

from amounts import check_amount
from disk import flocked
from guards import FlockRename, LockfCounter, RetryLoop, attempts

LOCK = threading.Lock()


class ModuleLock(FlockRename):
    def locked(self) -> AbstractContextManager[object]:
        return LOCK


class SharedLock(FlockRename):
    def locked(self) -> AbstractContextManager[object]:
        return flocked(self.lock_file, fcntl.LOCK_SH)


class CheckThenRecord(FlockRename):
    def reserve(self, op: str, amount: int) -> bool:
        self.check(amount)
        if self.exposure() + amount > self.cap:
            return False
        self.record(op, amount)
        return True


class ReleaseSkipsTheLock(FlockRename):
    def release(self, op: str) -> None:
        self.save(self.load() | {op: 0})


class RemovesItsFlockFile(FlockRename):
    @contextmanager
    def locked(self) -> Iterator[None]:
        with flocked(self.lock_file):
            yield
        self.lock_file.unlink(missing_ok=True)


class FirstOpenResets(FlockRename):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        if not self.file.exists():
            self.save({})


class CloseDropsTheLockf(LockfCounter):
    def exposure(self) -> int:
        return int(self.file.read_text())


class GoesOnAfterALockTimeout(RetryLoop):
    def acquire(self, file: IO[str]) -> None:
        with suppress(TimeoutError):
            super().acquire(file)


class LeavesItsLockFile(FlockRename):
    @contextmanager
    def locked(self) -> Iterator[None]:
        for _ in attempts():
            try:
                self.lock_file.touch(exist_ok=False)
                break
            except FileExistsError:
                self.found_it_locked()
        try:
            yield
        finally:
            self.lock_file.unlink(missing_ok=True)

    def found_it_locked(self) -> None:
        pass


class StealsAStaleLock(LeavesItsLockFile):
    STALE_S = 1
    recovery_s = 2

    def found_it_locked(self) -> None:
        with suppress(FileNotFoundError):
            if time.time() - self.lock_file.stat().st_mtime > self.STALE_S:
                self.lock_file.unlink()


class SharedMemory(LockfCounter):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.memory = mmap.mmap(self.descriptor, self.WIDTH)

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        spent = int(self.memory[:]) + amount
        if spent <= self.cap:
            self.memory[:] = str(spent).zfill(self.WIDTH).encode()
            self.memory.flush()
        return spent <= self.cap


class BreaksADeadOwnersLock(FlockRename):
    @contextmanager
    def locked(self) -> Iterator[None]:
        for _ in attempts():
            with suppress(FileExistsError):
                self.lock_file.symlink_to(str(os.getpid()))
                break
            with suppress(FileNotFoundError):
                if not os.path.exists(f"/proc/{os.readlink(self.lock_file)}"):
                    self.lock_file.unlink()  # by now it may be another survivor's
        try:
            yield
        finally:
            self.lock_file.unlink(missing_ok=True)


class TidiesUpWhenItOpens(FlockRename):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        if holds := self.load():
            self.save({op: amount for op, amount in holds.items() if amount})


class GoesOnAfterACalendarTimeout(RetryLoop):
    def acquire(self, file: IO[str]) -> None:
        deadline = datetime.now() + timedelta(seconds=1)
        while datetime.now() < deadline:
            with suppress(BlockingIOError):
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.01)
        return None
