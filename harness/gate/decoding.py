"""Reads a held system call, and says which storage step it is, if any."""

import fcntl
import mmap
import os
import struct
import time
from collections.abc import Callable, Iterable

from harness.gate import sockets
from harness.gate.access import CHANGES_DATA, CHANGES_NAMES, END_OF_FILE, Access, Action
from harness.gate.blind_spots import BlindSpots
from harness.gate.kernel import Notice, read_memory

AT_FDCWD = -100
_PATH_MAX = 4096
_FLOCK = struct.Struct("hhqq")  # type, whence, start, length
_PAIR = struct.Struct("qq")  # a timespec or a timeval
_NEVER_STORAGE = ("/proc/", "/sys/", "/dev/null", "/dev/tty", "/dev/pts/", "/dev/urandom")
_CODE_SUFFIXES = (".py", ".pyc", ".so", "__pycache__")


def as_int(register: int) -> int:
    return (register + 2**31) % 2**32 - 2**31


class Decoder:
    """Decodes for one worker. Storage is whatever lies in `folders`, and the server on `server_port`."""

    def __init__(self, pid: int, folders: Iterable[str], server_port: int | None, blind: BlindSpots) -> None:
        self._folders = [f"{folder}/" for folder in folders]
        self._server_port = server_port
        self._blind = blind
        self._only_thread: int | None = pid
        self._descriptors: dict[int, tuple[str, int]] = {}
        self._exclusive_locks: set[tuple[int, int, int]] = set()
        self.client_ports: list[int] = []  # of its connections to the server, the latest last

    def decode(self, notice: Notice, layout: Callable[..., Access | None]) -> Access | None:
        try:
            return layout(self, notice, *notice.arguments)
        except (PermissionError, OverflowError) as error:
            self._blind.note(f"a worker's system calls cannot be read ({error})")
        except (OSError, struct.error):
            pass  # a bad descriptor or address, which the call itself will report, or a caller that died
        return None

    def on_descriptor(
        self, notice: Notice, action: Action, fd: int, start: int = 0, size: int = -1
    ) -> Access | None:
        fd = as_int(fd)
        path, inode = self._descriptor(notice.thread, fd)
        if action == "close":
            self.forget_descriptors(fd)
        if not (name := self._name(path, action)):
            return None
        return Access(
            notice, action, name, path, inode, fd, start, start + size if size >= 0 else END_OF_FILE
        )

    def forget_descriptors(self, fd: int | None = None) -> None:
        """Call when descriptors may have changed unseen, or files may have other names."""
        if fd is None:
            self._descriptors.clear()
        else:
            self._descriptors.pop(fd, None)

    def on_path(
        self, notice: Notice, action: Action, address: int, folder_fd: int = AT_FDCWD
    ) -> Access | None:
        path = self._path(notice, address, folder_fd)
        return self._at_path(notice, action, path)

    def on_two_paths(
        self, notice: Notice, action: Action, old: tuple[int, int], new: tuple[int, int]
    ) -> Access | None:
        source, access = self.on_path(notice, action, *old), self.on_path(notice, action, *new)
        if source and access:
            access.name = f"{source.name} to {access.name}"
            access.files_named = source.files_named and access.files_named and (source.path, access.path)
        return access or source

    def open(self, notice: Notice, address: int, flags: int, folder_fd: int = AT_FDCWD) -> Access | None:
        path = self._path(notice, address, folder_fd)
        action: Action = "truncate" if flags & os.O_TRUNC else "open"
        if flags & os.O_CREAT and (flags & os.O_EXCL or not os.path.lexists(path)):
            action = "create"
        return self._at_path(notice, action, path)

    def write(
        self, notice: Notice, fd: int, address: int, size: int, *, vectored: bool = False
    ) -> Access | None:
        if self._descriptor(notice.thread, as_int(fd))[0].startswith("socket:"):
            return self._send(notice, as_int(fd), address, size, vectored)
        return self.on_descriptor(notice, "write", fd)

    def write_with_flags(self, notice: Notice, fd: int, flags: int) -> Access | None:
        if access := self.on_descriptor(notice, "write", fd):
            access.synced = bool(flags & (os.RWF_DSYNC | os.RWF_SYNC))
        return access

    def send_message(self, notice: Notice, fd: int, header: int) -> Access | None:
        vector, count = _PAIR.unpack(read_memory(notice.thread, header + 16, _PAIR.size))
        return self.write(notice, fd, vector, count, vectored=True)

    def connect(self, notice: Notice, fd: int, address: int, size: int) -> Access | None:
        port = sockets.port_in(read_memory(notice.thread, address, as_int(size)))
        if port is not None and port == self._server_port:
            return Access(notice, "connect", "server", fd=as_int(fd))
        return None

    def flock(self, notice: Notice, fd: int, operation: int) -> Access | None:
        access = self.on_descriptor(notice, "unlock" if operation & fcntl.LOCK_UN else "lock", fd)
        if access and not operation & (fcntl.LOCK_NB | fcntl.LOCK_UN):
            access.blocking = "flock"
        return access and self._with_mode(access, exclusive=bool(operation & fcntl.LOCK_EX))

    def fcntl_lock(self, notice: Notice, fd: int, command: int, address: int) -> Access | None:
        kind, whence, start, size = _FLOCK.unpack(read_memory(notice.thread, address, _FLOCK.size))
        if whence != os.SEEK_SET or size < 0:
            start = size = 0
        access = self.on_descriptor(
            notice, "unlock" if kind == fcntl.F_UNLCK else "lock", fd, start, size or -1
        )
        if access and kind != fcntl.F_UNLCK and as_int(command) in (fcntl.F_SETLKW, fcntl.F_OFD_SETLKW):
            access.blocking = "fcntl"
        return access and self._with_mode(access, exclusive=kind == fcntl.F_WRLCK)

    def map_shared(self, notice: Notice, protection: int, fd: int) -> None:
        path = os.readlink(f"/proc/{notice.thread}/fd/{as_int(fd)}")
        self._blind.mapped(path, writable=bool(protection & mmap.PROT_WRITE))

    def set_timer(self) -> None:
        self._blind.has_timers = True

    def attach_memory(self) -> None:
        self._blind.mapped("System V shared memory", writable=True)

    def sleep(
        self, notice: Notice, address: int, fractions: float = 1e9, until_clock: int | None = None
    ) -> Access:
        whole, part = _PAIR.unpack(read_memory(notice.thread, address, _PAIR.size))
        now = 0 if until_clock is None else time.clock_gettime(as_int(until_clock))
        return Access(notice, "sleep", seconds=max(whole + part / fractions - now, 0))

    def _send(self, notice: Notice, fd: int, address: int, size: int, vectored: bool) -> Access | None:
        if self._server_port is None:
            self._blind.used_socket(notice.thread, fd)
            return None
        client_port, peer_port = sockets.ports(notice.thread, fd)
        if client_port is None or peer_port != self._server_port:
            self._blind.used_socket(notice.thread, fd)
            return None
        self.client_ports = [*(port for port in self.client_ports if port != client_port), client_port]
        parts = [(address, size)]
        if vectored:
            parts = list(_PAIR.iter_unpack(read_memory(notice.thread, address, as_int(size) * _PAIR.size)))
        request = b"".join(read_memory(notice.thread, *part) for part in parts if part[1])
        return Access(notice, "send", sockets.summary(request), fd=fd, request=request)

    def _with_mode(self, access: Access, *, exclusive: bool) -> Access:
        """Giving up or lowering an exclusive lock matters to a reader as much as taking it did."""
        held = {
            lock
            for lock in self._exclusive_locks
            if lock[0] == access.inode and lock[1] < access.end and access.start < lock[2]
        }
        access.exclusive = exclusive
        access.lowers = bool(held)
        if exclusive:
            self._exclusive_locks.add((access.inode, access.start, access.end))
        else:
            self._exclusive_locks -= {
                lock for lock in held if access.start <= lock[1] and lock[2] <= access.end
            }
        return access

    def _descriptor(self, thread: int, fd: int) -> tuple[str, int]:
        """Its path and inode. They are remembered only while one thread is all there is to change them."""
        if thread == self._only_thread and (known := self._descriptors.get(fd)):
            return known
        link = f"/proc/{thread}/fd/{fd}"
        found = os.readlink(link), os.stat(link).st_ino
        if thread == self._only_thread:
            self._descriptors[fd] = found
        else:
            self._only_thread = None
        return found

    def _at_path(self, notice: Notice, action: Action, path: str) -> Access | None:
        if not (name := self._name(path, action)):
            return None
        if action == "rename":
            self.forget_descriptors()
        access = Access(notice, action, name, path, _inode(path))
        if action in ("create", "unlink", "rename") and not os.path.islink(path) and not os.path.isdir(path):
            access.files_named = (path,)
        return access

    def _path(self, notice: Notice, address: int, folder_fd: int) -> str:
        text = read_memory(notice.thread, address, _PATH_MAX).partition(b"\0")[0] if address else b""
        path = os.fsdecode(text)
        if not path.startswith("/"):
            base = "cwd" if as_int(folder_fd) == AT_FDCWD else f"fd/{as_int(folder_fd)}"
            path = os.path.join(os.readlink(f"/proc/{notice.thread}/{base}"), path)
        return os.path.normpath(path)

    def _name(self, path: str, action: Action) -> str:
        """What to call the file, or "" if this is no storage step."""
        for folder in self._folders:
            if f"{path}/".startswith(folder):
                return path[len(folder) :] or "the folder"
        if not path.startswith("/") or path.startswith(_NEVER_STORAGE):
            return ""
        if path.endswith(_CODE_SUFFIXES) or "/__pycache__/" in path:
            return ""
        if action in ("read", "rename", "link") or action in CHANGES_DATA:
            self._blind.used_outside(path, written=action != "read")
        # A lock file elsewhere still orders the workers.
        return path if action in ("lock", "unlock") or action in CHANGES_NAMES else ""


def _inode(path: str) -> int:
    try:
        return os.stat(path).st_ino
    except OSError:
        return 0
