"""The few raw calls behind seccomp user notification. See seccomp_unotify(2)."""

import contextlib
import ctypes
import errno
import fcntl
import os
import struct

from msgspec import Struct

from harness.workers.processes import libc

NUMBERS = {"x86_64": 317, "aarch64": 277}
_PR_SET_NO_NEW_PRIVS = 38
_SET_MODE_FILTER = 1
# TSYNC, SPEC_ALLOW, NEW_LISTENER, TSYNC_ESRCH, and WAIT_KILLABLE_RECV so that no signal ends a held call.
_FILTER_FLAGS = 1 | 4 | 8 | 16 | 32
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _SYNC_WAKE_UP = 1
_NOTIFICATION = struct.Struct("=QIIiIQ6Q")
_RESPONSE = struct.Struct("=QqiI")
_BLANK = bytes(_NOTIFICATION.size)


class Notice(Struct, gc=False):
    """A system call that is held before it happens."""

    id: int
    thread: int
    number: int
    arguments: tuple[int, ...]


def install(program: bytes) -> int:
    """Filter this process, its threads and its future children. Gives the listener's descriptor."""
    header = struct.pack(
        "HP", len(program) // 8, ctypes.cast(ctypes.c_char_p(program), ctypes.c_void_p).value
    )
    libc().prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    listener = int(libc().syscall(NUMBERS[os.uname().machine], _SET_MODE_FILTER, _FILTER_FLAGS, header))
    if listener < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return listener


class Listener:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        with contextlib.suppress(OSError):  # only a speed-up, from Linux 6.6
            fcntl.ioctl(fd, _SET_FLAGS, _SYNC_WAKE_UP)

    def receive(self) -> Notice | None:
        """None if the caller was killed or interrupted first."""
        try:
            fields = _NOTIFICATION.unpack(fcntl.ioctl(self.fd, _RECEIVE, _BLANK))
        except (FileNotFoundError, InterruptedError):
            return None
        return Notice(fields[0], fields[1], fields[3], fields[6:])

    def allow(self, notice: Notice) -> None:
        self._respond(notice.id, 0, 0, _CONTINUE)

    def pretend(self, notice: Notice) -> None:
        """Report success without making the call."""
        self._respond(notice.id, 0, 0, 0)

    def fail(self, notice: Notice, error: int) -> None:
        self._respond(notice.id, 0, -error, 0)

    def _respond(self, *fields: int) -> None:
        try:
            fcntl.ioctl(self.fd, _SEND, _RESPONSE.pack(*fields))
        except OSError as error:
            if error.errno != errno.ENOENT:  # the caller has died meanwhile
                raise
