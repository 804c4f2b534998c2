"""Every system call that is a step or needs a closer look, and where each keeps its arguments."""

import os
import stat
import struct
from collections.abc import Callable

from harness.steps.decoding import AT_FDCWD, Decoder, as_int
from harness.steps.effects import refuse
from harness.steps.probes import read_memory
from harness.steps.step import Step, StepKind
from harness.workers.seccomp import Notice

SPAWNING_CALLS = ("clone", "clone3", "fork", "vfork")
SYNCING_CALLS = ("fsync", "fdatasync")
_AT_REMOVEDIR = 0x200
_RWF_SYNCS = 2 | 4  # RWF_DSYNC and RWF_SYNC, which not every build of Python names
_FICLONE = 0x40049409
# Each takes the decoder, the notice and the call's six registers.
Decode = Callable[..., Step | None]


def _fd(kind: StepKind, position: int = 0) -> Decode:
    return lambda d, n, *a: d.on_descriptor(n, kind, a[position])


def _path(kind: StepKind) -> Decode:
    return lambda d, n, path, *_: d.on_path(n, kind, path)


def _path_at(kind: StepKind) -> Decode:
    """With an empty path these calls mean the descriptor itself."""

    def decode(d: Decoder, n: Notice, folder: int, path: int, *_: int) -> Step | None:
        if as_int(folder) != AT_FDCWD and (not path or read_memory(n.thread, path, 1) == b"\0"):
            return d.on_descriptor(n, kind, folder)
        return d.on_path(n, kind, path, folder)

    return decode


def _two_paths(kind: StepKind) -> Decode:
    return lambda d, n, old, new, *_: d.on_two_paths(n, kind, (old, AT_FDCWD), (new, AT_FDCWD))


def _two_paths_at(kind: StepKind) -> Decode:
    return lambda d, n, *a: d.on_two_paths(n, kind, (a[1], a[0]), (a[3], a[2]))


def _write_with_flags(d: Decoder, n: Notice, *a: int) -> Step | None:
    if (step := d.on_descriptor(n, "write", a[0])) and a[5] & _RWF_SYNCS:
        step.flags |= os.O_DSYNC
    return step


def _copy(to: int, source: int) -> Decode:
    """One step for two files: the write, while the read goes unseen."""

    def decode(d: Decoder, n: Notice, *a: int) -> Step | None:
        read, write = d.on_descriptor(n, "read", a[source]), d.on_descriptor(n, "write", a[to])
        d.effects.has_unseen_steps |= bool(read and write)
        return write or read

    return decode


def _ioctl(d: Decoder, n: Notice, *a: int) -> Step | None:
    return _copy(0, 2)(d, n, *a) if as_int(a[1]) == _FICLONE else refuse(f"calls ioctl {a[1]:#x}")


def _set_on_descriptor(is_same: Callable[..., bool]) -> Decode:
    """SQLite gives each new file the mode and the owner that it has already."""
    return lambda d, n, fd, *a: (
        None
        if is_same(os.stat(f"/proc/{n.thread}/fd/{as_int(fd)}"), *map(as_int, a))
        else d.on_descriptor(n, "chmod", fd)
    )


ON_FILES: dict[str, Decode] = {
    "open": lambda d, n, path, flags, *_: d.open(n, path, flags),
    "creat": lambda d, n, path, *_: d.open(n, path, os.O_CREAT | os.O_TRUNC),
    "openat": lambda d, n, folder, path, flags, *_: d.open(n, path, flags, folder),
    "openat2": lambda d, n, folder, path, how, *_: d.open(
        n, path, struct.unpack("Q", read_memory(n.thread, how, 8))[0], folder
    ),
    "close": _fd("close"),
    **dict.fromkeys(
        ("dup2", "dup3", "close_range", "execve", "execveat", "exit_group"), lambda d, *_: d.close_unseen()
    ),
    **dict.fromkeys(("read", "readv", "preadv", "preadv2"), _fd("read")),
    "pread64": lambda d, n, fd, _buffer, size, start, *_: d.on_descriptor(n, "read", fd, start, size),
    **dict.fromkeys(("recvfrom", "recvmsg", "recvmmsg"), lambda d, n, fd, *_: d.receive(n, fd)),
    **dict.fromkeys(("write", "writev", "pwritev", "fallocate"), _fd("write")),
    "pwrite64": lambda d, n, fd, _buffer, size, start, *_: d.on_descriptor(n, "write", fd, start, size),
    "pwritev2": _write_with_flags,
    "sendfile": _copy(0, 1),
    **dict.fromkeys(("copy_file_range", "splice"), _copy(2, 0)),
    "truncate": _path("truncate"),
    "ftruncate": _fd("truncate"),
    **dict.fromkeys(("utime", "utimes"), _path("touch")),
    "utimensat": _path_at("touch"),
    **dict.fromkeys(("chmod", "chown", "lchown"), _path("chmod")),
    **dict.fromkeys(("fchmodat", "fchownat"), _path_at("chmod")),
    "fchmod": _set_on_descriptor(lambda status, mode, *_: stat.S_IMODE(status.st_mode) == mode),
    "fchown": _set_on_descriptor(lambda status, user, group, *_: (user, group) == status[4:6]),
    **dict.fromkeys(SYNCING_CALLS, _fd("sync")),
    **dict.fromkeys(("sync", "syncfs"), lambda d, n, *_: d.step(n, "sync", "everything")),
    **dict.fromkeys(("stat", "lstat", "access", "readlink"), _path("stat")),
    **dict.fromkeys(("newfstatat", "statx", "faccessat", "faccessat2", "readlinkat"), _path_at("stat")),
    **dict.fromkeys(("fstat", "lseek"), _fd("stat")),
    **dict.fromkeys(("getdents", "getdents64"), _fd("list")),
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
    "mknod": _path("create"),
    "mknodat": _path_at("create"),
    "nanosleep": lambda d, n, duration, *_: d.sleep(n, duration),
    "clock_nanosleep": lambda d, n, clock, absolute, when, *_: d.sleep(
        n, when, until_clock=clock if absolute & 1 else None
    ),
    "select": lambda d, n, *a: d.sleep(n, a[4], fractions=1e6),
    "pselect6": lambda d, n, *a: d.sleep(n, a[4]),
    "poll": lambda d, n, *a: d.sleep_for(n, a[2] / 1e3) if as_int(a[2]) > 0 else None,
    "ppoll": lambda d, n, *a: d.sleep(n, a[2]),
}

_ATTRIBUTE_CALLS = [f"{form}{verb}xattr" for form in ("", "l", "f") for verb in ("get", "set", "remove")]
_IPC = {"System V IPC": "shmget shmat semget semop msgget msgsnd msgrcv", "a POSIX message queue": "mq_open"}

# What these set up lasts, so they are read even while no steps are held.
ALWAYS: dict[str, Decode] = {
    "mmap": lambda d, n, *a: d.map(n, a[3], a[4]),
    "ioctl": _ioctl,
    "connect": lambda d, n, fd, address, size, *_: d.address(n, fd, address, size, binds=False),
    "bind": lambda d, n, fd, address, size, *_: d.address(n, fd, address, size, binds=True),
    **dict.fromkeys(("accept", "accept4"), lambda *_: refuse("runs a server of its own")),
    **dict.fromkeys(_ATTRIBUTE_CALLS, lambda d, n, _file, name, *_: d.attribute(n, name)),
    "kill": lambda d, n, pid, number, *_: d.signal(pid, number),
    **dict.fromkeys(
        ("alarm", "setitimer", "timer_settime"), lambda d, *_: setattr(d.effects, "has_timers", True)
    ),
    **dict.fromkeys(SPAWNING_CALLS, lambda *_: None),
    **{
        name: lambda *_, what=what: refuse(f"uses {what}")
        for what, names in _IPC.items()
        for name in names.split()
    },
}
