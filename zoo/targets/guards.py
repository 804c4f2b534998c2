"""Correct guards on plain files."""

import fcntl
import itertools
import json
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

from amounts import check_amount
from disk import Log, flocked, sync_folder, write_synced

Holds = dict[str, int]  # what each op holds, or was charged
LOCK_TIMEOUT_S = 5
RETRY_PAUSE_S = 0.005


class FlockRename:
    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.folder = Path(store)
        self.file = self.folder / "holds.json"
        self.draft = self.folder / f"holds.{os.getpid()}.tmp"
        self.lock_file = self.folder / "lock"

    def locked(self) -> AbstractContextManager[object]:
        return flocked(self.lock_file)

    def load(self) -> Holds:
        try:
            return dict(json.loads(self.file.read_text()))
        except FileNotFoundError:
            return {}

    def save(self, holds: Holds) -> None:
        self.write_draft(json.dumps(holds))
        self.publish_draft()

    def write_draft(self, text: str) -> None:
        write_synced(self.draft, text)

    def publish_draft(self) -> None:
        os.replace(self.draft, self.file)
        sync_folder(self.folder)

    def check(self, amount: int, least: int = 1) -> None:
        check_amount(amount, least)

    def fits(self, holds: Holds, amount: int) -> bool:
        return sum(holds.values()) + amount <= self.cap

    def record(self, op: str, amount: int) -> None:
        with self.locked():
            self.save(self.load() | {op: amount})

    def reserve(self, op: str, amount: int) -> bool:
        self.check(amount)
        with self.locked():
            holds = self.load()
            if not self.fits(holds, amount):
                return False
            self.save(holds | {op: amount})
        return True

    def settle(self, op: str, charged: int) -> None:
        self.check(charged, least=0)
        self.record(op, charged)

    def release(self, op: str) -> None:
        self.record(op, 0)

    def exposure(self) -> float:
        with self.locked():
            return sum(self.load().values())


class RetryLoop(FlockRename):
    @contextmanager
    def locked(self) -> Iterator[None]:
        with open(self.lock_file, "a") as file:
            self.acquire(file)
            yield

    def acquire(self, file: IO[str]) -> None:
        for _ in attempts():
            with suppress(BlockingIOError):
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return None


def attempts() -> Iterator[None]:
    """One turn for each try at a lock, with a pause in between, and TimeoutError in the end."""
    deadline = time.monotonic() + LOCK_TIMEOUT_S
    while time.monotonic() < deadline:
        yield
        time.sleep(RETRY_PAUSE_S)
    raise TimeoutError("the budget is locked")


class HelperThread(FlockRename):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.writer = ThreadPoolExecutor(max_workers=1)

    def save(self, holds: Holds) -> None:
        self.writer.submit(super().save, holds).result()


class ChargeThenRelease(FlockRename):
    def settle(self, op: str, charged: int) -> None:
        super().settle(f"bill for {op}", charged)
        self.release(op)


class AppendOnly(FlockRename):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.log = self.open_log(store)
        self.holds: Holds = {}

    def open_log(self, store: str) -> Log:
        return Log(store)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self.log.locked() as changes:
            for change in changes:
                self.holds |= change
            yield

    def load(self) -> Holds:
        return self.holds

    def save(self, holds: Holds) -> None:
        self.log.append(dict(holds.items() - self.holds.items()))
        self.holds = holds


class LockfCounter:
    """One number that fits a sector, overwritten in place. It charges what was reserved."""

    refunds = False
    WIDTH = 20

    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.file = Path(store, "counter")
        self.descriptor = os.open(self.file, os.O_RDWR | os.O_DSYNC)

    @staticmethod
    def create(store: str, cap: int) -> None:
        write_synced(Path(store, "counter"), "0".zfill(LockfCounter.WIDTH))
        sync_folder(Path(store))

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        fcntl.lockf(self.descriptor, fcntl.LOCK_EX)
        try:
            spent = self.exposure() + amount
            if spent <= self.cap:
                os.pwrite(self.descriptor, str(spent).zfill(self.WIDTH).encode(), 0)
            return spent <= self.cap
        finally:
            fcntl.lockf(self.descriptor, fcntl.LOCK_UN)

    def settle(self, op: str, charged: int) -> None:
        check_amount(charged, least=0)

    def exposure(self) -> int:
        return int(os.pread(self.descriptor, self.WIDTH, 0))


class LinkSwap:
    """No lock: each new total is a file with the next number, and link() lets one writer have that name."""

    MAX_ATTEMPTS = 1000

    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.folder = Path(store)
        self.version = self.spent = 0

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        for _ in range(self.MAX_ATTEMPTS):
            if self.exposure() + amount > self.cap:
                return False
            with tempfile.NamedTemporaryFile(dir=self.folder) as draft, suppress(FileExistsError):
                write_synced(Path(draft.name), str(self.spent + amount))
                os.link(draft.name, self.folder / str(self.version + 1))
                sync_folder(self.folder)
                return True
        raise TimeoutError("other writers kept winning")

    def exposure(self) -> int:
        with suppress(FileNotFoundError):
            for version in itertools.count(self.version + 1):
                self.spent, self.version = int((self.folder / str(version)).read_text()), version
        sync_folder(self.folder)  # or a power cut could leave a gap in the numbers
        return self.spent
