"""Guards whose lock is a kernel object. Each sees that it is free, and takes it in another system call."""

import ctypes
import fcntl
import os
import struct
import termios
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from counters import FlockCounter
from guards import attempts

LIBC = ctypes.CDLL(None, use_errno=True)
IPC_CREAT, IPC_RMID, GETVAL, SEM_UNDO = 0o1000, 0, 12, 0x1000
MESSAGE_BYTES = 16


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class NamedPipe(FlockCounter):
    """The pipe is emptied when the last process closes it, which frees the lock."""

    @contextmanager
    def locked(self) -> Iterator[None]:
        path = self.store + ".pipe"
        with suppress(FileExistsError):
            os.mkfifo(path)
        for _ in attempts():
            with open(path, "r+b", buffering=0) as pipe:
                if not any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))):
                    pipe.write(b"x")
                    yield
                    return


class SystemVSemaphore(FlockCounter):
    """The semaphore exists only during a call, because the kernel would keep it after the last process."""

    @contextmanager
    def locked(self) -> Iterator[None]:
        key = 0x7A000000 | zlib.crc32(os.fsencode(self.store)) >> 8
        raise_by_one = struct.pack("Hhh", 0, 1, SEM_UNDO)
        for _ in attempts():
            semaphore = checked(LIBC.semget(key, 1, IPC_CREAT | 0o600))
            if LIBC.semctl(semaphore, 0, GETVAL) == 0 and LIBC.semop(semaphore, raise_by_one, 1) == 0:
                break
        try:
            yield
        finally:
            LIBC.semctl(semaphore, 0, IPC_RMID)


class PosixMessageQueue(FlockCounter):
    """The queue holds its owner's pid, and exists only during a call."""

    def try_to_own(self, name: bytes) -> bool:
        limits = struct.pack("8l", 0, 4, MESSAGE_BYTES, 0, 0, 0, 0, 0)
        queue = checked(LIBC.mq_open(name, os.O_RDWR | os.O_CREAT | os.O_NONBLOCK, 0o600, limits))
        owner = ctypes.create_string_buffer(MESSAGE_BYTES)
        is_empty = LIBC.mq_receive(queue, owner, MESSAGE_BYTES, None) < 0
        is_free = is_empty or not os.path.exists(b"/proc/" + owner.value)
        message = b"%d" % os.getpid() if is_free else owner.value
        LIBC.mq_send(queue, message, len(message), 0)
        LIBC.mq_close(queue)
        return is_free

    @contextmanager
    def locked(self) -> Iterator[None]:
        name = b"/budget-zoo-%08x" % zlib.crc32(os.fsencode(self.store))
        for _ in attempts():
            if self.try_to_own(name):
                break
        try:
            yield
        finally:
            LIBC.mq_unlink(name)
