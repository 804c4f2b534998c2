"""Reads a held system call, and says which step it is, if any."""

import fcntl
import mmap
import os
import socket
import stat
import struct
import sys
import time
from typing import NamedTuple

from harness.steps import harmless, probes
from harness.steps.effects import Effects, refuse
from harness.steps.step import CHANGES_DATA, CHANGES_NAMES, END_OF_FILE, Source, Step, StepKind
from harness.workers.seccomp import Notice

AT_FDCWD = -100
_PATH_MAX = 4096
_FLOCK = struct.Struct("hhqq")  # type, whence, start, length
_PAIR = struct.Struct("qq")  # a timespec or a timeval
_WAITING_LOCKS = (7, 38)  # F_SETLKW, F_OFD_SETLKW
_LOCK_COMMANDS = (5, 6, 36, 37, *_WAITING_LOCKS)  # and F_GETLK, F_SETLK, with their OFD forms


def as_int(register: int) -> int:
    return (register + 2**31) % 2**32 - 2**31


class Layout(NamedTuple):
    """What a run's workers may use."""

    root: str  # all below it is storage
    folders: tuple[str, ...]  # files in these are named without them
    port: int | None  # the proxy's


class Decoder:
    """Decodes for one worker."""

    def __init__(self, source: Source, pid: int, layout: Layout, effects: Effects) -> None:
        self._source, self._pid, self._layout, self.effects = source, pid, layout, effects
        self._only_thread: int | None = pid
        self._descriptors: dict[int, probes.Descriptor] = {}
        self._locks: dict[tuple[int, int, int], bool] = {}  # by inode and range: whether it is exclusive
        self._locked_inodes: set[int] = set()
        self._addresses: dict[int, str] = {}  # by inode, of the sockets that others can reach

    def step(self, notice: Notice, kind: StepKind, name: str = "", path: str = "", inode: int = 0) -> Step:
        return Step(self._source, notice, kind, name, notice.thread, path, inode)

    def on_descriptor(
        self, notice: Notice, kind: StepKind, fd: int, start: int = 0, size: int = -1
    ) -> Step | None:
        fd = as_int(fd)
        path, inode, mode, flags = self._descriptor(notice.thread, fd)
        if kind == "close":
            self._descriptors.pop(fd, None)
        if (kind == "read" and not stat.S_ISREG(mode)) or (kind == "write" and stat.S_ISFIFO(mode)):
            self._use_special(notice, fd)
        # A lock elsewhere still orders the workers, and so does the close that drops it.
        is_on_lock = kind in ("lock", "unlock") or (kind == "close" and inode in self._locked_inodes)
        if not (name := self._name(path, kind, is_step_anywhere=is_on_lock)):
            return None
        end = start + size if size >= 0 else END_OF_FILE
        return Step(self._source, notice, kind, name, notice.thread, path, inode, fd, flags, start, end)

    def forget_descriptors(self) -> None:
        """Call when descriptors may have changed unseen, or files may have other names."""
        self._descriptors.clear()

    def close_unseen(self) -> None:
        """A call that may close descriptors, and so drop locks, with no step."""
        self.effects.has_unseen_steps |= bool(self._locked_inodes)
        self.forget_descriptors()

    def on_path(self, notice: Notice, kind: StepKind, address: int, folder_fd: int = AT_FDCWD) -> Step | None:
        return self._at_path(notice, kind, self._path(notice, address, folder_fd))

    def on_two_paths(
        self, notice: Notice, kind: StepKind, old: tuple[int, int], new: tuple[int, int]
    ) -> Step | None:
        source, step = self.on_path(notice, kind, *old), self.on_path(notice, kind, *new)
        if source and kind == "rename":  # only the old name goes: to replace a file is to write it
            self._name(source.path, "unlink", is_step_anywhere=False)
        if source and step:
            step.name = f"{source.name} to {step.name}"
            step.files_named = source.files_named and step.files_named and (source.path, step.path)
        return step or source

    def open(self, notice: Notice, address: int, flags: int, folder_fd: int = AT_FDCWD) -> Step | None:
        path = self._path(notice, address, folder_fd)
        kind: StepKind = "truncate" if flags & os.O_TRUNC else "open"
        # A log elsewhere is new in the first run only, which must not give that run one more step.
        is_new = flags & os.O_CREAT and path.startswith(self._layout.root) and not os.path.lexists(path)
        if is_new or (flags & os.O_CREAT and flags & os.O_EXCL):
            kind = "create"
        return self._at_path(notice, kind, path)

    def flock(self, notice: Notice, fd: int, operation: int) -> Step | None:
        step = self.on_descriptor(notice, "unlock" if operation & fcntl.LOCK_UN else "lock", fd)
        if step and not operation & (fcntl.LOCK_NB | fcntl.LOCK_UN):
            step.blocking = "flock"
        return step and self._with_mode(step, exclusive=bool(operation & fcntl.LOCK_EX))

    def fcntl_lock(self, notice: Notice, fd: int, command: int, address: int) -> Step | None:
        if as_int(command) not in _LOCK_COMMANDS:
            refuse(f"calls fcntl with command {as_int(command)}")
        mode, whence, start, size = _FLOCK.unpack(probes.read_memory(notice.thread, address, _FLOCK.size))
        if whence != os.SEEK_SET or size < 0:
            start = size = 0
        step = self.on_descriptor(
            notice, "unlock" if mode == fcntl.F_UNLCK else "lock", fd, start, size or -1
        )
        if step and mode != fcntl.F_UNLCK and as_int(command) in _WAITING_LOCKS:
            step.blocking = "fcntl"
        return step and self._with_mode(step, exclusive=mode == fcntl.F_WRLCK)

    def sleep(
        self, notice: Notice, address: int, fractions: float = 1e9, until_clock: int | None = None
    ) -> Step:
        whole, part = _PAIR.unpack(probes.read_memory(notice.thread, address, _PAIR.size))
        now = 0 if until_clock is None else time.clock_gettime(as_int(until_clock))
        return self.sleep_for(notice, whole + part / fractions - now)

    def sleep_for(self, notice: Notice, seconds: float) -> Step:
        return Step(self._source, notice, "sleep", thread=notice.thread, seconds=max(seconds, 0))

    def map(self, notice: Notice, flags: int, fd: int) -> None:
        path, _, _, opened_with = probes.descriptor(notice.thread, as_int(fd))
        if harmless.PATHS.search(path) or probes.is_sqlite_index(notice.thread, as_int(fd), path):
            return
        # mprotect can make a mapping writable later, so what counts is how its file was opened.
        writes = bool(flags & mmap.MAP_SHARED and opened_with & os.O_RDWR)
        if path.startswith(self._layout.root):
            if writes:
                refuse(f"writes to {os.path.basename(path)} through shared memory")
            self.effects.has_unseen_steps = True
        elif not path.startswith("/memfd:"):
            self._share_content(path, changes=writes, sees=True)

    def attribute(self, notice: Notice, name_address: int) -> None:
        if not probes.read_memory(notice.thread, name_address, 16).startswith(harmless.ATTRIBUTES):
            refuse("keeps state in extended attributes")

    def signal(self, pid: int, number: int) -> None:
        if as_int(number) and abs(as_int(pid)) in self.effects.workers - {self._pid}:
            refuse("sends signals to another worker")

    def address(self, notice: Notice, fd: int, address: int, size: int, *, binds: bool) -> None:
        raw = probes.read_memory(notice.thread, address, as_int(size))
        family, port = int.from_bytes(raw[:2], sys.byteorder), int.from_bytes(raw[2:4])
        if family == socket.AF_UNIX:
            name = os.fsdecode(raw[2:].strip(b"\0").partition(b"\0")[0])
        elif family in (socket.AF_INET, socket.AF_INET6) and port != self._layout.port:
            name = f"port {port}" if port else ""
        else:
            return
        if not harmless.PATHS.search(name):
            self._addresses[self._descriptor(notice.thread, as_int(fd)).inode] = name or "a socket"
            if binds and name:  # only one worker can have it, which makes it a lock
                self.effects.share(self._pid, f"binds {name} in several workers", changes=True, sees=True)

    def receive(self, notice: Notice, fd: int) -> None:
        """Sending is harmless, as logs and metrics do. State would have to come back."""
        if address := self._addresses.get(self._descriptor(notice.thread, as_int(fd)).inode):
            refuse(f"talks to a server of its own, on {address}")
        protocol = probes.socket_protocol(notice.thread, as_int(fd))
        if not protocol.startswith(("TCP", "UNIX", "NETLINK")):
            refuse(f"talks to a server of its own, over {protocol}")

    def _use_special(self, notice: Notice, fd: int) -> None:
        path, _, mode, _ = self._descriptor(notice.thread, fd)
        if stat.S_ISSOCK(mode):
            self.receive(notice, fd)
        elif path.startswith("/") and not stat.S_ISDIR(mode) and not harmless.PATHS.search(path):
            refuse(f"uses the {'named pipe' if stat.S_ISFIFO(mode) else 'device'} {path}")

    def _with_mode(self, step: Step, *, exclusive: bool) -> Step:
        """Giving up or lowering an exclusive lock matters to a reader as much as taking it did."""
        self._locked_inodes.add(step.inode)
        held = {
            lock: is_exclusive
            for lock, is_exclusive in self._locks.items()
            if lock[0] == step.inode and lock[1] < step.end and step.start < lock[2]
        }
        step.exclusive = exclusive
        step.lowers = any(held.values()) or (step.kind == "unlock" and not held)
        for lock in held:
            if step.start <= lock[1] and lock[2] <= step.end:
                del self._locks[lock]
        if step.kind == "lock":
            self._locks[step.inode, step.start, step.end] = exclusive
        return step

    def _descriptor(self, thread: int, fd: int) -> probes.Descriptor:
        """They are remembered only while one thread is all there is to change them."""
        if thread != self._only_thread:
            self._only_thread = None
        elif known := self._descriptors.get(fd):
            return known
        found = self._descriptors[fd] = probes.descriptor(thread, fd)
        return found

    def _at_path(self, notice: Notice, kind: StepKind, path: str) -> Step | None:
        if not (name := self._name(path, kind, is_step_anywhere=kind in CHANGES_NAMES)):
            return None
        if kind == "rename":
            self.forget_descriptors()
        step = self.step(notice, kind, name, path, probes.inode(path))
        is_link = os.path.islink(path)
        if is_link and kind not in CHANGES_NAMES:  # it may follow the link
            step.files_named = (os.path.realpath(path),)
        if kind in ("create", "unlink", "rename") and not is_link and not os.path.isdir(path):
            step.files_named = (path,)
        return step

    def _path(self, notice: Notice, address: int, folder_fd: int) -> str:
        text = probes.read_memory(notice.thread, address, _PATH_MAX).partition(b"\0")[0] if address else b""
        path = os.fsdecode(text)
        if not path.startswith("/"):
            base = "cwd" if as_int(folder_fd) == AT_FDCWD else f"fd/{as_int(folder_fd)}"
            path = os.path.join(os.readlink(f"/proc/{notice.thread}/{base}"), path)
        return os.path.normpath(path)

    def _name(self, path: str, kind: StepKind, *, is_step_anywhere: bool) -> str:
        """What to call the file, or "" if this is no step."""
        for folder in self._layout.folders:
            if f"{path}/".startswith(folder):
                return path[len(folder) :] or "the folder"
        if f"{path}/".startswith(self._layout.root):
            return f"../{path[len(self._layout.root) :]}"
        if not path.startswith("/") or harmless.PATHS.search(path):
            return ""
        if path.startswith("/proc/") and int(path.split("/")[2]) in self.effects.workers - {self._pid}:
            refuse(f"reaches into another worker, through {path}")
        if kind == "read" or kind in CHANGES_DATA:
            self._share_content(path, changes=kind != "read", sees=kind == "read")
        elif kind in ("rename", "link"):
            self._share_content(path, changes=True, sees=False)
        removes = kind in ("unlink", "rmdir") and os.path.lexists(path)
        self.effects.share(
            self._pid, f"makes and removes {path}, outside its store", changes=removes, sees=True
        )
        return path if is_step_anywhere else ""

    def _share_content(self, path: str, *, changes: bool, sees: bool) -> None:
        self.effects.share(self._pid, f"keeps state in {path}, outside its store", changes=changes, sees=sees)
