"""Byte-range locks that belong to one descriptor, on a file that SQLite locks too.

SQLite's are POSIX locks, and a process loses them all when it closes any descriptor of the file. Linux's
open file description locks last until their own descriptor gives them up. Other systems go without.
"""

import errno
import fcntl
import os
import struct
import sys
import threading
from contextlib import suppress
from typing import NamedTuple

_F_OFD_SETLK = 37  # Pythons built against an old C library lack the name
HAS_LOCKS = sys.platform == "linux"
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


class _Descriptors:
    """Those of one file. None is closed while another is in use: that would drop SQLite's locks."""

    def __init__(self) -> None:
        self.users: set[LockableFile] = set()
        self.kept: list[LockableFile] = []  # users without a handle, which stay for their locks
        self.spare: list[int] = []
        self.most_handles = 0  # at once, since there was none; SQLite holds a descriptor for each

    def add(self, user: "LockableFile") -> None:
        self.users.add(user)
        handles = len(self.users) - len(self.kept)
        self.most_handles = 1 if handles == 1 else max(self.most_handles, handles)


_descriptors: dict[tuple[int, int], _Descriptors] = {}
_descriptors_lock = threading.RLock()  # the garbage collector may close a handle while it is held
os.register_at_fork(after_in_child=_descriptors.clear)  # an inherited descriptor shares its locks


class LockableFile:
    """Open it before SQLite does, and close it after."""

    def __init__(self, path: str, *, create_mode: int | None = None) -> None:
        self._may_hold: set[Lock] = set()  # added to before a lock is taken, so a signal cannot hide one
        with _descriptors_lock:
            self.descriptor = _take_spare(path) or _open(path, create_mode)
            self.status = os.fstat(self.descriptor)
            _descriptors.setdefault(_identity(self.status), _Descriptors()).add(self)

    def try_lock(self, lock: Lock) -> bool:
        try:
            if HAS_LOCKS:
                self._may_hold.add(lock)
                fcntl.fcntl(self.descriptor, _F_OFD_SETLK, lock.take)
        except BlockingIOError:
            return False
        return True

    def unlock(self, lock: Lock = _WHOLE_FILE) -> None:
        locks = self._may_hold if lock is _WHOLE_FILE else self._may_hold & {lock}
        if locks and self.descriptor >= 0:
            fcntl.fcntl(self.descriptor, _F_OFD_SETLK, lock.give_up)
            self._may_hold -= locks

    def close(self) -> None:
        with _descriptors_lock:
            self.unlock()
            users, spare = self._siblings().users, self._siblings().spare
            if self.descriptor >= 0:
                descriptor, self.descriptor = self.descriptor, -1
                spare.append(descriptor)
            users.discard(self)
            if not users:
                while spare:
                    descriptor = spare[-1]
                    del spare[-1]  # not `pop`: a signal as that returned would lose the descriptor
                    os.close(descriptor)
                _descriptors.pop(_identity(self.status), None)

    def keep(self) -> None:
        """Hold the locks until `close_kept` is called on the same file, or the process ends."""
        with _descriptors_lock:
            self._siblings().kept.append(self)

    def close_kept(self) -> None:
        with _descriptors_lock:
            kept = self._siblings().kept
            while kept:
                kept[-1].close()
                kept.pop()

    def is_left_to_other_code(self) -> bool:
        """Whether this is the process's last handle on the file, while some other code has it open too."""
        siblings = self._siblings()
        if siblings.users != {self}:
            return False
        count = 0
        with suppress(FileNotFoundError):
            for name in os.listdir("/proc/self/fd"):
                with suppress(OSError):  # it was closed meanwhile
                    count += _identity(os.fstat(int(name))) == _identity(self.status)
        return count > 1 + len(siblings.spare) + siblings.most_handles

    def _siblings(self) -> _Descriptors:
        return _descriptors.get(_identity(self.status)) or _Descriptors()


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _take_spare(path: str) -> int | None:
    if any(known.spare for known in list(_descriptors.values())):
        with suppress(FileNotFoundError, KeyError, IndexError):
            return _descriptors[_identity(os.stat(path))].spare.pop()
    return None


def _open(path: str, create_mode: int | None) -> int:
    try:
        flags = os.O_RDWR | os.O_APPEND | (0 if create_mode is None else os.O_CREAT)
        descriptor = os.open(path, flags, create_mode or 0)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS) or not os.path.exists(path):
            raise
        descriptor = os.open(path, os.O_RDONLY)
    if descriptor >= _FIRST_PRIVATE_DESCRIPTOR:
        return descriptor
    try:  # a standard stream is closed, and whatever is printed to it must not land in the file
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _FIRST_PRIVATE_DESCRIPTOR)
    finally:
        os.close(descriptor)
