"""Locks and durable writes, for the members that keep plain files."""

import fcntl
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def flocked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    with open(path, "a") as file:
        fcntl.flock(file, mode)
        yield


@contextmanager
def held(descriptor: int, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Lock a file that stays open."""
    fcntl.flock(descriptor, mode)
    try:
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_synced(path: Path, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


class Log:
    """An append-only file of JSON records, each on a line with its checksum."""

    def __init__(self, store: str) -> None:
        self.descriptor = os.open(Path(store, "log"), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self.read_bytes = 0
        sync_folder(Path(store))

    @contextmanager
    def locked(self) -> Iterator[list[Any]]:
        """Hold the lock, and give the records that this handle has not seen yet."""
        fcntl.flock(self.descriptor, fcntl.LOCK_EX)
        try:
            yield self.catch_up()
        finally:
            fcntl.flock(self.descriptor, fcntl.LOCK_UN)

    def catch_up(self) -> list[Any]:
        end = self.read_bytes
        unread = os.pread(self.descriptor, os.fstat(self.descriptor).st_size - end, end)
        records = []
        for line in unread.splitlines(keepends=True):
            if line != framed(line[9:-1]):
                self.drop_torn_tail(end)
                break
            records.append(json.loads(line[9:]))
            end += len(line)
        if unread:
            self.sync()  # their writer may have died before it synced them
        self.read_bytes = end
        return records

    def drop_torn_tail(self, size_bytes: int) -> None:
        os.ftruncate(self.descriptor, size_bytes)

    def append(self, record: object) -> None:
        line = framed(json.dumps(record).encode())
        if os.write(self.descriptor, line) < len(line):
            raise OSError("the disk is full")
        self.sync()
        self.read_bytes += len(line)

    def sync(self) -> None:
        os.fsync(self.descriptor)


def framed(payload: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(payload), payload)
