"""What the kernel can tell about a worker from outside."""

import contextlib
import fcntl
import os
import struct
from collections.abc import Collection
from pathlib import Path

from harness.gate.access import END_OF_FILE, Access

_FLOCK = struct.Struct("hhqqi4x")


def would_block(access: Access, pid: int) -> bool:
    """Whether someone else holds this lock. In doubt False: the call then goes ahead and falls silent."""
    try:
        fd = os.open(_link(access), os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        if access.blocking == "flock":
            fcntl.flock(fd, fcntl.LOCK_NB | (fcntl.LOCK_EX if access.exclusive else fcntl.LOCK_SH))
            return False
        size = 0 if access.end == END_OF_FILE else access.end - access.start
        wanted = _FLOCK.pack(fcntl.F_WRLCK if access.exclusive else fcntl.F_RDLCK, 0, access.start, size, 0)
        kind, _, _, _, holder = _FLOCK.unpack(fcntl.fcntl(fd, fcntl.F_GETLK, wanted))
        if kind == fcntl.F_UNLCK or holder == pid:
            return False
        return "lock:" not in _details(access)
    except BlockingIOError:
        return "lock:" not in _details(access)  # the lock in the way may be its own
    finally:
        os.close(fd)


def writes_through(access: Access) -> bool:
    """Whether the descriptor was opened with O_DSYNC or O_SYNC."""
    flags = int(_details(access).partition("flags:")[2].split()[0], 8)
    return bool(flags & os.O_DSYNC)


def at_rest(known_threads: Collection[int], held: Collection[int]) -> bool:
    """Whether these threads, and all others of their processes, are held or asleep."""
    threads: set[int] = set()
    for thread in known_threads:
        if thread not in threads:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                threads.update(map(int, os.listdir(f"/proc/{thread}/task")))
    free = sorted(threads.difference(held))
    # Twice, since a thread can wake one that was already looked at, and then fall asleep.
    return not any(map(_is_running, free * 2))


def _is_running(thread: int) -> bool:
    try:
        return _read(f"/proc/{thread}/task/{thread}/stat").rpartition(b") ")[2][:1] in (b"R", b"D")
    except (FileNotFoundError, ProcessLookupError):
        return False


def _read(path: str) -> bytes:
    fd = os.open(path, os.O_RDONLY)
    try:
        return os.read(fd, 4096)
    finally:
        os.close(fd)


def _link(access: Access) -> str:
    return f"/proc/{access.notice.thread}/fd/{access.fd}"


def _details(access: Access) -> str:
    return Path(f"/proc/{access.notice.thread}/fdinfo/{access.fd}").read_text()
