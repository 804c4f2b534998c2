"""Correct guards that keep one number under flock. They make few steps, so their variants are cheap."""

import io
import logging
import multiprocessing
import os
import socket
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from amounts import check_amount
from disk import flocked, held

WIDTH = 20  # within one sector, so a power cut leaves the old number or the new one


def digits(number: int) -> bytes:
    return b"%0*d" % (WIDTH, number)


class FlockCounter:
    file_name = "counter"

    @classmethod
    def create(cls, store: str, cap: int) -> None:
        Path(store, cls.file_name).write_bytes(digits(0))

    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.store = store
        self.descriptor = os.open(Path(store, self.file_name), os.O_RDWR | os.O_DSYNC)
        self.closer = io.FileIO(self.descriptor)  # so that a dropped handle leaves nothing in its process

    def locked(self) -> AbstractContextManager[object]:
        return held(self.descriptor)

    def load(self) -> int:
        return int(os.pread(self.descriptor, WIDTH, 0))

    def save(self, spent: int) -> None:
        os.pwrite(self.descriptor, digits(spent), 0)

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        with self.locked():
            spent = self.load() + amount
            if spent <= self.cap:
                self.save(spent)
            return spent <= self.cap

    def exposure(self) -> int:
        with self.locked():
            return self.load()


class LockBesideTheStore(FlockCounter):
    def locked(self) -> AbstractContextManager[object]:
        return flocked(Path(self.store + ".lock"))


class ReadsMoreOnItsFirstCall(FlockCounter):
    def reserve(self, op: str, amount: int) -> bool:
        if "BUDGET_CHECKED" not in os.environ:
            self.exposure()
            os.environ["BUDGET_CHECKED"] = "yes"
        return super().reserve(op, amount)


class SleepsBeforeTheLock(FlockCounter):
    def reserve(self, op: str, amount: int) -> bool:
        self.exposure()
        time.sleep(0.001)
        return super().reserve(op, amount)


class PrivateProcessLock(FlockCounter):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        # With any other start method the semaphore keeps its name, and would outlast a kill.
        self.private_lock = multiprocessing.get_context("fork").Lock()

    def reserve(self, op: str, amount: int) -> bool:
        with self.private_lock:
            return super().reserve(op, amount)


class LogsOutsideTheStore(FlockCounter):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.logger = logging.Logger("budget")
        self.logger.addHandler(logging.FileHandler(os.devnull))

    def save(self, spent: int) -> None:
        self.logger.warning("spent %d", spent)
        super().save(spent)


class LogsToAUnixSocket(FlockCounter):
    family = socket.AF_UNIX
    any_address: str | tuple[str, int] = ""  # Linux picks a free abstract name

    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.collector = socket.socket(self.family, socket.SOCK_DGRAM)
        self.collector.bind(self.any_address)
        self.sender = socket.socket(self.family, socket.SOCK_DGRAM)
        self.sender.setblocking(False)

    def save(self, spent: int) -> None:
        with suppress(OSError):  # nobody reads them, so the queue fills up
            self.sender.sendto(b"spent:%d|g" % spent, self.collector.getsockname())
        super().save(spent)


class SendsMetricsOverUdp(LogsToAUnixSocket):
    family = socket.AF_INET
    any_address = ("127.0.0.1", 0)


class PrivatePipes(FlockCounter):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.read_end, self.write_end = os.pipe()
        self.near, self.far = socket.socketpair()

    def load(self) -> int:
        os.write(self.write_end, digits(super().load()))
        self.near.sendall(os.read(self.read_end, WIDTH))
        return int(self.far.recv(WIDTH))
