"""A step is one thing that a call does to its store. A source holds it before it happens."""

from typing import Any, Literal, Protocol

from msgspec import Struct

from harness.scenario.format import FaultKind

# From those that tell a reader least to those that tell most.
StepKind = Literal[
    "login", "connect", "close", "stat", "open", "sleep", "unlock", "lock", "list", "read", "sync", "touch",
    "truncate", "chmod", "create", "write", "mkdir", "rmdir", "link", "unlink", "rename", "resume", "send",
]  # fmt: skip
END_OF_FILE = 2**63
CHANGES_NAMES = frozenset({"create", "rename", "link", "unlink", "mkdir", "rmdir"})
CHANGES_DATA = frozenset({"write", "truncate", "touch", "chmod"})
CHANGES = CHANGES_NAMES | CHANGES_DATA | {"send"}
ON_LOCKS = frozenset({"lock", "unlock", "close"})
ON_SERVER = frozenset({"connect", "login", "send", "resume"})
ONLY_LOOKS = frozenset({"open", "read", "stat", "list", "sleep"})


class Step(Struct, gc=False, eq=False):
    source: "Source"
    ticket: Any  # what its source needs to let it go
    kind: StepKind
    name: str = ""  # the file as a person would call it, or the text of a request
    thread: int = 0
    path: str = ""
    inode: int = 0
    fd: int = -1
    flags: int = 0  # those that the descriptor was opened with
    start: int = 0  # the bytes read, written or locked
    end: int = END_OF_FILE
    files_named: tuple[str, ...] = ()  # the plain files that a change of names affects, or a link leads to
    exclusive: bool = False  # for a lock
    lowers: bool = False  # a lock step that may give up an exclusive lock
    blocking: Literal["", "flock", "fcntl", "server"] = ""  # where it waits, if another holds its lock
    seconds: float = 0.0  # for a sleep
    pipelined: bool = False  # a request that was sent without waiting for the reply before it
    repeats: bool = False  # it turned out to be in the second round of a retry loop
    reply: int = 0  # a checksum, once the server has answered

    @property
    def signature(self) -> tuple[str, str, int]:
        """Equal for the steps that a retry makes again."""
        return self.kind, self.name, self.start

    @property
    def changes_store(self) -> bool:
        """SQLite rebuilds its -shm index from the log, so changes to that one do not count."""
        is_outside = bool(self.path) and self.name.startswith("/")
        return self.kind in CHANGES and not is_outside and not self.path.endswith("-shm")


class Source(Protocol):
    def refresh(self, step: Step) -> Step:
        """The step as it would be now that others have moved."""
        return step

    def is_blocked(self, step: Step) -> bool:
        """Whether it would only wait for a lock that someone else holds."""

    def release(self, step: Step, *, skip_sleep: bool = False) -> None:
        """Let it happen."""

    def finish(self, step: Step) -> None:
        """Call once the worker has got past a step that was released."""
        return

    def fail(self, step: Step, fault: FaultKind) -> None:
        """Make it fail. `can_fail` says which steps a fault applies to."""


class Inbox:
    """Where the sources put one worker's steps."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.steps: list[Step] = []  # held, the oldest first
        self.is_holding = False  # otherwise steps go through
        self.is_in_call = False
        self.threads = {pid}  # of the worker and its children, as far as they were seen
        self.active_threads = {pid}  # those that work for the current call
        self.may_have_threads = True

    def release_all(self) -> None:
        self.is_holding = False
        while self.steps:
            step = self.steps.pop(0)
            step.source.release(step)


_NEEDS_SPACE = frozenset({"create", "write", "sync", "mkdir", "link", "rename"})
_FAILS: dict[FaultKind, frozenset[str]] = {
    "disk_full": _NEEDS_SPACE,
    "io_error": _NEEDS_SPACE | {"open", "read", "list", "truncate", "unlink", "rmdir"},
    "lost_request": frozenset({"login", "send"}),
    "lost_reply": frozenset({"login", "send"}),
    "store_down": frozenset({"connect", "login", "send"}),
}


def can_fail(step: Step, fault: FaultKind) -> bool:
    return step.kind in _FAILS.get(fault, ())
