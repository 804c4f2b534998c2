"""Byte-range locks that belong to one descriptor, on a file that SQLite locks too.

SQLite's are POSIX locks, and a process loses them all when it closes any descriptor of the file. Linux's
open file description locks last until their own descriptor gives them up. Other systems go without.
"""

import fcntl
import os
import struct
import sys
import threading
from typing import NamedTuple

_F_OFD_SETLK = 37  # Pythons built against an old C library lack the name
_HAS_LOCKS = sys.platform == "linux"
_FIRST_PRIVATE_DESCRIPTOR = 3


class Lock(NamedTuple):
    """Two requests to `fcntl`, packed once."""

    take: bytes
    give_up: bytes

    @classmethod
    def on(cls, start: int, size_bytes: int, *, exclusive: bool = False) -> "Lock":
        kinds = fcntl.F_WRLCK if exclusive else fcntl.F_RDLCK, fcntl.F_UNLCK
        return cls(*(struct.pack("hhqqi4x", kind, os.SEEK_SET, start, size_bytes, 0) for kind in kinds))


_WHOLE_FILE = Lock.on(0, 0)


class _Descriptors(NamedTuple):
    """Those of one file. None is closed while another is in use: that would drop SQLite's locks."""

    users: set["LockableFile"]
    spare: list[int]


_descriptors: dict[tuple[int, int], _Descriptors] = {}
_descriptors_lock = threading.RLock()  # the garbage collector may close a handle while it is held


class LockableFile:
    """Open it before SQLite does, and close it after."""

    def __init__(self, path: str, *, may_create: bool = False) -> None:
        with _descriptors_lock:
            known = _descriptors.get(_identity(os.stat(path))) if os.path.exists(path) else None
            self.descriptor = known.spare.pop() if known and known.spare else _open(path, may_create)
            self.status = os.fstat(self.descriptor)
            _descriptors.setdefault(_identity(self.status), _Descriptors(set(), [])).users.add(self)

    def try_lock(self, lock: Lock) -> bool:
        try:
            if _HAS_LOCKS:
                fcntl.fcntl(self.descriptor, _F_OFD_SETLK, lock.take)
        except BlockingIOError:
            return False
        return True

    def unlock(self, lock: Lock = _WHOLE_FILE) -> None:
        if _HAS_LOCKS and self.descriptor >= 0:
            fcntl.fcntl(self.descriptor, _F_OFD_SETLK, lock.give_up)

    def close(self) -> None:
        with _descriptors_lock:
            self.unlock()
            identity = _identity(self.status)
            users, spare = _descriptors.get(identity) or (set(), [])
            if self.descriptor >= 0:
                descriptor, self.descriptor = self.descriptor, -1
                spare.append(descriptor)
            users.discard(self)
            if not users:
                while spare:
                    os.close(spare.pop())
                _descriptors.pop(identity, None)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _open(path: str, may_create: bool) -> int:
    if os.access(path, os.W_OK, effective_ids=True) or not os.path.exists(path):
        descriptor = os.open(path, os.O_RDWR | os.O_APPEND | (os.O_CREAT if may_create else 0), 0o600)
    else:
        descriptor = os.open(path, os.O_RDONLY)
    if descriptor >= _FIRST_PRIVATE_DESCRIPTOR:
        return descriptor
    try:  # a standard stream is closed, and whatever is printed to it must not land in the file
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _FIRST_PRIVATE_DESCRIPTOR)
    finally:
        os.close(descriptor)
