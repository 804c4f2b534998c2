"""A storage step: one held system call, in the terms that the search cares about."""

from typing import Literal

from msgspec import Struct

from harness.gate.kernel import Notice

Action = Literal[
    "open", "read", "stat", "list", "write", "truncate", "touch", "sync", "lock", "unlock", "close",
    "create", "rename", "link", "unlink", "mkdir", "rmdir", "connect", "send", "sleep",
]  # fmt: skip
END_OF_FILE = 2**63
CHANGES_NAMES = frozenset({"create", "rename", "link", "unlink", "mkdir", "rmdir"})
CHANGES_DATA = frozenset({"write", "truncate", "touch"})
ON_LOCKS = frozenset({"lock", "unlock", "close"})
ON_SERVER = frozenset({"connect", "send"})


class Access(Struct, gc=False):
    notice: Notice
    action: Action
    name: str = ""  # the file as a person would call it, or the start of a request
    path: str = ""
    inode: int = 0
    fd: int = -1
    start: int = 0  # the bytes read, written or locked
    end: int = END_OF_FILE
    files_named: tuple[str, ...] = ()  # the paths that a change of names affects, if all are plain files
    exclusive: bool = False  # for a lock
    lowers: bool = False  # a lock step that may give up an exclusive lock
    blocking: Literal["", "flock", "fcntl"] = ""  # how a lock waits, if it does
    synced: bool = False  # a write that asks to be durable
    seconds: float = 0.0  # for a sleep
    request: bytes = b""  # for a send

    @property
    def signature(self) -> tuple[str, str, int]:
        """Equal for the steps that a retry makes again."""
        return self.action, self.name, self.start

    @property
    def changes_storage(self) -> bool:
        """SQLite rebuilds its -shm index from the log, so changes to that one do not count."""
        changes = self.action in CHANGES_NAMES or self.action in CHANGES_DATA or self.action == "send"
        is_outside = bool(self.path) and self.name.startswith("/")
        return changes and not is_outside and not self.name.endswith("-shm")
