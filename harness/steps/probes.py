"""What the kernel can tell about a worker from outside."""

import contextlib
import fcntl
import os
import re
import struct
from collections.abc import Collection
from typing import NamedTuple

from harness.steps.step import END_OF_FILE, Step

_FLOCK = struct.Struct("hhqqi4x")
_SQLITE_INDEX_LOCK = re.compile(rb"(?m)^lock:.* POSIX .* \d+ 128$")  # held by every user of a live index


class Descriptor(NamedTuple):
    path: str
    inode: int
    mode: int
    flags: int  # those that it was opened with


def read_memory(thread: int, address: int, size_bytes: int) -> bytes:
    return _read(f"/proc/{thread}/mem", address, size_bytes)


def descriptor(thread: int, fd: int) -> Descriptor:
    link = f"/proc/{thread}/fd/{fd}"
    status = os.stat(link)
    return Descriptor(
        os.readlink(link), status.st_ino, status.st_mode, int(_details(thread, fd).split()[3], 8)
    )


def inode(path: str) -> int:
    try:
        return os.stat(path).st_ino
    except OSError:
        return 0


def socket_protocol(thread: int, fd: int) -> str:
    return os.getxattr(f"/proc/{thread}/fd/{fd}", "system.sockprotoname").decode().rstrip("\0")


def is_sqlite_index(thread: int, fd: int, path: str) -> bool:
    """SQLite guards that shared memory with locks, which are steps."""
    return path.endswith("-shm") and bool(_SQLITE_INDEX_LOCK.search(_details(thread, fd)))


def would_block(step: Step, pid: int) -> bool:
    """Whether someone else holds this lock. In doubt False: the call then goes ahead and falls silent."""
    try:
        fd = os.open(f"/proc/{step.thread}/fd/{step.fd}", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        if step.blocking == "flock":
            fcntl.flock(fd, fcntl.LOCK_NB | (fcntl.LOCK_EX if step.exclusive else fcntl.LOCK_SH))
            return False
        size = 0 if step.end == END_OF_FILE else step.end - step.start
        wanted = _FLOCK.pack(fcntl.F_WRLCK if step.exclusive else fcntl.F_RDLCK, 0, step.start, size, 0)
        kind, _, _, _, holder = _FLOCK.unpack(fcntl.fcntl(fd, fcntl.F_GETLK, wanted))
        if kind == fcntl.F_UNLCK or holder == pid:
            return False
        # Only a lock of an open file description has no holder, and that one may be the worker's own.
        return holder > 0 or b"lock:" not in _details(step.thread, step.fd)
    except BlockingIOError:
        return b"lock:" not in _details(step.thread, step.fd)
    finally:
        os.close(fd)


def is_thread_of(pid: int, thread: int) -> bool:
    return thread == pid or os.path.exists(f"/proc/{pid}/task/{thread}")


def at_rest(known_threads: Collection[int], held: Collection[int]) -> bool:
    """Whether these threads, and all others of their processes and children, are held or asleep."""
    threads: set[int] = set()
    for thread in (queue := list(known_threads)):
        if thread not in threads:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                threads.update(siblings := list(map(int, os.listdir(f"/proc/{thread}/task"))))
                for each in siblings:  # a new child runs before its first system call makes it known
                    queue.extend(map(int, _read(f"/proc/{thread}/task/{each}/children").split()))
    free = sorted(threads.difference(held))
    # Twice, since a thread can wake one that was already looked at, and then fall asleep.
    return not any(map(_is_running, free * 2))


def _is_running(thread: int) -> bool:
    try:
        return _read(f"/proc/{thread}/task/{thread}/stat").rpartition(b") ")[2][:1] in (b"R", b"D")
    except (FileNotFoundError, ProcessLookupError):
        return False


def _details(thread: int, fd: int) -> bytes:
    return _read(f"/proc/{thread}/fdinfo/{fd}")


def _read(path: str, start: int = 0, size_bytes: int = 4096) -> bytes:
    fd = os.open(path, os.O_RDONLY)
    try:
        return os.pread(fd, size_bytes, start)
    finally:
        os.close(fd)
