"""Every system call that the gate holds, and where each keeps its arguments."""

import os
import struct
from collections.abc import Callable

from harness.gate.access import Access, Action
from harness.gate.decoding import AT_FDCWD, Decoder, as_int
from harness.gate.kernel import Notice, read_memory

SPAWNING_CALLS = ("clone", "clone3", "fork", "vfork")
SYNCING_CALLS = ("fsync", "fdatasync")
_AT_REMOVEDIR = 0x200
Decode = Callable[..., Access | None]


def _fd(action: Action, position: int = 0) -> Decode:
    return lambda d, n, *a: d.on_descriptor(n, action, a[position])


def _path(action: Action) -> Decode:
    return lambda d, n, path, *_: d.on_path(n, action, path)


def _path_at(action: Action) -> Decode:
    """With an empty path these calls mean the descriptor itself."""

    def decode(d: Decoder, n: Notice, folder: int, path: int, *_: int) -> Access | None:
        if as_int(folder) != AT_FDCWD and (not path or read_memory(n.thread, path, 1) == b"\0"):
            return d.on_descriptor(n, action, folder)
        return d.on_path(n, action, path, folder)

    return decode


def _two_paths(action: Action) -> Decode:
    return lambda d, n, old, new, *_: d.on_two_paths(n, action, (old, AT_FDCWD), (new, AT_FDCWD))


def _two_paths_at(action: Action) -> Decode:
    return lambda d, n, *a: d.on_two_paths(n, action, (a[1], a[0]), (a[3], a[2]))


# Each takes the decoder, the notice and the call's six registers.
SYSTEM_CALLS: dict[str, Decode] = {
    "open": lambda d, n, path, flags, *_: d.open(n, path, flags),
    "creat": lambda d, n, path, *_: d.open(n, path, os.O_CREAT | os.O_TRUNC),
    "openat": lambda d, n, folder, path, flags, *_: d.open(n, path, flags, folder),
    "openat2": lambda d, n, folder, path, how, *_: d.open(
        n, path, struct.unpack("Q", read_memory(n.thread, how, 8))[0], folder
    ),
    "close": _fd("close"),
    **dict.fromkeys(("dup2", "dup3", "close_range", "execve"), lambda d, *_: d.forget_descriptors()),
    **dict.fromkeys(("read", "readv", "preadv", "preadv2"), _fd("read")),
    "pread64": lambda d, n, fd, _buffer, size, start, *_: d.on_descriptor(n, "read", fd, start, size),
    **dict.fromkeys(("write", "sendto"), lambda d, n, fd, buffer, size, *_: d.write(n, fd, buffer, size)),
    "writev": lambda d, n, fd, vector, count, *_: d.write(n, fd, vector, count, vectored=True),
    "pwrite64": lambda d, n, fd, _buffer, size, start, *_: d.on_descriptor(n, "write", fd, start, size),
    "pwritev2": lambda d, n, *a: d.write_with_flags(n, a[0], a[5]),
    **dict.fromkeys(("pwritev", "sendfile", "fallocate"), _fd("write")),
    **dict.fromkeys(("copy_file_range", "splice"), _fd("write", 2)),
    "sendmsg": lambda d, n, fd, header, *_: d.send_message(n, fd, header),
    "connect": lambda d, n, fd, address, size, *_: d.connect(n, fd, address, size),
    "truncate": _path("truncate"),
    "ftruncate": _fd("truncate"),
    "utimensat": _path_at("touch"),
    **dict.fromkeys(SYNCING_CALLS, _fd("sync")),
    **dict.fromkeys(("sync", "syncfs"), lambda d, n, *_: Access(n, "sync", "everything")),
    **dict.fromkeys(("stat", "lstat", "access", "readlink"), _path("stat")),
    **dict.fromkeys(("newfstatat", "statx", "faccessat", "faccessat2", "readlinkat"), _path_at("stat")),
    **dict.fromkeys(("fstat", "lseek"), _fd("stat")),
    "getdents64": _fd("list"),
    "flock": lambda d, n, fd, operation, *_: d.flock(n, fd, operation),
    "fcntl": lambda d, n, fd, command, address, *_: d.fcntl_lock(n, fd, command, address),
    "rename": _two_paths("rename"),
    **dict.fromkeys(("renameat", "renameat2"), _two_paths_at("rename")),
    "link": _two_paths("link"),
    "linkat": _two_paths_at("link"),
    "symlink": lambda d, n, _target, path, *_: d.on_path(n, "link", path),
    "symlinkat": lambda d, n, _target, folder, path, *_: d.on_path(n, "link", path, folder),
    "unlink": _path("unlink"),
    "unlinkat": lambda d, n, folder, path, flags, *_: d.on_path(
        n, "rmdir" if flags & _AT_REMOVEDIR else "unlink", path, folder
    ),
    "mkdir": _path("mkdir"),
    "mkdirat": _path_at("mkdir"),
    "rmdir": _path("rmdir"),
    "mknodat": _path_at("create"),
    "mmap": lambda d, n, *a: d.map_shared(n, a[2], a[4]),
    **dict.fromkeys(("alarm", "setitimer", "timer_settime"), lambda d, *_: d.set_timer()),
    "shmat": lambda d, *_: d.attach_memory(),
    "nanosleep": lambda d, n, duration, *_: d.sleep(n, duration),
    "clock_nanosleep": lambda d, n, clock, absolute, when, *_: d.sleep(
        n, when, until_clock=clock if absolute & 1 else None
    ),
    "select": lambda d, n, *a: d.sleep(n, a[4], fractions=1e6),
    "pselect6": lambda d, n, *a: d.sleep(n, a[4]),
    "poll": lambda d, n, *a: Access(n, "sleep", seconds=a[2] / 1e3) if as_int(a[2]) > 0 else None,
    "ppoll": lambda d, n, *a: d.sleep(n, a[2]),
    **dict.fromkeys(SPAWNING_CALLS, lambda *_: None),
}
